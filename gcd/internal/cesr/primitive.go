// Package cesr reads and writes the text form of CESR version 1: JSON
// messages, each followed by base64url attachments.
package cesr

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lake-go/lake/internal/text"
)

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

// Encode writes raw after its type code. Zero bytes in front bring raw to a
// multiple of three, and the code takes the place of their characters.
func Encode(code string, raw []byte) string {
	pad := len(code) % 4
	return code + base64.RawURLEncoding.EncodeToString(append(make([]byte, pad, pad+len(raw)), raw...))[pad:]
}

// Decode returns the size bytes that s holds after the given code.
func Decode(s, code string, size int) ([]byte, error) {
	pad := len(code) % 4
	if len(s) != len(code)-pad+(pad+size)/3*4 || !strings.HasPrefix(s, code) {
		return nil, fmt.Errorf("%s is not a CESR value of type %s", text.Quote(s), code)
	}
	raw, err := base64.RawURLEncoding.DecodeString("AAA"[:pad] + s[len(code):])
	if err != nil || len(raw) != pad+size { // base64 skips line breaks
		return nil, fmt.Errorf("%s is not base64url", text.Quote(s))
	}
	if slices.ContainsFunc(raw[:pad], func(b byte) bool { return b != 0 }) {
		return nil, fmt.Errorf("%s has padding bits set: it is damaged, or in the obsolete base64 alignment of 2022", text.Quote(s))
	}
	return raw[pad:], nil
}

// Ordinal writes a sequence number.
func Ordinal(n uint64) string {
	return Encode("0A", binary.BigEndian.AppendUint64(make([]byte, 8), n))
}

func parseOrdinal(s string) (uint64, error) {
	raw, err := Decode(s, "0A", 16)
	if err != nil {
		return 0, err
	}
	if binary.BigEndian.Uint64(raw) != 0 {
		return 0, errors.New("a sequence number is too large")
	}
	return binary.BigEndian.Uint64(raw[8:]), nil
}

// Counter writes the head of a group of n items, for n below 4,096.
func Counter(code string, n int) string { return code + digits(n, 2) }

func digits(n, width int) string {
	out := make([]byte, width)
	for i := width - 1; i >= 0; i, n = i-1, n/64 {
		out[i] = alphabet[n%64]
	}
	return string(out)
}

// A Signature is an Ed25519 signature, and where to find its key.
type Signature struct {
	Index int // in the list of current keys, or of witnesses
	Prior int // in the previous list of next keys, or -1
	Bytes []byte
}

// String writes s in the shortest form that holds its indices.
func (s Signature) String() string {
	switch {
	case s.Index < 64 && s.Prior == s.Index:
		return Encode("A"+digits(s.Index, 1), s.Bytes)
	case s.Index < 64 && s.Prior < 0:
		return Encode("B"+digits(s.Index, 1), s.Bytes)
	case s.Prior < 0:
		return Encode("2B"+digits(s.Index, 2)+"AA", s.Bytes)
	}
	return Encode("2A"+digits(s.Index, 2)+digits(s.Prior, 2), s.Bytes)
}

// Group writes signatures under a counter, or nothing if there are none.
func Group(code string, signatures []Signature) string {
	if len(signatures) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(Counter(code, len(signatures)))
	for _, s := range signatures {
		b.WriteString(s.String())
	}
	return b.String()
}

// An Anchor points at the key event that seals a message.
type Anchor struct {
	Sequence uint64
	SAID     string
}

// String writes a as a group of one.
func (a Anchor) String() string { return Counter("-G", 1) + Ordinal(a.Sequence) + a.SAID }
