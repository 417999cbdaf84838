package storetest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lake-go/lake/store"
)

// ErrFault is the outage that Faults injects.
var ErrFault = errors.New("injected store fault")

// A Fault is what happens to one write.
type Fault struct{ After, Crash bool }

// Faults is the implementation of laketest.Faults, which documents it.
type Faults struct {
	mu       sync.Mutex
	writes   int
	at       int
	fault    Fault
	fired    bool
	crashed  bool
	crashes  int
	refusing bool
}

// Wrap returns db, subject to f.
func (f *Faults) Wrap(db store.DB) store.DB { return &faultyDB{f, db} }

// Inject arms a fault for the n-th write from now.
func (f *Faults) Inject(n int, fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.at, f.fault, f.fired = f.writes+n, fault, false
}

// RefuseWrites fails every write until Recover.
func (f *Faults) RefuseWrites() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusing = true
}

// Recover ends a crash and a refusal of writes.
func (f *Faults) Recover() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed, f.refusing = false, false
}

// Writes returns how many writes have been attempted.
func (f *Faults) Writes() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.writes
}

// Fired reports whether the armed fault has happened.
func (f *Faults) Fired() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fired
}

// life returns how many crashes there have been, and whether one is still on.
func (f *Faults) life() (crashes int, crashed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crashes, f.crashed
}

// A fate says whether a write takes effect, and whether its caller is told so.
type fate struct{ commits, fails bool }

// count decides the fate of a write by a call that began after so many crashes.
func (f *Faults) count(crashes int) fate {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.crashes != crashes {
		return fate{fails: true}
	}
	if f.writes++; f.writes != f.at {
		return fate{commits: !f.refusing, fails: f.refusing}
	}
	f.fired = true
	if f.fault.Crash {
		f.crashed = true
		f.crashes++
	}
	return fate{commits: f.fault.After && !f.refusing, fails: true}
}

// call runs a call that no crash may overlap: a dead process hears no answers.
func (f *Faults) call(fn func(crashes int) error) error {
	before, crashed := f.life()
	if crashed {
		return ErrFault
	}
	err := fn(before)
	if after, _ := f.life(); after != before {
		return ErrFault
	}
	return err
}

type faultyDB struct {
	faults *Faults
	db     store.DB
}

func (d *faultyDB) View(ctx context.Context, partition string, fn func(store.Reader) error) error {
	return d.faults.call(func(int) error { return d.db.View(ctx, partition, fn) })
}

func (d *faultyDB) Update(ctx context.Context, partition string, fn func(store.Tx) error) error {
	return d.faults.call(func(crashes int) error {
		var decided *fate // once, though the DB may run fn again
		err := d.db.Update(ctx, partition, func(tx store.Tx) error {
			watched := &watchedTx{Tx: tx}
			if err := fn(watched); err != nil || !watched.wrote {
				return err
			}
			if decided == nil {
				decided = new(d.faults.count(crashes))
			}
			if !decided.commits {
				return ErrFault
			}
			return nil
		})
		if decided != nil && decided.fails {
			return ErrFault
		}
		return err
	})
}

type watchedTx struct {
	store.Tx
	wrote bool
}

func (w *watchedTx) Put(key string, value []byte, ttl time.Duration) error {
	err := w.Tx.Put(key, value, ttl)
	w.wrote = w.wrote || err == nil
	return err
}

func (w *watchedTx) Delete(key string) error {
	err := w.Tx.Delete(key)
	w.wrote = w.wrote || err == nil
	return err
}
