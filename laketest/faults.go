package laketest

import (
	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
)

// ErrFault is the outage that [Faults] injects.
var ErrFault = storetest.ErrFault

// A Fault is what happens to one write. The zero value fails it, once, before
// it takes effect.
type Fault struct {
	// After lets the write take effect, though its caller still gets an error.
	After bool
	// Crash also fails the calls in progress, and every later call, read or
	// write, until [Faults.Recover].
	Crash bool
}

// Faults makes stores fail at a chosen write. Run a scenario once to count its
// writes, and then once for each n with a fault at the n-th.
//
// A write is an Update whose function puts or deletes a key and returns nil.
// The zero value injects nothing. It is safe for concurrent use.
type Faults struct{ faults storetest.Faults }

// Wrap returns db, subject to f. All the DBs that f wraps share one count of
// writes, and crash together.
func (f *Faults) Wrap(db store.DB) store.DB { return f.faults.Wrap(db) }

// Inject arms a fault for the n-th write from now, counting from 1. It replaces
// any earlier fault; with n of 0 it arms none.
func (f *Faults) Inject(n int, fault Fault) { f.faults.Inject(n, storetest.Fault(fault)) }

// RefuseWrites fails every write until [Faults.Recover], as a full disk does.
// Reads go on.
func (f *Faults) RefuseWrites() { f.faults.RefuseWrites() }

// Recover ends a crash, and a refusal of writes.
func (f *Faults) Recover() { f.faults.Recover() }

// Writes returns the number of writes so far, including those that f failed
// outside a crash.
func (f *Faults) Writes() int { return f.faults.Writes() }

// Fired reports whether the fault that was last armed has happened.
func (f *Faults) Fired() bool { return f.faults.Fired() }
