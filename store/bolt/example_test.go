package bolt_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/bolt"
)

// A backup is taken while the store is open, and is itself a store.
func ExampleDB_Backup() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(dir)

	db, err := bolt.Open(filepath.Join(dir, "lake.db"))
	check(err)
	defer db.Close()
	check(store.Pod(db, "stan").Create(ctx, "notes/1.json", []byte("{}")))

	file, err := os.CreateTemp(dir, "backup")
	check(err)
	check(db.Backup(ctx, file))
	check(file.Sync())
	check(file.Close())

	restored, err := bolt.Open(file.Name())
	check(err)
	defer restored.Close()
	fmt.Println(store.Pod(restored, "stan").List(ctx, ""))
	// Output: [notes/1.json] <nil>
}
