//go:build !linux

package bolt

func trim(uintptr, int64) {}
