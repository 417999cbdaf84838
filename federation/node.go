package federation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/federation/internal/group"
	"github.com/lake-go/lake/store"
)

// NodeConfig configures a [Node]. Identity and DB are required. Replicas share
// both, and should agree on the rest.
type NodeConfig struct {
	Identity *card.Identity // of role node, with an endpoint of the base URL + /a2a
	DB       store.DB
	Verifier *card.Verifier // by default a new one, for production
	Logger   *slog.Logger   // by default nothing is logged

	Peers []*Client  // nodes whose cards and blocks to take
	Trust TrustLists // to suggest

	FollowInterval time.Duration // between reads of a peer; default 3 s
	Silence        time.Duration // after which a participant's card is fetched again; default 1 minute
	RecheckRate    int           // such fetches a second; default 20
	Quorum         int           // independent reports that quarantine a key; default 3
	QuarantineLife time.Duration // of a quarantine, and of a report towards one; default 7 days

	MaxBodyBytes   int // of a request; default 256 KiB
	MaxRequests    int // registrations at once, and as many reports; default 512
	MaxEvents      int // in a batch; default 1,000
	MaxTerms       int // skills and tags on a card; default 32
	MaxCards       int // in the registry; default 1,000,000
	MaxSourceCards int // from one peer, or of one registrable domain; default 100,000
	MaxSubscribers int // at this replica; default 2,000
	MaxBacklog     int // events that a subscriber may fall behind; default 20,000

	MaxEntries      int // in an unpaged listing, the blocklist or the reputations; default 100,000
	MaxListingBytes int // of an unpaged listing; default 256 MiB
	MaxSignalsBytes int // default 16 MiB
}

// A Node is a registry, an event stream and a source of signals (§8, §9). Serve
// it as a [net/http.Handler], and call [Node.Run]. All that it knows is in its
// DB, under its key.
type Node struct {
	config    NodeConfig
	key       card.Thumbprint
	actor     string
	partition string

	commits *group.Queue[*job]
	stream  *stream
	alarms  *rate.Limiter // strangers can cause these, and each costs a write or a log line

	// A registration waits for a stranger's endpoint, so reports have slots of their own.
	registering, reporting chan struct{}

	roster    cached[roster]
	published cached[published]
}

// NewNode returns a node. It refuses a DB that belongs to a sandbox when the
// verifier does not, or the reverse.
func NewNode(ctx context.Context, c NodeConfig) (_ *Node, err error) {
	if c.Identity == nil || c.DB == nil {
		return nil, errors.New("a node needs an Identity and a DB")
	}
	profile := c.Identity.Card().Profile()
	if profile.Role != card.Node {
		return nil, fmt.Errorf("a node's card must have the role node, not %s", profile.Role)
	}
	if slices.Contains(c.Peers, nil) {
		return nil, errors.New("one of a node's Peers is nil")
	}
	if c.Verifier == nil {
		c.Verifier = card.NewVerifier(card.Config{})
	}
	if c.Trust, err = c.Trust.normalise(); err != nil {
		return nil, err
	}
	if err := store.Check(ctx, c.DB, c.Verifier.Sandbox()); err != nil {
		return nil, err
	}
	c.Logger = orDiscard(c.Logger)
	c.FollowInterval, c.Silence = orDefault(c.FollowInterval, 3*time.Second), orDefault(c.Silence, time.Minute)
	c.RecheckRate, c.Quorum, c.QuarantineLife = orDefault(c.RecheckRate, 20), orDefault(c.Quorum, 3), orDefault(c.QuarantineLife, 7*day)
	c.MaxBodyBytes, c.MaxEvents, c.MaxTerms = orDefault(c.MaxBodyBytes, 256<<10), orDefault(c.MaxEvents, 1000), orDefault(c.MaxTerms, 32)
	c.MaxCards, c.MaxSourceCards = orDefault(c.MaxCards, 1_000_000), orDefault(c.MaxSourceCards, 100_000)
	c.MaxSubscribers, c.MaxBacklog = orDefault(c.MaxSubscribers, 2000), orDefault(c.MaxBacklog, 20_000)
	c.MaxRequests, c.MaxEntries = orDefault(c.MaxRequests, 512), orDefault(c.MaxEntries, defaultEntries)
	c.MaxListingBytes, c.MaxSignalsBytes = orDefault(c.MaxListingBytes, defaultListingBytes), orDefault(c.MaxSignalsBytes, defaultSignalsBytes)

	key := c.Identity.Card().Key().Thumbprint()
	n := &Node{
		config: c, key: key, actor: "node:" + string(profile.Domain), partition: "node/" + string(key),
		registering: make(chan struct{}, c.MaxRequests), reporting: make(chan struct{}, c.MaxRequests),
		alarms: rate.NewLimiter(20, 200),
	}
	n.commits = group.New(256, 30*time.Second, n.commit)
	if err := n.view(ctx, func(t *txn) { n.stream = newStream(t.state.Commits) }); err != nil {
		return nil, err
	}
	return n, nil
}

const day = 24 * time.Hour

// Run follows the peers, feeds the event stream, and fetches the cards of
// silent participants, until ctx ends. It then closes the subscribers'
// connections, and returns nil. It logs failures and carries on.
func (n *Node) Run(ctx context.Context) error {
	if !n.stream.start() {
		return errors.New("the node is already running")
	}
	defer n.stream.stop()
	var wg sync.WaitGroup
	every := func(interval time.Duration, failure string, fn func(context.Context) error) {
		wg.Go(func() { repeat(ctx, interval, n.config.Logger, failure, func() error { return fn(ctx) }) })
	}
	followed := map[string]bool{}
	for _, client := range n.config.Peers {
		if p := newPeer(n, client); !followed[p.source] {
			followed[p.source] = true
			every(n.config.FollowInterval, "cannot take a peer's cards", p.syncCards)
			every(n.config.FollowInterval, "cannot take a peer's blocks", p.syncBlocks)
		}
	}
	forgotten := false
	every(n.config.FollowInterval, "cannot forget former peers", func(ctx context.Context) (err error) {
		if !forgotten {
			err = n.forgetPeers(ctx, followed)
			forgotten = err == nil
		}
		return err
	})
	every(max(n.config.Silence/4, time.Millisecond), "cannot check silent participants", n.newSweep().run)
	n.tail(ctx)
	wg.Wait()
	return nil
}

// Counters returns the node's totals.
func (n *Node) Counters(ctx context.Context) (c Counters, err error) {
	err = n.view(ctx, func(t *txn) { c = t.state.Counters })
	return c, err
}

// cached is something costly that is made from the store, by one request at a time.
type cached[T any] struct {
	sync.Mutex
	value T
}
