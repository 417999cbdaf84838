package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/postgres"
)

// Every replica runs the same lines.
func Example() {
	ctx := context.Background()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	fmt.Println(store.Pod(db, "stan").List(ctx, "audit/"))
}

func ExampleOpen_password() {
	_, err := postgres.Open(context.Background(), "postgres://lake:50/50@db.example/lake")
	fmt.Println(err)
	// Output:
	// postgres: the URL is malformed: check its port, and percent-encode any of @ / ? # % and space in its user and password
}
