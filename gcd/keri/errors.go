package keri

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lake-go/lake/gcd/internal/said"
)

// The reasons for a refusal. A part of KERI that this package does not read is
// refused with [errors.ErrUnsupported].
var (
	// ErrInvalid means that something is malformed, incomplete or forged.
	ErrInvalid = errors.New("invalid")
	// ErrLimit means that a stream is past one of its [Limits].
	ErrLimit = errors.New("past a limit")
	// ErrDuplicity means that an identifier's keys signed two histories.
	ErrDuplicity = errors.New("the log has forked")
	// ErrStale means that a later version of a log is known.
	ErrStale = errors.New("the log is out of date")
	// ErrRevoked means that the issuer has revoked a credential.
	ErrRevoked = errors.New("revoked")
)

// ErrUnavailable means that a [Memory] could not use its store. It is no
// verdict on the stream: try again. The store's own error is wrapped with it.
var ErrUnavailable = errors.New("the memory of key logs is unavailable")

// Values for [Limits].
const (
	MessageBytes = 256 << 10 // the default size: a stream that a stranger sent
	FileBytes    = 8 << 20   // a size that suits a file
	ChainDepth   = 8         // the default depth
)

// Limits bound the work that a stream can cause. A zero field takes its default.
type Limits struct {
	Bytes   int // of the whole stream; default MessageBytes
	Depth   int // credentials in a chain, and identifiers in a line of delegation; default ChainDepth
	Keys    int // keys, witnesses or signatures in one list; default 64, at most 4,095
	Nesting int // levels of JSON in one message; default 32
}

func (l Limits) withDefaults() Limits {
	return Limits{cmp.Or(l.Bytes, MessageBytes), cmp.Or(l.Depth, ChainDepth), min(cmp.Or(l.Keys, 64), 4095), l.Nesting}
}

// refusal gives err a reason, if it has none yet.
func refusal(err error) error {
	if err == nil {
		return nil
	}
	for _, reason := range []error{ErrInvalid, ErrLimit, ErrDuplicity, ErrStale, errors.ErrUnsupported} {
		if errors.Is(err, reason) {
			return err
		}
	}
	if errors.Is(err, said.ErrNesting) {
		return fmt.Errorf("%w: %w", ErrLimit, err)
	}
	return fmt.Errorf("%w: %w", ErrInvalid, err)
}
