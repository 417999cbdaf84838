package federation_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
)

func TestAClientRefusesABadConfiguration(t *testing.T) {
	v := card.NewVerifier(card.Config{})
	for why, c := range map[string]federation.ClientConfig{
		"needs a Verifier": {URL: "https://n.example"},
		"not HTTPS":        {URL: "http://n.example", Verifier: v},
		"without query":    {URL: "https://n.example/?x", Verifier: v},
		"needs a host":     {Verifier: v},
		"thumbprint":       {URL: "https://n.example", Verifier: v, Key: "short"},
	} {
		_, err := federation.NewClient(c)
		require.ErrorContains(t, err, why)
	}
}

func TestAnAnswerThatIsNotANodesIsAnError(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		house := n.join(card.Profile{})
		n.report(house)
		w.serve(n.host, answering(200, `{}`))
		_, err := n.client.Register(t.Context(), house.Card())
		require.ErrorContains(t, err, "has no id")
		require.ErrorContains(t, n.client.Report(t.Context(), house), "has no count")
		_, err = n.client.Counters(t.Context())
		require.ErrorContains(t, err, "has no counters")
		_, err = n.client.Subscribe(t.Context())
		require.ErrorContains(t, err, "its event stream")
		_, err = n.client.Register(t.Context(), nil)
		require.ErrorContains(t, err, "needs a card")
		require.ErrorContains(t, n.client.Report(t.Context(), nil), "needs an Identity")

		w.serve(n.host, answering(400, `{"code":"domain","why":"no\n\u001b[2J"}`))
		_, err = n.client.Register(t.Context(), house.Card())
		require.ErrorIs(t, err, envelope.Unproved)
		require.NotRegexp(t, "[\n\x1b]", err.Error())
	})
}

func streaming(frames ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			for _, frame := range frames {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(frame))
			}
			_ = conn.CloseNow()
		}
	}
}

func TestSubscribeSkipsFramesThatItCannotRead(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		client, knock := w.client("n", federation.ClientConfig{}), `{"type":"event","event":{"kind":"knock"}}`
		w.serve("n.example", streaming(knock))
		_, err := client.Subscribe(t.Context())
		require.ErrorContains(t, err, "does not begin with a snapshot")

		w.serve("n.example", streaming(`{"type":"snapshot"}`, `{"type":"reset"}`, `rubbish`, `{"type":"event","event":{"kind":"newer"}}`, knock))
		stream, err := client.Subscribe(t.Context())
		require.NoError(t, err)
		var got []federation.Kind
		for e, end := range stream {
			if err = end; end == nil {
				got = append(got, e.Kind)
			}
		}
		require.Equal(t, []federation.Kind{federation.Knock}, got)
		require.ErrorContains(t, err, "its event stream")
	})
}

func TestAStalledNodeTakesUpFewConnections(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		w.serve("n.example", stalling)
		client, house := w.client("n", federation.ClientConfig{MaxRequests: 4}), w.identity(card.Profile{})
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				_, err := client.Register(t.Context(), house.Card())
				assert.Error(t, err)
			})
		}
		wg.Wait()
		require.Len(t, w.traffic(), 4+1)
	})
}

func TestCombinedNodesAnswerWhileAnyOfThemDoes(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		a, b := w.node("a", federation.NodeConfig{}), w.node("b", federation.NodeConfig{})
		w.serve("stalled.example", stalling)
		dead := federation.Combine(0, w.client("stalled", federation.ClientConfig{}), w.client("absent", federation.ClientConfig{}), nil)
		all := federation.Combine(time.Second, dead, a.client, b.client)
		onlyA, onlyB, both := a.join(card.Profile{}), b.join(card.Profile{}), w.identity(card.Profile{})

		r, err := all.Register(t.Context(), both.Card())
		require.NoError(t, err)
		require.Equal(t, card.Sandboxed, r.Proof)
		start := time.Now()
		require.ElementsMatch(t, cardsOf(onlyA, onlyB, both), w.search(all, federation.Query{}))
		require.Equal(t, time.Second, time.Since(start), "by the fake clock, the stalled node had its patience")

		stream, err := all.Subscribe(t.Context())
		require.NoError(t, err)
		require.NoError(t, all.Report(t.Context(), both, moved))
		var actors []string
		for e, err := range stream {
			require.NoError(t, err)
			if actors = append(actors, e.Actor); len(actors) == 2 {
				break
			}
		}
		require.Equal(t, []string{r.ID, r.ID}, actors)

		other := newKey()
		a.quarantine(someKey)
		b.quarantine(someKey, other)
		s, err := all.Signals(t.Context())
		require.NoError(t, err)
		require.ElementsMatch(t, []string{someKey, string(other)}, s.Blocklist)

		for why, none := range map[string]federation.NodeClient{"absent.example": dead, "no node to ask": federation.Combine(0)} {
			_, err = none.Signals(t.Context())
			require.ErrorContains(t, err, why)
			_, err = none.Subscribe(t.Context())
			require.ErrorContains(t, err, why)
			err = nil
			for _, err = range none.Search(t.Context(), federation.Query{}) {
				require.Error(t, err)
			}
			require.ErrorContains(t, err, why)
		}
	})
}

func TestACombinedSearchWaitsForASlowCallerAndEndsWithItsContext(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		for range 80 {
			n.join(card.Profile{})
		}
		all, found := federation.Combine(time.Second, w.client("n", federation.ClientConfig{MaxEntries: 10})), 0
		for _, err := range all.Search(t.Context(), federation.Query{}) {
			require.NoError(t, err)
			found++
			pass(200 * time.Millisecond)
		}
		require.Equal(t, 80, found)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range all.Search(ctx, federation.Query{}) {
			cancel()
		}
		require.ErrorIs(t, last, context.Canceled)

		for _, last = range w.client("n", federation.ClientConfig{MaxEntries: 10, MaxCards: 25}).Search(t.Context(), federation.Query{}) {
			found--
		}
		require.ErrorContains(t, last, "limit of 25 cards")
	})
}
