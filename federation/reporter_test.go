package federation_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/store/memory"
)

// reporter makes a house and its reporter to the nodes with those names.
func (w *world) reporter(c federation.ReporterConfig, nodes ...string) (*federation.Reporter, *card.Identity) {
	c.Identity = w.identity(card.Profile{})
	for _, name := range nodes {
		c.Nodes = append(c.Nodes, w.client(name, federation.ClientConfig{}))
	}
	r, err := federation.NewReporter(c)
	require.NoError(w.t, err)
	return r, c.Identity
}

func TestAReporterBatchesItsEventsAndIdlesAtNoCost(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{Silence: 2 * time.Hour})
		n.stop()
		r, house := w.reporter(federation.ReporterConfig{}, "n")
		background(t, r.Run)
		require.NoError(t, r.WaitRegistered(t.Context()))
		require.ErrorContains(t, r.Run(t.Context()), "already running")
		n.lists(house)

		w.traffic()
		for range 5 {
			r.Report(moved)
			pass(20 * time.Millisecond)
		}
		pass(time.Hour)
		require.Equal(t, []string{"n.example/.well-known/agent-card.json 200", "n.example/events 200"}, w.traffic())
		require.Equal(t, 1, goroutines(), "only the caller of Run")
		require.EqualValues(t, 5, n.counters().RecordsMoved)
	})
}

func TestReportingNeverBlocksAndAStalledNodeHoldsUpNoOther(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		live, stalled, log := w.node("live", federation.NodeConfig{}), w.node("stalled", federation.NodeConfig{}), new(journal)
		w.serve(stalled.host, stalling)
		r, _ := w.reporter(federation.ReporterConfig{MaxQueue: 300, Logger: log.logger()}, "stalled", "live")
		background(t, r.Run)
		for range 2 {
			start := time.Now()
			for range 300 {
				r.Report(moved)
			}
			require.Equal(t, start, time.Now())
			pass(time.Second)
		}
		require.EqualValues(t, 600, live.counters().RecordsMoved)
		require.EqualValues(t, 300, r.Dropped())

		pass(time.Minute)
		require.Contains(t, log.String(), "no answer within 15s")
		w.serve(stalled.host, stalled.Node)
		pass(2 * time.Minute)
		require.EqualValues(t, 300, stalled.counters().RecordsMoved)
	})
}

func TestABatchWhoseAnswerWasLostCountsOnce(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		r, _ := w.reporter(federation.ReporterConfig{}, "n")
		w.serve(n.host, routing("/events", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			n.ServeHTTP(httptest.NewRecorder(), r)
			rw.WriteHeader(http.StatusBadGateway)
		}), n.Node))
		r.Report(moved)
		require.ErrorContains(t, r.Flush(t.Context()), "HTTP 502")
		r.Report(moved)
		w.serve(n.host, n.Node)
		require.NoError(t, r.Flush(t.Context()))
		require.EqualValues(t, 2, n.counters().RecordsMoved)
	})
}

func TestAReporterRegistersAgainWithANodeThatForgotIt(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		quiet, house := w.reporter(federation.ReporterConfig{}, "n")
		beating, watchful := w.reporter(federation.ReporterConfig{Heartbeat: time.Minute}, "n")
		background(t, quiet.Run)
		background(t, beating.Run)
		pass(time.Second)
		n.config.DB = memory.New()
		n.restart()
		pass(time.Minute)
		n.lists(watchful)
		quiet.Report(moved)
		pass(time.Second)
		n.lists(watchful, house)
		require.EqualValues(t, 1, n.counters().RecordsMoved)
	})
}

func TestANodeThatDropsTheSilentGetsHeartbeats(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		w.serve(n.host, routing("/register", answering(200, `{"id":"house:a","domainVia":"sandbox"}`), routing("/events", answering(200, `{"accepted":0}`), n.Node)))
		r, _ := w.reporter(federation.ReporterConfig{}, "n")
		background(t, r.Run)
		pass(16 * time.Second)
		w.traffic()
		pass(time.Minute)
		require.Equal(t, []string{"n.example/events 200", "n.example/events 200", "n.example/events 200", "n.example/events 200"}, w.traffic())
	})
}

func TestLeaveSendsWhatIsQueuedAndEndsTheRegistration(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		r, _ := w.reporter(federation.ReporterConfig{Heartbeat: time.Second}, "n")
		background(t, r.Run)
		pass(0)
		r.Report(moved)
		require.NoError(t, r.Leave(t.Context()))
		require.NoError(t, r.Leave(t.Context()))
		r.Report(moved)
		pass(time.Minute)
		require.NoError(t, r.Flush(t.Context()))
		require.Equal(t, federation.Counters{RecordsMoved: 1}, n.counters())
		require.EqualValues(t, 1, r.Dropped())
	})
}

func TestInvalidAndRefusedEventsAreDroppedAndCounted(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{MaxEvents: 1})
		r, _ := w.reporter(federation.ReporterConfig{}, "n")
		for _, e := range []federation.Event{{Kind: "gossip"}, moved, moved} {
			r.Report(e)
		}
		require.ErrorIs(t, r.Flush(t.Context()), envelope.Malformed)
		require.EqualValues(t, 3, r.Dropped())
		r.Report(moved)
		require.NoError(t, r.Flush(t.Context()))
		require.EqualValues(t, 1, n.counters().RecordsMoved)

		_, err := federation.NewReporter(federation.ReporterConfig{})
		require.ErrorContains(t, err, "needs an Identity")
	})
}

func TestWaitRegisteredSaysWhyNoNodeListedTheCard(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		w.node("n", federation.NodeConfig{})
		r, house := w.reporter(federation.ReporterConfig{}, "n")
		w.serve(hostOf(house), nil)
		background(t, r.Run)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		require.ErrorContains(t, r.WaitRegistered(ctx), "no card at")
		require.Less(t, cardFetches(w.traffic()), 9, "it waits longer each time")
		w.serve(hostOf(house), house)
		require.NoError(t, r.WaitRegistered(t.Context()))
	})
}
