package card_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
)

func TestADomainHasOneSpelling(t *testing.T) {
	for written, want := range map[string]card.Domain{
		"Audit.EXAMPLE.": "audit.example", "bücher.example": "xn--bcher-kva.example", "XN--BCHER-KVA.example": "xn--bcher-kva.example",
		"ａudit。example": "audit.example", "аudit.example": "xn--udit-43d.example", "1.example": "1.example", "localhost": "localhost",
	} {
		got, err := card.ParseDomain(written)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, written := range []string{
		"", ".", "a..example", "a.example..", "https://a.example", "a.example/x", "a.example:443", "me@a.example", "*.example", " a.example", "a.example\n",
		"127.0.0.1", "2130706433", "0x7f000001", "127.0.0.0X1", "[::1]", "xn--audit-.example",
		strings.Repeat("a", 64) + ".example", strings.Repeat("a.", 127) + "example", strings.Repeat("a", 10_000),
	} {
		_, err := card.ParseDomain(written)
		require.ErrorContains(t, err, "is not a domain name", written)
	}
}

func TestADomainHoldsOnlyItsOwnHTTPSURLs(t *testing.T) {
	for url, want := range map[string]bool{
		"https://uni.example/#agent": true, "https://People.UNI.example:8443/a": true,
		"http://uni.example/": false, "https://uni.example.evil.test/": false, "https://eviluni.example/": false, "https://uni.example@evil.test/": false,
		"https://evil.test@uni.example/": false, "https://evil.test/uni.example": false, `https://evil.test\.uni.example/`: false, "https:uni.example": false, "": false,
	} {
		require.Equal(t, want, card.Domain("uni.example").Holds(url), url)
		require.False(t, card.Domain("").Holds(url))
	}
}

func TestSubdomainsShareOneRegistrableDomain(t *testing.T) {
	for domain, want := range map[card.Domain]card.Domain{"a.b.uni.example": "uni.example", "a.uni.ac.uk": "uni.ac.uk", "localhost": "localhost"} {
		require.Equal(t, want, domain.Registrable())
	}
}

func TestRecordsNeedADomainAndRealKeys(t *testing.T) {
	_, err := card.NewRecords("https://a.example")
	require.ErrorContains(t, err, "not a domain name")
	_, err = card.NewRecords("a.example", card.PublicKey{})
	require.ErrorContains(t, err, "a key to publish is empty")
}
