package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

// The errors that a caller can act on. Any other error from a store is an
// outage: the call may be tried again, and a write may or may not have taken
// effect.
var (
	// ErrNotFound means that the key or resource certainly does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a conditional write lost, and changed nothing.
	ErrConflict = errors.New("changed by another writer")
	// ErrDenied means that the store's own access control refused the call.
	ErrDenied = errors.New("access denied")
	// ErrDamaged means that what is stored cannot be understood.
	ErrDamaged = errors.New("store is damaged")
	// ErrMismatch means that the store has a newer format, or that a sandbox's
	// store was opened outside one, or the reverse. The store is left untouched.
	ErrMismatch = errors.New("store does not match this program")
)

// A DB holds ordered keys and values in named partitions. A transaction sees
// one partition, so work on different partitions never waits on a lock.
//
// Partitions and keys are non-empty UTF-8 of at most 1,024 bytes, without NUL.
// A DB is safe for concurrent use.
type DB interface {
	// View runs fn on a consistent snapshot that holds every Update that has
	// returned, and nothing that is not yet durable.
	View(ctx context.Context, partition string, fn func(Reader) error) error

	// Update runs fn as one serialisable transaction. If fn returns an error,
	// nothing is written and Update returns that error. If Update returns nil,
	// the writes are durable. fn may be run more than once, must not use the
	// DB itself, and should not wait for anything.
	Update(ctx context.Context, partition string, fn func(Tx) error) error
}

// A Reader reads one partition, until the function that was given it returns.
// The values that it returns belong to the caller. Expired keys do not exist.
type Reader interface {
	// Get returns the value of key, or ErrNotFound.
	Get(key string) ([]byte, error)

	// Scan yields the keys that start with prefix and sort after after, in
	// byte order, at a cost that follows the number yielded. The loop's body
	// may call Get, but must not write.
	Scan(prefix, after string) iter.Seq2[Item, error]
}

// A Tx is a Reader that can also write, and that sees its own writes.
type Tx interface {
	Reader

	// Put sets key to a copy of value. With a positive ttl the key expires
	// that long from now by the store's clock; with zero it is kept.
	Put(key string, value []byte, ttl time.Duration) error

	// Delete removes key. A missing key is no error.
	Delete(key string) error
}

// An Item is a key and its value.
type Item struct {
	Key   string
	Value []byte
}

// A Version names one state of a resource. It is opaque and never empty, and
// differs whenever the resource's bytes do.
type Version string

// A PodStore holds one owner's resources by path. It has no transactions,
// because a Solid pod has none: each call is atomic, and durable when it
// returns nil. It is safe for concurrent use.
//
// A path is segments of letters, digits, '.', '_' and '-' joined by '/', none
// empty or starting with '.', such as "audit/000000000007.json". Every method
// refuses any other, as [CheckPath] does, and does nothing once its context has ended.
type PodStore interface {
	// Get returns a resource's bytes and their version, or ErrNotFound.
	Get(ctx context.Context, path string) ([]byte, Version, error)

	// Stat returns the version alone, at a cost that does not grow with the
	// resource, or ErrNotFound.
	Stat(ctx context.Context, path string) (Version, error)

	// Create writes a resource only if it is absent, or returns ErrConflict.
	// Of any number of racing calls, exactly one succeeds.
	Create(ctx context.Context, path string, data []byte) error

	// Replace overwrites a resource only if it exists at the given version,
	// or returns ErrConflict.
	Replace(ctx context.Context, path string, data []byte, version Version) error

	// List returns the sorted paths of all resources at any depth below dir,
	// which is empty or ends in '/'. A missing dir has none.
	List(ctx context.Context, dir string) ([]string, error)

	// Delete removes a resource. A missing one is no error.
	Delete(ctx context.Context, path string) error
}
