package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/text"
)

func TestAByteOrderMarkIsHonouredAndDropped(t *testing.T) {
	for file, want := range map[string]string{"": "", "a": "a", "é\r\n": "é\r\n", "\ufeffé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "caf\xe9": "caf\xe9"} {
		got, err := text.Decode([]byte(file))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}

func TestPlainTextCannotSteerATerminal(t *testing.T) {
	for s, want := range map[string]string{
		`as "it" is`: `as "it" is`, "Zoë 😀": "Zoë 😀", "a\r\nb\t": `a\r\nb\t`, "\x1b[2J": `\x1b[2J`, "\x7f": `\x7f`, "\u009b\u202e\u2028\u200b": `\u009b\u202e\u2028\u200b`, "\x9b": "\ufffd",
	} {
		require.Equal(t, want, text.Plain(s))
	}
}

func TestCutCountsCharactersAndMarksTheCut(t *testing.T) {
	for limit, want := range map[int]string{-1: "", 0: "", 1: "…", 3: "éé…", 4: "éééé", 5: "éééé"} {
		require.Equal(t, want, text.Cut("éééé", limit))
	}
	require.Equal(t, `"\"\n`+strings.Repeat("a", 97)+`…"`, text.Quote("\"\n"+strings.Repeat("a", 1000)))
}
