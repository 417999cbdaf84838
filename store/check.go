package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Format is the version of what this release keeps in a [DB]. Each back end
// also has a version of its own, for how it lays that out.
const Format = 1

// The mark is the format and the mode, as in "1 sandbox". Every later format
// will start it with its number.
const (
	markPartition = "store"
	markKey       = "format"

	modeSandbox    = "sandbox"
	modeProduction = "production"
)

// Check makes sure that db is meant for this program. On first use it records
// [Format], and whether db is a sandbox's. From then on it is one read, which
// refuses a newer format or the other mode with [ErrMismatch].
func Check(ctx context.Context, db DB, sandbox bool) error {
	mode := modeProduction
	if sandbox {
		mode = modeSandbox
	}
	err := db.View(ctx, markPartition, func(r Reader) error { return checkMark(r, mode) })
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	return db.Update(ctx, markPartition, func(tx Tx) error {
		if err := checkMark(tx, mode); !errors.Is(err, ErrNotFound) {
			return err
		}
		return tx.Put(markKey, []byte(strconv.Itoa(Format)+" "+mode), 0)
	})
}

func checkMark(r Reader, want string) error {
	mark, err := r.Get(markKey)
	if err != nil {
		return err
	}
	number, mode, _ := strings.Cut(string(mark), " ")
	format, err := strconv.Atoi(number)
	switch {
	case err == nil && format > Format:
		return fmt.Errorf("%w: it has format %d, and this release reads up to format %d", ErrMismatch, format, Format)
	case err != nil || format < 1 || mode != modeSandbox && mode != modeProduction:
		return fmt.Errorf("%w: its format mark is %.40q", ErrDamaged, mark)
	case mode != want:
		return fmt.Errorf("%w: it is a %s store, opened in %s mode", ErrMismatch, mode, want)
	}
	return nil
}
