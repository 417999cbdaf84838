package said

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/blake3"

	"github.com/lake-go/lake/gcd/internal/cesr"
)

// placeholder stands where a SAID will, while it is being computed.
const placeholder = "############################################"

// Digest returns the BLAKE3-256 digest of data, as CESR text.
func Digest(data []byte) string {
	sum := blake3.Sum256(data)
	return cesr.Encode("E", sum[:])
}

// Valid reports whether s has the form of a digest.
func Valid(s string) bool {
	_, err := cesr.Decode(s, "E", 32)
	return err == nil
}

// Of returns the SAID of o, given the members that hold it.
func Of(o Object, names ...string) string {
	o = slices.Clone(o)
	for _, name := range names {
		o.Set(name, placeholder)
	}
	return Digest(Marshal(o))
}

// Stamp writes the SAID of o into the named members, and returns it.
func Stamp(o Object, names ...string) string {
	id := Of(o, names...)
	for _, name := range names {
		o.Set(name, id)
	}
	return id
}

// StampMessage is Stamp for a whole KERI or ACDC message, which first has its
// size written into its "v".
func StampMessage(o Object, protocol string, names ...string) string {
	o.Set("v", Version(protocol, 0))
	for _, name := range names {
		o.Set(name, placeholder)
	}
	o.Set("v", Version(protocol, len(Marshal(o))))
	return Stamp(o, names...)
}

// Version returns the "v" of a message of the given size.
func Version(protocol string, size int) string {
	return fmt.Sprintf("%s10JSON%06x_", protocol, size)
}

// Nonce returns 128 random bits, which keep a SAID from being guessed.
func Nonce() string {
	salt := make([]byte, 16)
	rand.Read(salt)
	return cesr.Encode("0A", salt)
}

// Time writes t as KERI does: in UTC, to the microsecond.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000-07:00") }

// InOrder reports whether each of o's members is among names, in that order.
func (o Object) InOrder(names []string) bool {
	for _, m := range o {
		i := slices.Index(names, m.Name)
		if i < 0 {
			return false
		}
		names = names[i+1:]
	}
	return true
}
