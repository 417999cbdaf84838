package txn

import (
	"strings"

	"github.com/lake-go/lake/store"
)

// An Overlay is a Snapshot as it will be once some writes are committed.
type Overlay struct {
	Base   Snapshot
	Writes Writes
}

// Get implements Snapshot.
func (o Overlay) Get(key string) ([]byte, error) {
	w, ok := o.Writes.Get(key)
	switch {
	case !ok:
		return o.Base.Get(key)
	case w.Value == nil:
		return nil, store.ErrNotFound
	}
	return Clone(w.Value), nil
}

// Range implements Snapshot.
func (o Overlay) Range(prefix, from string, yield func(store.Item) bool) error {
	open := true
	key, w, pending := o.Writes.Ceiling(from)
	// flush yields the writes up to limit, or all of them if it is empty, and
	// reports whether one was to limit itself.
	flush := func(limit string) (shadowed bool) {
		for open && pending && strings.HasPrefix(key, prefix) && (limit == "" || key <= limit) {
			shadowed = key == limit
			if w.Value != nil {
				open = yield(store.Item{Key: key, Value: Clone(w.Value)})
			}
			key, w, pending = o.Writes.Ceiling(key + "\x00")
		}
		return shadowed
	}
	err := o.Base.Range(prefix, from, func(item store.Item) bool {
		if shadowed := flush(item.Key); open && !shadowed {
			open = yield(item)
		}
		return open
	})
	if err == nil {
		flush("")
	}
	return err
}
