package solid

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/lake-go/lake/store"
)

type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
	limit  int // on the body of a 200 reply, which is not kept if this is 0
}

type response struct {
	status int
	header http.Header
	body   []byte
}

// String leaves out the server's own words, which may quote a record.
func (r *response) String() string {
	return strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
}

// succeeded leaves out 202 Accepted, which promises nothing.
func (r *response) succeeded() bool {
	return r.status/100 == 2 && r.status != http.StatusAccepted
}

func (r *response) absent() bool {
	return r.status == http.StatusNotFound || r.status == http.StatusGone
}

// failure is the error for a status that the caller has no use for.
func (r *response) failure() error {
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		return fmt.Errorf("%w: the server answered %s", store.ErrDenied, r)
	}
	return fmt.Errorf("the server answered %s", r)
}

// do makes a request as the login's WebID. A request that gets 401 has had no
// effect, so it is made once more with a new token.
func (l *Login) do(ctx context.Context, r request) (*response, error) {
	var refused *token
	for {
		t, err := l.access(ctx, refused)
		if err != nil {
			return nil, err
		}
		res, err := l.prove(ctx, r, t.value)
		if err != nil || res.status != http.StatusUnauthorized || refused != nil {
			return res, err
		}
		refused = t
	}
}

// prove makes a request with a DPoP proof, and once more if the server answers
// with a nonce for it (RFC 9449 §8 and §9).
func (l *Login) prove(ctx context.Context, r request, token string) (*response, error) {
	header := http.Header{}
	maps.Copy(header, r.header)
	r.header = header
	server := "issuer " + r.url.Host // it keeps nonces of its own, even on the pod's host
	if token != "" {
		server = r.url.Host
		header.Set("Authorization", "DPoP "+token)
	}
	stored, _ := l.prover.nonces.Load(server)
	nonce, _ := stored.(string)
	for retried := false; ; retried = true {
		proof, err := l.prover.proof(r.method, r.url, token, nonce, l.now())
		if err != nil {
			return nil, err
		}
		header.Set("DPoP", proof)
		res, err := l.exchange(ctx, r)
		if err != nil {
			return nil, err
		}
		given := res.header.Get("DPoP-Nonce")
		if given == "" || given == nonce {
			return res, nil
		}
		nonce = given
		l.prover.nonces.Store(server, nonce)
		if retried || res.status != http.StatusBadRequest && res.status != http.StatusUnauthorized {
			return res, nil
		}
	}
}

// exchange makes one request, and reads its reply.
func (l *Login) exchange(ctx context.Context, r request) (*response, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	// Ask for the stored bytes: converting or compressing them changes the ETag.
	req.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}, "Cache-Control": {"no-cache"}}
	maps.Copy(req.Header, r.header)
	res, err := l.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()

	reply := &response{status: res.StatusCode, header: res.Header}
	if res.StatusCode != http.StatusOK || r.limit == 0 {
		reply.body, _ = io.ReadAll(io.LimitReader(res.Body, 16<<10)) // the status is the answer
		return reply, nil
	}
	limit := min(int64(r.limit), math.MaxInt64-1)
	if res.ContentLength <= limit {
		if reply.body, err = io.ReadAll(io.LimitReader(res.Body, limit+1)); err != nil {
			return nil, fmt.Errorf("read the reply: %w", err)
		}
	}
	if max(res.ContentLength, int64(len(reply.body))) > limit {
		return nil, fmt.Errorf("the reply is over the limit of %d bytes", limit)
	}
	return reply, nil
}
