package jose

import "sync/atomic"

// A Tally counts Ed25519 operations, so that a benchmark can hold the SDK's own
// cost against theirs. Nothing else reads one.
type Tally struct{ Operations, Bytes atomic.Int64 }

// The operations of this process.
var (
	Signed   Tally
	Verified Tally
)

func (t *Tally) count(message []byte) []byte {
	t.Operations.Add(1)
	t.Bytes.Add(int64(len(message)))
	return message
}
