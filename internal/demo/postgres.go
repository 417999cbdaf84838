package demo

import (
	"context"
	"errors"
)

func openPostgres(context.Context, string) (DB, error) {
	return nil, errors.New("PostgreSQL is not built in")
}
