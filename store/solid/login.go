package solid

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/store"
)

// A Config says how to log in. The first three fields are required.
type Config struct {
	// Issuer is the URL of the OpenID provider, often the server's root.
	Issuer string
	// ClientID and ClientSecret are client credentials for one WebID.
	ClientID, ClientSecret string

	// Client makes the requests. Nil means one with the default transport.
	Client *http.Client
	// Timeout bounds each request, with its reply. Zero means 30 seconds.
	Timeout time.Duration
	// MaxBytes bounds one resource, and all the listings of one call to List.
	// Zero means 64 MiB.
	MaxBytes int
	// Now is the clock. Nil means [time.Now].
	Now func() time.Time
}

// maxReply bounds the issuer's replies, and access lists.
const maxReply = 1 << 20

// A Login acts as one WebID. It is safe for concurrent use, and all its pods
// share one token.
type Login struct {
	issuer   *url.URL
	basic    string // the Authorization header that asks for a token
	client   http.Client
	timeout  time.Duration
	maxBytes int
	now      func() time.Time
	prover   *prover

	token    atomic.Pointer[token]
	renewing chan struct{} // a lock that a context can give up on; it guards endpoint
	endpoint *url.URL
}

type token struct {
	value   string
	renewAt time.Time
}

// NewLogin checks c. It does no I/O: the first call on a pod logs in.
func NewLogin(c Config) (*Login, error) {
	issuer, err := parseFolder(c.Issuer)
	if err != nil {
		return nil, fmt.Errorf("solid: issuer: %w", err)
	}
	id, secret := strings.TrimSpace(c.ClientID), strings.TrimSpace(c.ClientSecret)
	if id == "" || secret == "" {
		return nil, errors.New("solid: a login needs a client id and a client secret")
	}
	if c.Timeout < 0 || c.MaxBytes < 0 {
		return nil, errors.New("solid: Timeout and MaxBytes must not be negative")
	}
	l := &Login{
		issuer:   issuer,
		basic:    "Basic " + base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(id)+":"+url.QueryEscape(secret))),
		timeout:  cmp.Or(c.Timeout, 30*time.Second),
		maxBytes: cmp.Or(c.MaxBytes, 64<<20),
		now:      c.Now,
		renewing: make(chan struct{}, 1),
	}
	if l.now == nil {
		l.now = time.Now
	}
	if c.Client != nil {
		l.client = *c.Client
	}
	l.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if l.prover, err = newProver(); err != nil {
		return nil, fmt.Errorf("solid: %w", err)
	}
	return l, nil
}

// access returns a token that is not about to expire, and is not refused.
func (l *Login) access(ctx context.Context, refused *token) (*token, error) {
	usable := func(t *token) bool { return t != nil && t != refused && l.now().Before(t.renewAt) }
	if t := l.token.Load(); usable(t) {
		return t, nil
	}
	// Bound the wait too, or in an outage each caller would queue for all the others.
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	select {
	case l.renewing <- struct{}{}:
		defer func() { <-l.renewing }()
	case <-ctx.Done():
		return nil, fmt.Errorf("log in: %w", ctx.Err())
	}
	if t := l.token.Load(); usable(t) {
		return t, nil
	}
	t, err := l.requestToken(ctx)
	if err != nil {
		return nil, fmt.Errorf("log in: %w", err)
	}
	l.token.Store(t)
	return t, nil
}

func (l *Login) requestToken(ctx context.Context) (*token, error) {
	if l.endpoint == nil {
		endpoint, err := l.discover(ctx)
		if err != nil {
			return nil, err
		}
		l.endpoint = endpoint
	}
	asked := l.now()
	res, err := l.prove(ctx, request{
		method: http.MethodPost, url: l.endpoint, limit: maxReply,
		header: http.Header{"Authorization": {l.basic}, "Content-Type": {"application/x-www-form-urlencoded"}},
		body:   []byte("grant_type=client_credentials&scope=webid"),
	}, "")
	if err != nil {
		return nil, err
	}
	var reply struct {
		Token   string `json:"access_token"`
		Type    string `json:"token_type"`
		Seconds int64  `json:"expires_in"`
		Error   string `json:"error"`
	}
	unreadable := strict.Unmarshal(res.body, &reply)
	switch {
	case res.status == http.StatusBadRequest || res.status == http.StatusUnauthorized:
		return nil, fmt.Errorf("%w: the issuer refused the client credentials: %s", store.ErrDenied, text.Quote(reply.Error))
	case res.status != http.StatusOK:
		return nil, fmt.Errorf("the issuer answered %s", res)
	case unreadable != nil || reply.Token == "":
		return nil, errors.New("the issuer's reply holds no token")
	case !strings.EqualFold(reply.Type, "DPoP"):
		return nil, fmt.Errorf("the issuer gave a token of type %s, which is not bound by DPoP", text.Quote(reply.Type))
	}
	life := time.Duration(min(max(cmp.Or(reply.Seconds, 60), 0), 86400)) * time.Second
	return &token{reply.Token, asked.Add(life - life/10)}, nil
}

func (l *Login) discover(ctx context.Context) (*url.URL, error) {
	res, err := l.exchange(ctx, request{
		method: http.MethodGet, url: l.issuer.JoinPath(".well-known/openid-configuration"), limit: maxReply,
	})
	if err != nil {
		return nil, err
	}
	var provider struct {
		Issuer   string `json:"issuer"`
		Endpoint string `json:"token_endpoint"`
	}
	if res.status != http.StatusOK || strict.Unmarshal(res.body, &provider) != nil {
		return nil, fmt.Errorf("%s has no OpenID configuration: it answered %s", l.issuer, res)
	}
	if named, err := parseFolder(provider.Issuer); err != nil || *named != *l.issuer {
		return nil, fmt.Errorf("%s says that the issuer is %s", l.issuer, text.Quote(provider.Issuer))
	}
	endpoint, err := follow(l.issuer, provider.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("token endpoint: %w", err)
	}
	return endpoint, nil
}

// webID returns whom the issuer says that l is.
func (l *Login) webID(ctx context.Context) (string, error) {
	t, err := l.access(ctx, nil)
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(t.value, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct {
		WebID string `json:"webid"`
	}
	data, err := base64.RawURLEncoding.DecodeString(payload)
	if err != nil || strict.Unmarshal(data, &claims) != nil || checkWebID(claims.WebID) != nil {
		return "", errors.New("the issuer's token names no WebID")
	}
	return claims.WebID, nil
}
