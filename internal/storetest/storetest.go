// Package storetest holds the contract suites and the fault injector that
// package laketest exports. It lives apart so that a back end's tests need not
// import the rest of the SDK.
package storetest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
)

// racers is how many writers compete in each race.
const racers = 8

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got error %v, want %v", what, got, want)
	}
}

func wantBytes(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Fatalf("%s: got %d bytes %.60q, want %d bytes %.60q", what, len(got), got, len(want), want)
	}
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// race starts fn in each racer at once, and returns their errors.
func race(fn func(i int) error) []error {
	errs, start := make([]error, racers), make(chan struct{})
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			<-start
			errs[i] = fn(i)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

// winner returns the one racer that succeeded. The rest must have failed with lost.
func winner(t *testing.T, errs []error, lost error) int {
	t.Helper()
	won := slices.Index(errs, nil)
	if won < 0 {
		t.Fatalf("no racer won: %v", errs)
	}
	for i, err := range errs {
		if i != won {
			wantError(t, "a second racer", err, lost)
		}
	}
	return won
}

// pattern returns n bytes that take every value.
func pattern(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(i + i>>8)
	}
	return b
}
