package memory

import (
	"context"
	"encoding/binary"
	"strings"
	"sync"
	"time"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/internal/tree"
	"github.com/lake-go/lake/store/internal/txn"
)

// sweepPerWrite is how many expired keys each written key may remove. Above
// one, removal outruns the writes that make more.
const sweepPerWrite = 4

// A DB is a [store.DB] in memory.
type DB struct {
	locks txn.Locks

	mu         sync.RWMutex
	partitions map[string]*tree.Map[entry]
	expiring   *tree.Map[address] // in order of expiry
}

type entry struct {
	value  []byte
	expiry int64 // Unix nanoseconds, or 0 for never
}

func (e entry) live(now int64) bool { return e.expiry == 0 || now < e.expiry }

type address struct {
	partition, key string
	expiry         int64
}

func (a address) order() string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(a.expiry))) + a.partition + "\x00" + a.key
}

// New returns an empty DB.
func New() *DB {
	return &DB{partitions: make(map[string]*tree.Map[entry])}
}

// View implements [store.DB].
func (db *DB) View(ctx context.Context, partition string, fn func(store.Reader) error) error {
	if err := txn.Begin(ctx, partition); err != nil {
		return err
	}
	return txn.View(db.snapshot(partition), fn)
}

// Update implements [store.DB].
func (db *DB) Update(ctx context.Context, partition string, fn func(store.Tx) error) error {
	if err := txn.Begin(ctx, partition); err != nil {
		return err
	}
	if err := db.locks.Lock(ctx, partition); err != nil {
		return err
	}
	defer db.locks.Unlock(partition)
	writes, err := txn.Update(db.snapshot(partition), fn)
	if writes == nil {
		return err
	}

	db.mu.Lock()
	defer db.mu.Unlock()
	now, written := time.Now().UnixNano(), 0
	for key, w := range writes.From("") {
		db.set(partition, key, entry{w.Value, w.Expiry(now)})
		written++
	}
	db.sweep(now, sweepPerWrite*written)
	return nil
}

// Sweep frees every expired key now. Writes do the same a few keys at a time.
func (db *DB) Sweep(ctx context.Context) error {
	now := time.Now().UnixNano()
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		db.mu.Lock()
		more = db.sweep(now, 1024)
		db.mu.Unlock()
	}
	return nil
}

// sweep removes up to limit expired keys, and reports whether more may remain.
func (db *DB) sweep(now int64, limit int) bool {
	for range limit {
		_, a, ok := db.expiring.Ceiling("")
		if !ok || now < a.expiry {
			return false
		}
		db.set(a.partition, a.key, entry{})
	}
	return true
}

// set stores e, or removes the key if e has no value.
func (db *DB) set(partition, key string, e entry) {
	keys := db.partitions[partition]
	if old, _ := keys.Get(key); old.expiry != 0 {
		db.expiring = db.expiring.Without(address{partition, key, old.expiry}.order())
	}
	if e.expiry != 0 {
		a := address{partition, key, e.expiry}
		db.expiring = db.expiring.With(a.order(), a)
	}
	if e.value != nil {
		db.partitions[partition] = keys.With(key, e)
	} else if keys = keys.Without(key); keys != nil {
		db.partitions[partition] = keys
	} else {
		delete(db.partitions, partition)
	}
}

type snapshot struct {
	keys *tree.Map[entry]
	now  int64
}

func (db *DB) snapshot(partition string) snapshot {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return snapshot{db.partitions[partition], time.Now().UnixNano()}
}

func (s snapshot) Get(key string) ([]byte, error) {
	e, ok := s.keys.Get(key)
	if !ok || !e.live(s.now) {
		return nil, store.ErrNotFound
	}
	return txn.Clone(e.value), nil
}

func (s snapshot) Range(prefix, from string, yield func(store.Item) bool) error {
	for key, e := range s.keys.From(from) {
		if !strings.HasPrefix(key, prefix) || e.live(s.now) && !yield(store.Item{Key: key, Value: txn.Clone(e.value)}) {
			break
		}
	}
	return nil
}
