package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/trust"
)

// ErrRefused marks what the Gate will not do for the owner's side: a bad
// signature, a used token, old rules, an ask that has expired. The error's
// text says what to do next.
var ErrRefused = errors.New("refused")

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}

// Config configures a [Gate]. Identity, Verifier and Pod are required.
type Config struct {
	Identity *card.Identity // the housekeeper's
	Verifier *card.Verifier
	Pod      store.PodStore // give it to nothing else

	// Owner is the owner's public key, if it is known. Otherwise the owner
	// pairs: see [Gate.Invite].
	Owner card.PublicKey

	Model      *model.Model      // the vocabularies; nil is health alone
	Converters []trust.Converter // at most one for each vocabulary

	// DB remembers the key logs of organisations that delegate. Without it,
	// every delegation from one that the rules list is denied.
	DB store.DB

	// Reputation gives a domain's standing, from 0 to 1. By default all have 0.5.
	Reputation func(card.Domain) float64
	// Suggested gives the trust lists that a node suggests. It is asked only
	// about nodes whose keys the owner's rules name.
	Suggested func(node card.Thumbprint) federation.TrustLists

	Limits Limits
}

// Limits bound what a [Gate] takes. A zero field takes its default.
type Limits struct {
	Offer           odrl.Limits
	RulesBytes      int           // default 1 MiB
	DelegationBytes int           // default 256 KiB
	AskLife         time.Duration // how long an ask waits; default 48 hours
	AsksPerDomain   int           // waiting at once, by registrable domain; default 3
	Asks            int           // waiting at once in all; default 100
}

// A Gate is the access layer of one pod (§6). No method returns a claim, and
// none takes a grant or rules that the owner's key does not bear out. Any
// number of Gates may share a pod. It is safe for concurrent use.
type Gate struct {
	config Config
	webID  string
	key    card.PublicKey

	writer chan struct{} // held while appending, so our own writers do not collide
	urgent sync.RWMutex  // held by a revocation, which other writers wait for

	mu         sync.Mutex // guards what follows; never held during I/O
	state      *state
	consent    *consent
	unwritten  []*entry            // entries whose documents may be missing
	checkpoint int64               // the entry at which we last saved the state
	recent     weak.Pointer[entry] // the last grant or ask, until the collector wants the room
	originals  map[string]hashed   // by a record's folder
}

// Open reads the pod's journal. A pod that is damaged, another owner's, or from
// the other side of a sandbox's wall is an error, and is left untouched.
func Open(ctx context.Context, c Config) (*Gate, error) {
	if c.Identity == nil || c.Verifier == nil || c.Pod == nil {
		return nil, errors.New("a Gate needs an Identity, a Verifier and a Pod")
	}
	if l := c.Limits; l.AskLife < 0 || min(l.RulesBytes, l.DelegationBytes, l.AsksPerDomain, l.Asks) < 0 {
		return nil, errors.New("a Gate's limits cannot be negative")
	}
	if slices.ContainsFunc(c.Converters, func(c trust.Converter) bool { return c.Converter != nil && c.Certificate.IsZero() }) {
		return nil, errors.New("a converter needs an auditor's certificate")
	}
	c.Limits.AskLife = cmp.Or(c.Limits.AskLife, 48*time.Hour)
	c.Limits.AsksPerDomain, c.Limits.Asks = cmp.Or(c.Limits.AsksPerDomain, 3), cmp.Or(c.Limits.Asks, 100)
	g := &Gate{config: c, webID: c.Identity.Card().Profile().WebID, key: c.Identity.Card().Key(), writer: make(chan struct{}, 1)}
	if err := g.load(ctx); err != nil {
		return nil, err
	}
	if err := g.adopt(ctx, c.Owner); err != nil {
		return nil, err
	}
	if err := g.writeDocuments(ctx); err != nil {
		return nil, err
	}
	return g, nil
}

// WebID returns the WebID of the owner whose journal pod holds. A pod with no
// journal gives [store.ErrNotFound].
func WebID(ctx context.Context, pod store.PodStore) (string, error) {
	first, err := readEntry(ctx, pod, 1)
	if err != nil {
		return "", err
	}
	return first.Pod.WebID, nil
}

func (g *Gate) now() time.Time { return g.config.Verifier.Now() }

// lists returns the owner's trust lists, with the suggestions that they opted into.
func (g *Gate) lists(rules *decide.Rules) trust.Lists {
	l := rules.Trust()
	if g.config.Suggested != nil {
		for _, node := range rules.SuggestedBy() {
			s := g.config.Suggested(node)
			l.Issuers, l.Auditors = extend(l.Issuers, s.Issuers), extend(l.Auditors, s.Auditors)
			l.Ethics, l.Payments = extend(l.Ethics, s.Ethics), extend(l.Payments, s.Payments)
		}
	}
	return l
}

// extend adds the domains that own does not name, so a suggestion cannot undo a pin.
func extend(own trust.List, suggested []card.Domain) trust.List {
	named := own
	for _, name := range suggested {
		domain, err := card.ParseDomain(string(name))
		if err == nil && !slices.ContainsFunc(named, func(q trust.Party) bool { return q.Domain == domain }) {
			own = append(own, trust.Party{Domain: domain})
		}
	}
	return own
}
