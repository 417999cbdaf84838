package envelope

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/cache"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/store"
)

// Config configures an [Agent]. Identity and DB are required.
type Config struct {
	Identity *card.Identity
	DB       store.DB       // remembers nonces
	Verifier *card.Verifier // by default a new one, for production
	Logger   *slog.Logger   // by default nothing is logged
	Options
}

// Options tune an [Agent]. The zero value suits most.
type Options struct {
	Limits Limits

	Quota         int     // see [Nonces]
	Rate          float64 // messages a second from one party, in bursts of ten times that; default 2,000
	MaxConcurrent int     // messages being handled, past which it answers busy; default 128

	Attempts int           // of one call; default 6
	MaxWait  time.Duration // between attempts, whatever the peer asks; default 5 s

	// Transport carries a sealed message to a peer and returns its sealed
	// reply. By default it is A2A's SendMessage, over the guarded client.
	Transport func(ctx context.Context, to *card.Verified, message []byte) ([]byte, error)

	// Blocked, if set, reports whether to refuse a sender as quarantined.
	Blocked func(*card.Card) bool

	// Observe, if set, is told of each message received, for metrics. It must
	// not block.
	Observe func(Observation)
}

// An Observation is what became of one message. It holds no contents, and its
// strings come from small sets, so they can be metric labels.
type Observation struct {
	Kind     string // a kind that has a handler, or empty
	Reply    string // the reply's kind
	Code     Code   // of a refusal
	Duration time.Duration
	Attack   *Attack // if the message was refused as false
}

// A Handler answers a message that is verified and not a replay. A sender that
// loses the reply will send a fresh one, so handlers must be idempotent.
type Handler func(ctx context.Context, m *Message) (Payload, error)

// An Agent is one identity's end of the wire: it answers messages by kind, as
// an [net/http.Handler], and calls other agents. It is safe for concurrent use.
type Agent struct {
	config  Config
	key     card.Thumbprint
	refusal string // the kind of our refusals
	nonces  Nonces

	handlers sync.Map // Handler by kind
	rates    *cache.LRU[string, *rate.Limiter]
	active   atomic.Int64
	shedding atomic.Pointer[sealedAt]
}

