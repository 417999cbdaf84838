package memory_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

// A transaction claims a nonce for ten minutes.
func Example() {
	db := memory.New()
	claim := func(tx store.Tx) error {
		switch _, err := tx.Get("4f1c"); {
		case err == nil:
			return errors.New("replayed")
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		return tx.Put("4f1c", nil, 10*time.Minute)
	}
	fmt.Println(db.Update(context.Background(), "nonces", claim))
	fmt.Println(db.Update(context.Background(), "nonces", claim))
	// Output:
	// <nil>
	// replayed
}
