package federation_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/store/memory"
)

const (
	sandbox    = true
	production = false
)

type object = map[string]any

// A world is an internet made of pipes, with its own DNS. It opens no socket.
type world struct {
	t         *testing.T
	sandbox   bool
	verifier  *card.Verifier // for participants
	transport *http.Transport
	conns     chan net.Conn
	closed    chan struct{}

	mu       sync.Mutex
	sites    map[string]http.Handler // by host
	txt      map[string][]string
	dnsDown  bool
	requests []string // "host/path status"
	names    int
}

// inWorld runs test on a fake clock, and fails it if a goroutine is left.
func inWorld(t *testing.T, sandbox bool, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { pass(time.Second) }) // net/http lingers over a body that was not read
		test(t, newWorld(t, sandbox))
	})
}

func newWorld(t *testing.T, sandbox bool) *world {
	w := &world{
		t: t, sandbox: sandbox, conns: make(chan net.Conn), closed: make(chan struct{}),
		sites: map[string]http.Handler{}, txt: map[string][]string{},
	}
	w.transport = &http.Transport{MaxIdleConnsPerHost: 64, DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case w.conns <- far:
			return near, nil
		case <-w.closed:
			return nil, net.ErrClosed
		}
	}}
	w.verifier = w.newVerifier(sandbox)
	server := &http.Server{Handler: w}
	go func() { _ = server.Serve(w) }()
	t.Cleanup(func() {
		w.transport.CloseIdleConnections()
		_ = server.Close()
	})
	return w
}

func (w *world) newVerifier(sandbox bool) *card.Verifier {
	return card.NewVerifier(card.Config{Sandbox: sandbox, Network: card.Network{
		Resolver: w, Wrap: func(http.RoundTripper) http.RoundTripper { return w },
	}})
}

func (w *world) Accept() (net.Conn, error) {
	select {
	case conn := <-w.conns:
		return conn, nil
	case <-w.closed:
		return nil, net.ErrClosed
	}
}

func (w *world) Close() error   { close(w.closed); return nil }
func (w *world) Addr() net.Addr { return &net.UnixAddr{Name: "world"} }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := w.transport.RoundTrip(r)
	w.mu.Lock()
	defer w.mu.Unlock()
	line := r.URL.Host + r.URL.Path
	if err == nil {
		line += fmt.Sprint(" ", reply.StatusCode)
	}
	w.requests = append(w.requests, line)
	return reply, err
}

// traffic returns the requests that were made since it was last called.
func (w *world) traffic() (requests []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	requests, w.requests = w.requests, nil
	return requests
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	site := w.sites[r.Host]
	w.mu.Unlock()
	if site == nil {
		site = http.NotFoundHandler()
	}
	site.ServeHTTP(rw, r)
}

func (w *world) serve(host string, h http.Handler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sites[host] = h
}

func (w *world) LookupTXT(_ context.Context, name string) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if records := w.txt[strings.TrimSuffix(name, ".")]; records != nil && !w.dnsDown {
		return slices.Clone(records), nil
	}
	return nil, &net.DNSError{Err: "no answer", Name: name, IsNotFound: !w.dnsDown}
}

func (w *world) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, errors.New("a world has no addresses")
}

// vouch makes a card's domain list its key.
func (w *world) vouch(c *card.Card) {
	records, err := card.NewRecords(c.Profile().Domain, c.Key())
	require.NoError(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.txt[records.TXTName] = append(w.txt[records.TXTName], records.TXT...)
}

// disown makes a domain list no key.
func (w *world) disown(domain card.Domain) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.txt, "_lake."+string(domain))
}

// identity fills in p, by default as a house on a domain of its own, and serves
// and proves its card.
func (w *world) identity(p card.Profile) *card.Identity {
	return w.identityOf(card.GenerateKey(), p)
}

func (w *world) identityOf(key card.Signer, p card.Profile) *card.Identity {
	w.names++
	name := fmt.Sprintf("p%d", w.names)
	p.Role, p.Domain = cmp.Or(p.Role, card.House), cmp.Or(p.Domain, card.Domain(name+".example"))
	p.WebID, p.Endpoint = cmp.Or(p.WebID, "https://"+name+".example/#me"), cmp.Or(p.Endpoint, "https://"+name+".agents.example/a2a")
	id, err := card.New(w.t.Context(), key, p)
	require.NoError(w.t, err)
	w.serve(hostOf(id), id)
	w.vouch(id.Card())
	return id
}

func hostOf(id *card.Identity) string { return strings.Split(id.Card().Profile().Endpoint, "/")[2] }

func keyOf(id *card.Identity) card.Thumbprint { return id.Card().Key().Thumbprint() }

func newKey() card.Thumbprint {
	key, _ := card.NewPublicKey(card.GenerateKey().Public())
	return key.Thumbprint()
}

