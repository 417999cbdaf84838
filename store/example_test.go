package store_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

// Creating a resource is a pod's only transaction: of two writers, one wins.
func ExamplePod() {
	ctx, pod := context.Background(), store.Pod(memory.New(), "stan")

	fmt.Println(pod.Create(ctx, "notes/1.json", []byte(`"first"`)))
	fmt.Println(pod.Create(ctx, "notes/1.json", []byte(`"second"`)))
	// Output:
	// <nil>
	// notes/1.json: changed by another writer
}

func ExampleCheck() {
	ctx, db := context.Background(), memory.New()

	fmt.Println(store.Check(ctx, db, true))
	fmt.Println(store.Check(ctx, db, false))
	// Output:
	// <nil>
	// store does not match this program: it is a sandbox store, opened in production mode
}

func ExampleExport() {
	ctx := context.Background()
	from, to := store.Pod(memory.New(), "stan"), store.Pod(memory.New(), "stan")
	if err := from.Create(ctx, "notes/1.json", []byte(`"first"`)); err != nil {
		log.Fatal(err)
	}

	var archive bytes.Buffer
	if err := store.Export(ctx, from, &archive); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Import(ctx, to, bytes.NewReader(archive.Bytes()[:2000])))
	fmt.Println(store.Import(ctx, to, &archive))
	fmt.Println(to.List(ctx, ""))
	// Output:
	// import pod: store is damaged: the export is cut off at byte 2000
	// <nil>
	// [notes/1.json] <nil>
}
