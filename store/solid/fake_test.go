package solid

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jws"
	"github.com/stretchr/testify/require"
)

const (
	ownerID  = "https://id.example/stan#me"
	keeperID = "https://id.example/keeper#me"
	secret   = "s3cret: +%/"
)

// A fake is an issuer and a Solid server without access control. It checks each
// DPoP proof with jwx, and shares Community Solid Server's blind spot for If-Match.
type fake struct {
	*httptest.Server

	mu        sync.Mutex
	now       time.Time
	acp       bool
	nonce     string // demanded in proofs, if set
	intercept func(http.ResponseWriter, *http.Request) bool
	resources map[string]resource // by URL path; a folder's ends in '/'
	tokens    map[string]issued
	proofs    map[string]bool
	requests  []string // to resources
}

type resource struct {
	data []byte
	tag  string
}

type issued struct {
	thumbprint string
	expires    time.Time
}

func newFake(t *testing.T) *fake {
	f := &fake{now: time.Unix(1_800_000_000, 0), resources: map[string]resource{}, tokens: map[string]issued{}, proofs: map[string]bool{}}
	f.Server = httptest.NewTLSServer(f)
	t.Cleanup(f.Close)
	return f
}

// with runs fn while the server is idle.
func (f *fake) with(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fn()
}

func (f *fake) config() Config {
	return Config{Issuer: f.URL, ClientID: "stan", ClientSecret: secret, Client: f.Client(), Now: func() (now time.Time) {
		f.with(func() { now = f.now })
		return now
	}}
}

func (f *fake) pod(t *testing.T, adjust ...func(*Config)) *Pod {
	c := f.config()
	for _, fn := range adjust {
		fn(&c)
	}
	l, err := NewLogin(c)
	require.NoError(t, err)
	return podAt(t, l, f.URL+"/stan")
}

// answer makes the server give one reply to every request for a path.
func (f *fake) answer(path string, status int, body string, header ...string) {
	f.with(func() {
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != path {
				return false
			}
			for i := 0; i < len(header); i += 2 {
				w.Header().Add(header[i], header[i+1])
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
			return true
		}
	})
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var intercept func(http.ResponseWriter, *http.Request) bool
	f.with(func() { intercept = f.intercept })
	if intercept != nil && intercept(w, r) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.nonce != "" {
		w.Header().Set("DPoP-Nonce", f.nonce)
	}
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		fmt.Fprintf(w, `{"issuer":%q,"token_endpoint":%q}`, f.URL+"/", f.URL+"/token")
	case "/token":
		id, given, _ := r.BasicAuth()
		thumbprint, err := f.checkProof(r, "")
		if err != nil || id != "stan" || given != url.QueryEscape(secret) || string(body) != "grant_type=client_credentials&scope=webid" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusBadRequest)
			return
		}
		token := "e30." + encode(fmt.Appendf(nil, `{"webid":%q}`, ownerID)) + "." + rand.Text()
		f.tokens[token] = issued{thumbprint, f.now.Add(10 * time.Minute)}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"DPoP","expires_in":600}`, token)
	default:
		f.requests = append(f.requests, r.Method+" "+r.URL.Path)
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "DPoP ")
		thumbprint, err := f.checkProof(r, token)
		if err != nil || f.tokens[token].thumbprint != thumbprint || !f.now.Before(f.tokens[token].expires) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		f.serve(w, r, body)
	}
}

// checkProof follows RFC 9449 §4.3, and returns the thumbprint of the proof's key.
func (f *fake) checkProof(r *http.Request, token string) (string, error) {
	proof := []byte(r.Header.Get("DPoP"))
	message, err := jws.Parse(proof)
	if err != nil {
		return "", err
	}
	header := message.Signatures()[0].ProtectedHeaders()
	payload, err := jws.Verify(proof, jws.WithKey(jwa.ES256, header.JWK()))
	if err != nil {
		return "", err
	}
	var claims struct {
		JTI, HTM, HTU, ATH, Nonce string
		IAT                       int64
	}
	if err := json.Unmarshal(payload, &claims); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(token))
	_, private := header.JWK().Get("d")
	if private || header.Type() != "dpop+jwt" || header.Algorithm() != jwa.ES256 || f.proofs[claims.JTI] ||
		claims.HTM != r.Method || claims.HTU != f.URL+r.URL.Path || claims.IAT != f.now.Unix() ||
		claims.Nonce != f.nonce || token != "" && claims.ATH != encode(sum[:]) {
		return "", errors.New("bad proof")
	}
	f.proofs[claims.JTI] = true
	thumbprint, err := header.JWK().Thumbprint(crypto.SHA256)
	return string(thumbprint), err
}

func (f *fake) serve(w http.ResponseWriter, r *http.Request, body []byte) {
	path := r.URL.Path
	old, exists := f.resources[path]
	w.Header().Set("Link", `<x.meta>; rel="describedby", <.acl>; title="a, b"; rel="acl"`)
	if f.acp && strings.HasSuffix(path, ".acl") {
		w.Header().Add("Link", "<"+acpNamespace+`AccessControlResource>; rel="type"`)
	}
	match := r.Header.Get("If-Match")
	switch {
	case r.Method == http.MethodPut && exists && (r.Header.Get("If-None-Match") == "*" || match != "" && match != old.tag):
		w.WriteHeader(http.StatusPreconditionFailed)
	case r.Method == http.MethodPut:
		for i, c := range path {
			if c == '/' {
				f.resources[path[:i+1]] = resource{}
			}
		}
		f.resources[path] = resource{body, `"` + rand.Text() + `"`}
		w.WriteHeader(http.StatusCreated)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(f.resources, path)
		w.WriteHeader(http.StatusResetContent)
	case strings.HasSuffix(path, "/"):
		fmt.Fprintln(w, "<> a <http://www.w3.org/ns/ldp#Container> .")
		for other := range f.resources {
			if name, ok := strings.CutPrefix(other, path); ok && name != "" && !strings.Contains(name[:len(name)-1], "/") {
				fmt.Fprintf(w, "<> <%s> <%s> .\n", ldpContains, name)
			}
		}
	default:
		w.Header().Set("ETag", old.tag)
		_, _ = w.Write(old.data)
	}
}
