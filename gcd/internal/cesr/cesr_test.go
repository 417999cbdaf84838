package cesr

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const body = `{"v":"KERI10JSON000019_"}`

var (
	raw       = bytes.Repeat([]byte{0xfb}, 64)
	one       = Signature{0, 0, raw}.String()
	digest    = Encode("E", raw[:32])
	signed    = "-FAB" + digest + Ordinal(0) + digest + "-AAB" + one
	skippable = map[string]string{
		"-D": "-DAB" + digest + Ordinal(1) + digest + one,
		"-F": signed,
		"-H": "-HAB" + digest + "-AAB" + one,
		"-J": "-JAB6AABAAA-" + signed,
		"-K": "-KAB6AABAAA--JAB6AABAAA-" + signed,
		"-L": "-LACabcdefgh",
	}
)

func TestEachKindOfSignatureKeepsItsIndices(t *testing.T) {
	for code, s := range map[string]Signature{
		"AF": {5, 5, raw}, "BF": {5, -1, raw}, "2AAFAC": {5, 2, raw}, "2ABABA": {64, 64, raw}, "2BBBAA": {65, -1, raw},
	} {
		require.True(t, strings.HasPrefix(s.String(), code), s.String())
		m, rest, err := Next([]byte(body + Group("-A", []Signature{s}) + body))
		require.NoError(t, err)
		require.Equal(t, []Signature{s}, m.Signatures)
		require.Equal(t, body, string(rest))
	}
}

func TestOtherSignaturesAreSkippedAndReported(t *testing.T) {
	for code, group := range skippable {
		wrapped := "-0V" + digits(len(group)/4, 5) + group
		m, rest, err := Next([]byte(body + wrapped + Anchor{300, digest}.String()))
		require.NoError(t, err, code)
		require.Empty(t, rest)
		require.Equal(t, Message{Protocol: "KERI", Body: []byte(body), Anchors: []Anchor{{300, digest}}, Skipped: true}, m, code)
	}
}

func TestBadFramingIsRefused(t *testing.T) {
	for _, c := range []struct {
		name, stream, cause string
		unsupported         bool
	}{
		{"CBOR", "\xadavqKERI10CBOR", "CBOR", true},
		{"version 2", `{"v":"KERICAAJSONAAEq.","t":"icp"}`, "only version 1.0", true},
		{"a short version", `{"v":"KERI10`, "cut short", false},
		{"a size past the end", `{"v":"KERI10JSONffffff_"}`, "cut short", false},
		{"a size of zero", `{"v":"KERI10JSON000000_"}`, "no valid size", false},
		{"a size in capitals", `{"v":"KERI10JSON00001A_"} `, "no valid size", false},
		{"a count past the end", body + "-A__" + one, "cut short", false},
		{"a wrapper past the end", body + "-0V_____", "cut short", false},
		{"a group that leaves its wrapper", body + "-VAB-AAB" + one, "cut short", false},
		{"a wrapper in a wrapper", body + "-VAB-VAA", `"-V"`, true},
		{"an unknown group", body + "-ZAA", `"-Z"`, true},
		{"a bad count", body + "-A!!", "base64url digit", false},
		{"a line break in a signature", body + "-AAB" + one[:40] + "\n" + one[41:], "not base64url", false},
		{"padding bits", body + "-AABAA_" + one[3:], "padding bits", false},
		{"another curve", body + "-AABC" + one[1:], "only Ed25519", true},
		{"another curve's receipt", body + "-CAB" + digest + "0C" + one[2:], "receipt of type", true},
		{"a stray second index", body + "-AAB" + Encode("2BAAAB", raw), "second index", false},
		{"a huge sequence number", body + "-GAB" + Encode("0A", raw[:16]) + digest, "too large", false},
		{"an unknown path", body + "-JAB4BAA", "path of type", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, _, err := Next([]byte(c.stream))
			require.ErrorContains(t, err, c.cause)
			require.Equal(t, c.unsupported, errors.Is(err, errors.ErrUnsupported))
		})
	}
}

// A message is a prefix of the stream, and each signature has one spelling.
func FuzzNext(f *testing.F) {
	for _, group := range skippable {
		f.Add([]byte(body + group + "-AAB" + one + "\n" + body))
	}
	f.Add([]byte(body + "-VAX-BAB" + one + Anchor{1, digest}.String() + "-CAB" + digest + Encode("0B", raw)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		m, rest, err := Next(stream)
		if err != nil {
			return
		}
		require.True(t, bytes.HasPrefix(bytes.TrimLeft(stream, blanks), m.Body))
		require.True(t, bytes.HasSuffix(stream, rest))
		require.LessOrEqual(t, len(m.Body)+len(rest), len(stream))
		for _, s := range append(m.Signatures, m.Witnesses...) {
			require.Contains(t, string(stream), Encode("AA", s.Bytes)[2:])
			again, _, err := Next([]byte(body + Group("-A", []Signature{s})))
			require.NoError(t, err)
			require.Equal(t, []Signature{s}, again.Signatures)
		}
	})
}