// pass moves the clock on, and lets everything that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// background runs task until the test ends or stop is called.
func background(t testing.TB, task func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- task(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

// A journal is a log that a test can read.
type journal struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines.String()
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

// A node is a running node, with a client for it.
type node struct {
	*federation.Node
	w      *world
	host   string
	config federation.NodeConfig
	client *federation.Client
	log    *journal
	stop   func()
}

// node starts a node at name.example that follows the nodes with those names.
func (w *world) node(name string, c federation.NodeConfig, follow ...string) *node {
	n := &node{w: w, host: name + ".example", log: new(journal), stop: func() {}}
	if c.Identity == nil {
		c.Identity = w.identity(card.Profile{Role: card.Node, Domain: card.Domain(n.host), Endpoint: "https://" + n.host + "/a2a"})
	}
	if c.DB == nil {
		c.DB = memory.New()
	}
	c.Verifier, c.Logger = cmp.Or(c.Verifier, w.newVerifier(w.sandbox)), n.log.logger()
	n.config, n.client = c, w.client(name, federation.ClientConfig{})
	n.restart(follow...)
	return n
}

// restart keeps only the node's key and store.
func (n *node) restart(follow ...string) {
	n.stop()
	c := n.config
	for _, name := range follow {
		c.Peers = append(c.Peers, n.w.client(name, federation.ClientConfig{Verifier: c.Verifier}))
	}
	var err error
	n.Node, err = federation.NewNode(n.w.t.Context(), c)
	require.NoError(n.w.t, err)
	n.w.serve(n.host, n.Node)
	n.stop = background(n.w.t, n.Run)
}

func (w *world) client(name string, c federation.ClientConfig) *federation.Client {
	c.URL, c.Verifier = "https://"+name+".example", cmp.Or(c.Verifier, w.verifier)
	client, err := federation.NewClient(c)
	require.NoError(w.t, err)
	return client
}

// join makes an identity and registers it.
func (n *node) join(p card.Profile) *card.Identity {
	id := n.w.identity(p)
	n.register(id)
	return id
}

func (n *node) register(id *card.Identity) federation.Registration {
	n.w.t.Helper()
	r, err := n.client.Register(n.w.t.Context(), id.Card())
	require.NoError(n.w.t, err)
	return r
}

func (n *node) report(from *card.Identity, events ...federation.Event) {
	n.w.t.Helper()
	require.NoError(n.w.t, n.client.Report(n.w.t.Context(), from, events...))
}

var left = federation.Event{Kind: federation.HouseLeft}

// caught is the report of an attack that key signed.
func caught(key card.Thumbprint) federation.Event {
	return federation.Event{Kind: federation.AttackBlocked, Attack: envelope.Attack{Code: envelope.Impersonation, Key: key, Signed: true}}
}

// quarantine has three new houses report the keys.
func (n *node) quarantine(keys ...card.Thumbprint) {
	for range 3 {
		var events []federation.Event
		for _, key := range keys {
			events = append(events, caught(key))
		}
		n.report(n.join(card.Profile{}), events...)
	}
}

func (n *node) counters() federation.Counters {
	n.w.t.Helper()
	c, err := n.client.Counters(n.w.t.Context())
	require.NoError(n.w.t, err)
	return c
}

func (n *node) signals() *federation.Signals {
	n.w.t.Helper()
	s, err := n.client.Signals(n.w.t.Context())
	require.NoError(n.w.t, err)
	return s
}

// search returns the matching cards.
func (w *world) search(client federation.NodeClient, q federation.Query) (found []string) {
	w.t.Helper()
	for data, err := range client.Search(w.t.Context(), q) {
		require.NoError(w.t, err)
		found = append(found, string(data))
	}
	return found
}

func cardsOf(ids ...*card.Identity) (cards []string) {
	for _, id := range ids {
		cards = append(cards, string(id.Card().Bytes()))
	}
	return cards
}

// lists requires that the node lists these cards and no others.
func (n *node) lists(ids ...*card.Identity) {
	n.w.t.Helper()
	require.ElementsMatch(n.w.t, cardsOf(ids...), n.w.search(n.client, federation.Query{}), n.host)
}

// An answer is a node's reply to a plain HTTP request.
type answer struct {
	status int
	header http.Header
	body   string
}

func (n *node) call(method, route, body string) answer {
	n.w.t.Helper()
	r, err := http.NewRequest(method, "https://"+n.host+route, strings.NewReader(body))
	require.NoError(n.w.t, err)
	reply, err := n.w.RoundTrip(r)
	require.NoError(n.w.t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(n.w.t, err)
	return answer{reply.StatusCode, reply.Header, string(data)}
}

func (n *node) get(route string) answer        { return n.call(http.MethodGet, route, "") }
func (n *node) post(route, body string) answer { return n.call(http.MethodPost, route, body) }

// refuses requires that status and code, and a cause that holds why.
func (a answer) refuses(t *testing.T, status int, code, why string) {
	t.Helper()
	refusal := decode[struct{ Code, Why string }](t, a.body)
	require.Equal(t, []any{status, code}, []any{a.status, refusal.Code}, a.body)
	require.Contains(t, refusal.Why, why)
}

func decode[T any](t *testing.T, data string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(data), &v), data)
	return v
}

func encode(t *testing.T, v any) string {
	data, err := strict.JCS(v)
	require.NoError(t, err)
	return string(data)
}

// batch signs events that are given as JSON, and may be anything.
func (w *world) batch(from *card.Identity, events ...string) string {
	return w.sign(from, envelope.Header{}, "events", object{"events": strict.Raw("[" + strings.Join(events, ",") + "]")})
}

func (w *world) sign(from *card.Identity, h envelope.Header, kind string, body object) string {
	h.Issuer, h.At = cmp.Or(h.Issuer, from.Card().Profile().WebID), cmp.Or(h.At, time.Now())
	data, err := envelope.Sign(context.Background(), from, h, envelope.Payload{Kind: kind, Body: body})
	require.NoError(w.t, err)
	return string(data)
}

// dial opens the node's stream, and leaves it unread.
func (n *node) dial() *websocket.Conn {
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: n.w}}
	conn, _, err := websocket.Dial(n.w.t.Context(), "wss://"+n.host+"/events", options) //nolint:bodyclose // Dial owns the body
	require.NoError(n.w.t, err)
	conn.SetReadLimit(-1)
	n.w.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

