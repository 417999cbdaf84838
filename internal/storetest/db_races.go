package storetest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/lake-go/lake/store"
)

var errTaken = errors.New("taken")

// claim writes a key only if it is absent, as replay protection does.
func claim(key, value string) func(store.Tx) error {
	return func(tx store.Tx) error {
		_, err := tx.Get(key)
		if err == nil {
			return errTaken
		}
		if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return tx.Put(key, []byte(value), time.Hour)
	}
}

// count reads a counter, which is zero when absent.
func count(r store.Reader, key string) (int, error) {
	value, err := r.Get(key)
	if errors.Is(err, store.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

func increment(tx store.Tx, key string) error {
	n, err := count(tx, key)
	if err != nil {
		return err
	}
	return tx.Put(key, []byte(strconv.Itoa(n+1)), 0)
}

func (d dbTest) oneClaim() {
	for round := range 10 {
		key := "nonce/" + strconv.Itoa(round)
		won := winner(d.t, race(func(i int) error {
			err := d.update(claim(key, strconv.Itoa(i)))
			// What a loser was told must be true for a reader too.
			if _, unseen := d.get(key); unseen != nil {
				return unseen
			}
			return err
		}), errTaken)
		d.wantValue(key, []byte(strconv.Itoa(won)))
	}
}

func (d dbTest) counter() {
	const each = 10
	must(d.t, errors.Join(race(func(int) (err error) {
		for range each {
			err = errors.Join(err, d.update(func(tx store.Tx) error { return increment(tx, "n") }))
		}
		return err
	})...))
	d.wantValue("n", []byte(strconv.Itoa(racers*each)))
}

func (d dbTest) quota() {
	won := winner(d.t, race(func(i int) error {
		return d.update(func(tx store.Tx) error {
			seats, err := scan(tx, "seat/", "", racers)
			if err != nil {
				return err
			}
			if len(seats) > 0 {
				return errTaken
			}
			return tx.Put("seat/"+strconv.Itoa(i), nil, 0)
		})
	}), errTaken)
	wantList(d.t, "the seats taken", d.keys("seat/", ""), "seat/"+strconv.Itoa(won))
}

func (d dbTest) snapshot() {
	together := func(r store.Reader) error {
		a, errA := count(r, "a")
		b, errB := count(r, "b")
		if err := errors.Join(errA, errB); err != nil || a == b {
			return err
		}
		return fmt.Errorf("saw half of a transaction: a is %d and b is %d", a, b)
	}
	must(d.t, errors.Join(race(func(i int) (err error) {
		for range 20 {
			if i%2 == 0 {
				err = errors.Join(err, d.view(together))
				continue
			}
			err = errors.Join(err, d.update(func(tx store.Tx) error {
				return errors.Join(together(tx), increment(tx, "a"), increment(tx, "b"))
			}))
		}
		return err
	})...))
}

func (d dbTest) independence() {
	ctx, cancel := context.WithTimeout(d.t.Context(), 20*time.Second)
	defer cancel()
	inside, stalled := make(chan struct{}), make(chan error, 1)
	entered := sync.OnceFunc(func() { close(inside) })
	released, release := context.WithCancel(ctx)
	defer release()
	go func() {
		defer entered()
		stalled <- d.db.Update(d.t.Context(), "stalled", func(tx store.Tx) error {
			err := increment(tx, "n")
			entered()
			<-released.Done()
			return err
		})
	}()
	<-inside
	err := errors.Join(d.db.Update(ctx, partition, claim("key", "")), ctx.Err())
	release()
	must(d.t, errors.Join(err, <-stalled))
}
