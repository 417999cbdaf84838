// Package names checks the partitions, keys and paths that callers give a store.
package names

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxKey is the length of the longest partition or key, in bytes.
	MaxKey = 1024
	// MaxPath is the length of the longest path. It leaves room in a key for a prefix.
	MaxPath = 1000
)

// Key checks a partition or a key; what says which.
func Key(what, s string) error {
	switch {
	case s == "":
		return fmt.Errorf("invalid %s: it is empty", what)
	case len(s) > MaxKey:
		return fmt.Errorf("invalid %s: it has %d bytes, and the limit is %d", what, len(s), MaxKey)
	case strings.IndexByte(s, 0) >= 0 || !utf8.ValidString(s):
		return fmt.Errorf("invalid %s %q: it is not UTF-8 without NUL", what, s)
	}
	return nil
}

// Path checks the path of a resource in a pod.
func Path(path string) error {
	if len(path) > MaxPath {
		return fmt.Errorf("invalid path: it has %d bytes, and the limit is %d", len(path), MaxPath)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || segment[0] == '.' {
			return fmt.Errorf("invalid path %q: a segment is empty or starts with '.'", path)
		}
		if strings.ContainsFunc(segment, forbidden) {
			return fmt.Errorf("invalid path %q: only letters, digits, '.', '_' and '-' are allowed", path)
		}
	}
	return nil
}

// Dir checks a folder in a pod, which is empty or a path followed by '/'.
func Dir(dir string) error {
	if dir == "" {
		return nil
	}
	path, ok := strings.CutSuffix(dir, "/")
	if err := Path(path); err != nil {
		return err
	}
	if !ok {
		return fmt.Errorf("invalid path %q: a folder ends in '/'", dir)
	}
	return nil
}

func forbidden(r rune) bool {
	letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	return !letter && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}
