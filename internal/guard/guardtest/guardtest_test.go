package guardtest_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/guard/guardtest"
)

func TestANetAnswersAsItIsToldAndCountsWhatItIsAsked(t *testing.T) {
	n := guardtest.New(t)
	n.SetTXT("a.example", "text")
	records, err := n.LookupTXT(t.Context(), "a.example.")
	require.NoError(t, err)
	require.Equal(t, []string{"text"}, records)
	_, err = n.LookupTXT(t.Context(), "b.example.")
	require.ErrorContains(t, err, "no such host")

	n.SetAddresses("a.example", "203.0.113.2", "203.0.113.3 203.0.113.4")
	for _, want := range []string{"[203.0.113.2]", "[203.0.113.3 203.0.113.4]", "[203.0.113.3 203.0.113.4]"} {
		addresses, err := n.LookupNetIP(t.Context(), "ip", "a.example")
		require.NoError(t, err)
		require.Equal(t, want, fmt.Sprint(addresses))
	}
	n.SetOutage(errors.New("down"))
	_, err = n.LookupTXT(t.Context(), "a.example.")
	require.EqualError(t, err, "down")

	n.Serve("https://a.example/page", []byte("hello"))
	client := http.Client{Transport: &http.Transport{DialContext: n.Dial, TLSClientConfig: &tls.Config{RootCAs: n.Roots}}}
	response, err := client.Get("https://a.example/page")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, "hello", string(body))
	require.Equal(t, []int{3, 3, 1, 1}, []int{n.Count("TXT"), n.Count("IP"), n.Count("DIAL"), n.Count("GET https://a.example/page")})
}
