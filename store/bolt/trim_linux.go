package bolt

import "syscall"

// trim unmaps the pages that the process has read from the file. They stay in
// the kernel's cache, but resident memory then follows the pages in use and not
// the size of the file. It is only advice, so a refusal is ignored.
func trim(mapping uintptr, size int64) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, mapping, uintptr(size), syscall.MADV_DONTNEED)
}
