package keri_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd/internal/cesr"
	"github.com/lake-go/lake/gcd/internal/said"
	"github.com/lake-go/lake/gcd/keri"
)

// These helpers write events without a Controller, so that tests can write what
// it would not.

var (
	now    = time.Date(2026, 8, 1, 9, 0, 0, 0, time.UTC)
	schema = keri.SAID(said.Digest([]byte("a schema")))
	file   = keri.Limits{Bytes: keri.FileBytes}
)

// A key is the n-th of a fixed series.
type key byte

func (k key) private() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(k)}, 32))
}
func (k key) public() ed25519.PublicKey { return k.private().Public().(ed25519.PublicKey) }
func (k key) text(code string) string   { return cesr.Encode(code, k.public()) }

func (k key) signer() card.Signer {
	s, _ := card.NewSigner(k.private())
	return s
}

func texts(code string, keys ...key) []any {
	list := []any{}
	for _, k := range keys {
		list = append(list, k.text(code))
	}
	return list
}

func digests(keys ...key) []any {
	list := []any{}
	for _, k := range keys {
		list = append(list, said.Digest([]byte(k.text("D"))))
	}
	return list
}

// A draft is a message whose SAID holds.
type draft struct{ said.Object }

func stamped(o said.Object, changes []any, selfNamed bool) draft {
	for _, m := range said.New(changes...) {
		if o.Get(m.Name) == nil {
			o = append(o, m)
		}
		o.Set(m.Name, m.Value)
	}
	names := []string{"d"}
	if selfNamed && o.Text("i") == "" {
		names = append(names, "i")
	}
	protocol := "KERI"
	if o.Get("t") == nil {
		protocol = "ACDC"
	}
	said.StampMessage(o, protocol, names...)
	return draft{o}
}

// icp has signing key k and next key k+1, unless changed.
func icp(k key, changes ...any) draft {
	return stamped(said.New("v", "", "t", "icp", "d", "", "i", "", "s", "0", "kt", "1", "k", texts("D", k),
		"nt", "1", "n", digests(k+1), "bt", "0", "b", []any{}, "c", []any{}, "a", []any{}), changes, true)
}

func (d draft) aid() keri.AID { return keri.AID(d.Text("i")) }

func (d draft) sequence() int {
	n, _ := strconv.ParseInt(d.Text("s"), 16, 0)
	return int(n)
}

func (d draft) next(kind string) said.Object {
	return said.New("v", "", "t", kind, "d", "", "i", d.Text("i"), "s", fmt.Sprintf("%x", d.sequence()+1), "p", d.Text("d"))
}

func (d draft) rot(k key, changes ...any) draft {
	return stamped(append(d.next("rot"), said.New("kt", "1", "k", texts("D", k), "nt", "1", "n", digests(k+1),
		"bt", "0", "br", []any{}, "ba", []any{}, "a", []any{})...), changes, false)
}

func (d draft) ixn(sealed ...draft) draft {
	seals := []any{}
	for _, s := range sealed {
		seals = append(seals, said.New("i", s.Text("i"), "s", s.Text("s"), "d", s.Text("d")))
	}
	return stamped(d.next("ixn"), []any{"a", seals}, false)
}

func (d draft) vcp(changes ...any) draft {
	return stamped(said.New("v", "", "t", "vcp", "d", "", "i", "", "ii", d.Text("i"), "s", "0",
		"c", []any{"NB"}, "bt", "0", "b", []any{}, "n", "0AAAAAAAAAAAAAAAAAAAAAAA"), changes, true)
}

func (d draft) acdc(changes ...any) draft {
	return stamped(said.New("v", "", "d", "", "i", d.Text("ii"), "ri", d.Text("i"), "s", string(schema), "a", said.New("n", "x")), changes, false)
}

func (d draft) iss(changes ...any) draft {
	return stamped(said.New("v", "", "t", "iss", "d", "", "i", d.Text("d"), "s", "0", "ri", d.Text("ri"), "dt", said.Time(now)), changes, false)
}

func (d draft) rev(changes ...any) draft {
	return stamped(said.New("v", "", "t", "rev", "d", "", "i", d.Text("i"), "s", "1", "ri", d.Text("ri"), "p", d.Text("d"), "dt", said.Time(now)), changes, false)
}

func (d draft) String() string { return string(said.Marshal(d.Object)) }

func (d draft) signature(k key, index, prior int) cesr.Signature {
	return cesr.Signature{Index: index, Prior: prior, Bytes: ed25519.Sign(k.private(), said.Marshal(d.Object))}
}

// group signs with each key at its position. Key 0 leaves a position out.
func (d draft) group(code string, keys ...key) string {
	var signatures []cesr.Signature
	for i, k := range keys {
		if k != 0 {
			signatures = append(signatures, d.signature(k, i, i))
		}
	}
	return cesr.Group(code, signatures)
}

func (d draft) by(keys ...key) string { return d.String() + d.group("-A", keys...) }

func (d draft) with(signatures ...cesr.Signature) string {
	return d.String() + cesr.Group("-A", signatures)
}

func (d draft) anchor() string {
	return cesr.Anchor{Sequence: uint64(d.sequence()), SAID: d.Text("d")}.String()
}

func verified[S string | []byte](t testing.TB, stream S) *keri.Stream {
	t.Helper()
	s, err := keri.Verify([]byte(stream), file)
	require.NoError(t, err)
	return s
}

// without returns a stream less the messages that contain a marker.
func without(t testing.TB, stream []byte, marker string) (out []byte) {
	t.Helper()
	for whole := len(stream); len(stream) > 0; {
		_, rest, err := cesr.Next(stream)
		require.NoError(t, err)
		if message := stream[:len(stream)-len(rest)]; !bytes.Contains(message, []byte(marker)) {
			out = slices.Concat(out, message)
		}
		stream = rest
		require.Less(t, len(out), whole, "nothing was cut")
	}
	return out
}

// issuer returns a Controller with signing key k, and a credential that it issued.
func issuer(t testing.TB, k key) (*keri.Controller, keri.SAID) {
	t.Helper()
	c, err := keri.Incept(t.Context(), keri.Single(k.signer(), (k+1).public()))
	require.NoError(t, err)
	_, err = c.OpenRegistry(t.Context())
	require.NoError(t, err)
	return c, issue(t, c)
}

func issue(t testing.TB, c *keri.Controller) keri.SAID {
	t.Helper()
	id, err := c.Issue(t.Context(), keri.Draft{Schema: schema, Attributes: []byte(`{"name":"x"}`)}, now)
	require.NoError(t, err)
	return id
}

func present(t testing.TB, c *keri.Controller, id keri.SAID) []byte {
	t.Helper()
	stream, err := c.Present(id)
	require.NoError(t, err)
	return stream
}

// A verdict is a stream and its cause of refusal, or "" if it is sound.
type verdict struct {
	name, stream, cause string
	reason              error // ErrInvalid if nil
}

func judge(t *testing.T, cases []verdict) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			_, err := keri.Verify([]byte(c.stream), keri.Limits{})
			if c.cause == "" {
				require.NoError(t, err)
				return
			}
			if c.reason == nil {
				c.reason = keri.ErrInvalid
			}
			require.ErrorIs(t, err, c.reason)
			require.ErrorContains(t, err, c.cause)
		})
	}
}
