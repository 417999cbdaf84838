// Package file writes files that must never be half there.
package file

import (
	"errors"
	"os"
	"path/filepath"
)

// Create writes a private file whole or not at all, with any folders above it.
// It fails with fs.ErrExist rather than overwrite one.
func Create(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Link(f.Name(), path)
	}
	if err != nil {
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // not every system can sync a folder
		d.Close()
	}
	return nil
}
