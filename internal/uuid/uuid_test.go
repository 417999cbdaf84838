package uuid_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/uuid"
)

func TestEachIDIsANewVersion4UUID(t *testing.T) {
	seen := map[string]bool{}
	for range 200 {
		id := uuid.New()
		require.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, id)
		seen[id] = true
	}
	require.Len(t, seen, 200)
}