// watch returns a function that gives the frames streamed since its last call.
func (n *node) watch() func() []string {
	conn, frames := n.dial(), make(chan string, 10_000)
	go func() {
		for {
			_, data, err := conn.Read(context.Background())
			if err != nil {
				return
			}
			frames <- string(data)
		}
	}()
	return func() (all []string) {
		for synctest.Wait(); len(frames) > 0; {
			all = append(all, <-frames)
		}
		return all
	}
}

// events is watch, for the events from now on.
func (n *node) events() func() []federation.Event {
	frames := n.watch()
	frames()
	return func() (all []federation.Event) {
		for _, frame := range frames() {
			all = append(all, decode[struct{ Event federation.Event }](n.w.t, frame).Event)
		}
		return all
	}
}

func kinds(events []federation.Event) (all []federation.Kind) {
	for _, e := range events {
		all = append(all, e.Kind)
	}
	return all
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// stalling never answers.
var stalling = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
})

// routing answers one path with h, and the others with rest.
func routing(path string, h, rest http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(path, h)
	mux.Handle("/", rest)
	return mux
}

// A plainAgent writes the reference implementation's bytes without this SDK's
// signers: its kid is a label, and its envelopes name no audience.
type plainAgent struct {
	t          *testing.T
	key        ed25519.PrivateKey
	kid, webID string
	card       string
}

func (w *world) plainAgent(host, kid, webID string) *plainAgent {
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(w.t, err)
	a := &plainAgent{t: w.t, key: key, kid: kid, webID: webID}
	doc := object{
		"name": "House", "description": "A house", "version": "0.1.0",
		"supportedInterfaces": []object{{"url": "https://" + host + "/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}},
		"skills":              []object{{"id": "health-study", "name": "Health study", "description": "Considers offers"}},
		"capabilities": object{"extensions": []object{{"uri": card.Extension, "required": true, "params": object{
			"role": "house", "webId": webID, "ownerDomain": "pods.example", "tags": []string{"volunteers"}, "lakeVersion": "0.1.0",
			"publicJwk": object{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "kid": kid, "x": base64.RawURLEncoding.EncodeToString(public)},
		}}}},
	}
	doc["signatures"] = []object{a.jws("JOSE", doc)}
	a.card = encode(w.t, doc)
	w.serve(host, answering(http.StatusOK, a.card))
	return a
}

func (a *plainAgent) jws(typ string, payload object) object {
	b64 := func(v object) string { return base64.RawURLEncoding.EncodeToString([]byte(encode(a.t, v))) }
	protected := b64(object{"alg": "EdDSA", "kid": a.kid, "typ": typ})
	return object{"protected": protected, "signature": base64.RawURLEncoding.EncodeToString(ed25519.Sign(a.key, []byte(protected+"."+b64(payload))))}
}

func (a *plainAgent) batch(events any) string {
	now := time.Now().Unix()
	payload := object{"kind": "events", "events": events, "iss": a.webID, "nonce": rand.Text(), "iat": now, "exp": now + 300}
	return encode(a.t, object{"payload": payload, "jws": a.jws("lake+jws", payload)})
}

func registration[T string | []byte](signed T) string { return `{"card":` + string(signed) + `}` }
