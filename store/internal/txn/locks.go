package txn

import (
	"context"
	"sync"
)

// Locks is one lock for each partition, kept only while it is held or awaited.
// The zero value is ready to use.
type Locks struct {
	mu   sync.Mutex
	held map[string]*lock
}

type lock struct {
	users int
	baton chan struct{} // made by the first waiter; holds a value while the lock is free
}

// Lock waits its turn for the partition, or until ctx is done.
func (l *Locks) Lock(ctx context.Context, partition string) error {
	l.mu.Lock()
	k, taken := l.held[partition]
	if !taken {
		if l.held == nil {
			l.held = make(map[string]*lock)
		}
		l.held[partition] = &lock{users: 1}
		l.mu.Unlock()
		return nil
	}
	if k.baton == nil {
		k.baton = make(chan struct{}, 1)
	}
	k.users++
	l.mu.Unlock()

	select {
	case <-k.baton:
		return nil
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		l.leave(partition, k)
		return ctx.Err()
	}
}

// Unlock releases a partition that the caller has locked.
func (l *Locks) Unlock(partition string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := l.held[partition]
	if l.leave(partition, k); k.users > 0 {
		k.baton <- struct{}{}
	}
}

func (l *Locks) leave(partition string, k *lock) {
	if k.users--; k.users == 0 {
		delete(l.held, partition)
	}
}
