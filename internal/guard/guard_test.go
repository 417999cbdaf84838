package guard_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/guard"
	"github.com/lake-go/lake/internal/guard/guardtest"
)

func get(c *http.Client, url string) (string, error) {
	response, err := c.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := guard.Read(response.Body, response.ContentLength, 100)
	return string(body), err
}

func TestTheClientFollowsNoRedirectAndReadsNoBomb(t *testing.T) {
	n := guardtest.New(t)
	c := guard.Config{Lookup: n.LookupNetIP, Dial: n.Dial, RootCAs: n.Roots, Timeout: time.Minute, MaxRequests: 1}.Client()
	n.Serve("https://a.example/page", []byte("hello"))
	n.Handle("https://a.example/moved", http.RedirectHandler("/page", http.StatusFound))
	n.Handle("https://a.example/bomb", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = z.Write(make([]byte, 10_000))
		z.Close()
	}))
	for url, cause := range map[string]string{"https://a.example/moved": "redirects", "https://a.example/bomb": "limit of 100 bytes", "http://a.example/page": "is not HTTPS"} {
		_, err := get(c, url)
		require.ErrorIs(t, err, guard.ErrRefused)
		require.ErrorContains(t, err, cause)
	}
	require.Zero(t, n.Count("GET https://a.example/page"))

	// Each failure gives back the only slot.
	n.SetOutage(errors.New("no answer"))
	_, err := get(c, "https://b.example/")
	require.ErrorContains(t, err, "no answer")
	n.SetOutage(nil)
	c.CloseIdleConnections()
	body, err := get(c, "https://a.example/page")
	require.NoError(t, err)
	require.Equal(t, "hello", body)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestARequestHoldsItsSlotUntilItsBodyIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := http.StatusOK
		c := guard.Config{Timeout: time.Minute, MaxRequests: 1, Wrap: func(http.RoundTripper) http.RoundTripper {
			return roundTripper(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
			})
		}}.Client()
		first, err := c.Get("https://a.example/")
		require.NoError(t, err)
		_, err = c.Post("https://a.example/", "text/plain", strings.NewReader("x")) //nolint:bodyclose // there is no response
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, errors.Join(first.Body.Close(), first.Body.Close()))

		status = http.StatusSwitchingProtocols // a WebSocket lasts, so it holds none
		stream, err := c.Get("https://a.example/")
		require.NoError(t, err)
		defer stream.Body.Close()
		_, err = get(c, "https://a.example/")
		require.NoError(t, err)
	})
}

func TestOnlyHTTPSIsAllowedOrInASandboxLoopbackHTTP(t *testing.T) {
	for raw, want := range map[string][2]bool{ // in production, in a sandbox
		"https://a.example": {true, true}, "http://127.0.0.1:4000": {false, true}, "http://[::1]": {false, true}, "http://localhost": {false, true},
		"http://a.example": {}, "http://localhost.a.example": {}, "http://10.0.0.7": {}, "ftp://localhost": {}, "https:///path": {}, "https://me:secret@a.example": {},
	} {
		u, err := url.Parse(raw)
		require.NoError(t, err)
		for i, allowed := range want {
			if err := guard.CheckURL(u, i == 1); allowed {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, guard.ErrRefused, raw)
				require.NotContains(t, err.Error(), "secret")
			}
		}
	}
}

func TestABodyIsReadNoFurtherThanItsLimit(t *testing.T) {
	for _, c := range []struct{ size, declared, read int }{{100, 100, 100}, {100, -1, 100}, {101, -1, 101}, {1000, 5, 101}, {1000, 1000, 0}} {
		source := bytes.NewReader(make([]byte, c.size))
		data, err := guard.Read(source, int64(c.declared), 100)
		require.Equal(t, c.read, c.size-source.Len())
		if c.size > 100 {
			require.ErrorIs(t, err, guard.ErrRefused)
		} else {
			require.NoError(t, err)
			require.Len(t, data, c.size)
		}
	}
}