// New returns an agent with no handlers. It refuses a DB that belongs to a
// sandbox when the verifier does not, or the reverse.
func New(ctx context.Context, c Config) (*Agent, error) {
	if c.Identity == nil || c.DB == nil {
		return nil, errors.New("an agent needs an Identity and a DB")
	}
	if c.Verifier == nil {
		c.Verifier = card.NewVerifier(card.Config{})
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	c.Rate, c.MaxConcurrent = cmp.Or(c.Rate, 2000), cmp.Or(c.MaxConcurrent, 128)
	c.Attempts, c.MaxWait = cmp.Or(c.Attempts, 6), cmp.Or(c.MaxWait, 5*time.Second)
	if err := store.Check(ctx, c.DB, c.Verifier.Sandbox()); err != nil {
		return nil, err
	}
	a := &Agent{config: c, key: c.Identity.Card().Key().Thumbprint(), refusal: "rejected", rates: cache.New[string, *rate.Limiter](1024)}
	a.nonces = Nonces{DB: c.DB, Receiver: a.key, Quota: c.Quota}
	if c.Identity.Card().Profile().Role == card.Specialist {
		a.refusal = "refused"
	}
	if c.Transport == nil {
		a.config.Transport = a.post
	}
	return a, nil
}

// Config returns the agent's configuration, with its defaults filled in.
func (a *Agent) Config() Config { return a.config }

// Handle adds a kind of message. It is an error if the kind has a handler.
func (a *Agent) Handle(kind string, h Handler) error {
	if kind == "" || h == nil {
		return errors.New("a handler needs a kind and a function")
	}
	if _, taken := a.handlers.LoadOrStore(kind, h); taken {
		return fmt.Errorf("the kind %q already has a handler", kind)
	}
	return nil
}

// Receive answers one sealed message with another, for transports other than
// [Agent.ServeHTTP]. Refusals and outages are replies; it fails only if it
// cannot sign.
func (a *Agent) Receive(ctx context.Context, message []byte) ([]byte, error) {
	defer a.active.Add(-1)
	if a.active.Add(1) > int64(a.config.MaxConcurrent) {
		return a.shed(ctx)
	}
	var seen sighting
	var o Observation
	start := time.Now()
	reply, err := a.dispatch(ctx, message, &seen, &o)
	if err != nil {
		reply = a.failure(ctx, err, &seen, &o)
	}
	h := Header{At: a.config.Verifier.Now()}
	if seen.envelope != nil {
		h.Audience, h.InReplyTo = seen.envelope.key, seen.envelope.members.Nonce
	}
	sealed, err := Seal(ctx, a.config.Identity, h, reply)
	if a.config.Observe != nil {
		o.Reply, o.Duration = reply.Kind, time.Since(start)
		a.config.Observe(o)
	}
	return sealed, err
}

func (a *Agent) dispatch(ctx context.Context, data []byte, seen *sighting, o *Observation) (Payload, error) {
	c := &a.config
	m, err := c.Limits.verify(ctx, c.Verifier, data, a.key, seen)
	if seen.card != nil && c.Blocked != nil && c.Blocked(seen.card) {
		return Payload{}, Refuse(Quarantined, "this key is on a blocklist that is followed here")
	}
	if err != nil {
		return Payload{}, err
	}
	if !a.limiter(m.from.Party()).Allow() {
		return Payload{}, &Busy{Why: fmt.Sprintf("over the limit of %v messages a second from one sender", c.Rate)}
	}
	if err := a.nonces.Claim(ctx, m.from.Party(), &m.envelope, c.Verifier.Now()); err != nil {
		return Payload{}, err
	}
	h, ok := a.handlers.Load(m.Kind())
	if !ok {
		return Payload{}, Refuse(Malformed, "unknown kind %s", text.Quote(m.Kind()))
	}
	o.Kind = m.Kind()
	return h.(Handler)(ctx, m)
}

func (a *Agent) limiter(party string) *rate.Limiter {
	l, ok := a.rates.Get(party)
	if !ok {
		l = rate.NewLimiter(rate.Limit(a.config.Rate), int(min(1e9, max(1, 10*a.config.Rate))))
		a.rates.Put(party, l, 1)
	}
	return l
}

// failureBody has the members of "rejected", of a specialist's "refused", and
// of "busy".
type failureBody struct {
	Code       Code     `json:"code,omitempty"`
	Why        string   `json:"why,omitempty"`
	Problems   []string `json:"problems,omitempty"`
	RetryAfter float64  `json:"retryAfterMs,omitzero"`
}

func (a *Agent) failure(ctx context.Context, err error, seen *sighting, o *Observation) Payload {
	// A refusal that a handler got from a third party is no verdict on this message.
	if r, ok := errors.AsType[*Refusal](err); ok && r.Reply == nil {
		o.Code = r.Code
		switch r.Code {
		case UnsignedCard, ForgedCard, Unproved, BadSignature, Expired, Replayed, Misaddressed, Impersonation:
			o.Attack = new(seen.attack(r.Code))
		}
		a.config.Logger.InfoContext(ctx, "refused a message", "kind", o.Kind, "code", string(r.Code))
		body := failureBody{Code: r.Code, Why: text.Cut(text.Plain(r.Why), 500)}
		if a.refusal == "refused" {
			body.Problems = []string{body.Why}
		}
		return Payload{a.refusal, body}
	}
	busy, ok := errors.AsType[*Busy](err)
	if !ok {
		a.config.Logger.WarnContext(ctx, "answered busy", "kind", o.Kind, "cause", text.Plain(err.Error()))
		busy = &Busy{Why: "something that this agent relies on is unavailable"}
	}
	return busyPayload(busy)
}

func busyPayload(b *Busy) Payload {
	wait := cmp.Or(b.RetryAfter, 250*time.Millisecond+rand.N(500*time.Millisecond))
	return Payload{"busy", failureBody{Why: b.Why, RetryAfter: float64(wait.Milliseconds())}}
}

type sealedAt struct {
	message []byte
	second  int64
}

// shed answers busy without reading the message, and signs only once a second,
// so that refusing is far cheaper than serving.
func (a *Agent) shed(ctx context.Context) ([]byte, error) {
	if a.config.Observe != nil {
		a.config.Observe(Observation{Reply: "busy"})
	}
	now := a.config.Verifier.Now()
	if s := a.shedding.Load(); s != nil && s.second == now.Unix() {
		return s.message, nil
	}
	why := fmt.Sprintf("over the limit of %d messages at once", a.config.MaxConcurrent)
	message, err := Seal(ctx, a.config.Identity, Header{At: now}, busyPayload(&Busy{Why: why}))
	if err == nil {
		a.shedding.Store(&sealedAt{message, now.Unix()})
	}
	return message, err
}
