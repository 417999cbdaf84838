package federation_test

import (
	"context"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
)

var moved = federation.Event{Kind: federation.RecordMoved, Count: 1}

func TestOnlyAFreshSignedBatchFromARegisteredKeyCounts(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{MaxEvents: 2})
		house, one := n.join(card.Profile{}), `{"kind":"record.moved","data":{"count":1}}`
		body := object{"events": []federation.Event{moved}}
		for _, c := range []struct {
			batch     string
			status    int
			code, why string
		}{
			{w.batch(w.identity(card.Profile{}), one), 403, "not-registered", ""},
			{strings.Replace(w.batch(house, one), `"count":1`, `"count":2`, 1), 403, "bad-signature", ""},
			{strings.Replace(w.batch(house, one), `"protected":"`, `"protected":"!`, 1), 403, "bad-signature", ""},
			{w.sign(house, envelope.Header{At: time.Now().Add(-time.Hour)}, "events", body), 403, "bad-signature", "has passed"},
			{w.sign(house, envelope.Header{Audience: someKey}, "events", body), 403, "bad-signature", "for another key"},
			{w.sign(house, envelope.Header{}, "offer", body), 400, "malformed", `kind "offer"`},
			{w.sign(house, envelope.Header{}, "events", object{"events": 7}), 400, "malformed", "not a JSON array"},
			{w.batch(house, one, one, one), 400, "malformed", "limit of 2 entries"},
			{w.batch(house, `"`+strings.Repeat("x", 256<<10)+`"`), 413, "too-large", "limit of 262144 bytes"},
			{"rubbish", 400, "malformed", ""},
		} {
			n.post("/events", c.batch).refuses(t, c.status, c.code, c.why)
			require.Contains(t, n.log.String(), strings.ReplaceAll(c.why, `"`, `\"`))
		}
		require.Zero(t, n.counters().RecordsMoved)
		require.JSONEq(t, `{"accepted":2}`, n.post("/events", w.batch(house, one, one)).body)
		require.EqualValues(t, 2, n.counters().RecordsMoved)
	})
}

func TestAnUnknownKindIsSkippedAndLoggedWhileTheRestCount(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		batch := w.batch(n.join(card.Profile{}), `7`, `{"kind":"gossip\n\u001b[2J"}`, `{"kind":"record.moved"}`)
		require.JSONEq(t, `{"accepted":1}`, n.post("/events", batch).body)
		require.Regexp(t, `^[^\n\x1b]*skipped events.*count=2.*unknown kind of event[^\n\x1b]*gossip[^\n\x1b]*\n$`, n.log.String())
	})
}

func TestTheNodeSetsEachEventsActorIDAndTime(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n, house := w.node("n", federation.NodeConfig{}), w.identity(card.Profile{})
		id, events := n.register(house).ID, n.events()
		forged := `{"kind":"knock","id":"mine","actor":"house:victim","at":"1999-01-01T00:00:00Z"}`
		n.post("/events", w.batch(house, forged, forged))
		got := events()
		require.Len(t, got, 2)
		require.NotEqual(t, got[0].ID, got[1].ID)
		require.Regexp(t, `^[0-9a-z]+-[0-9a-z]+$`, got[0].ID)
		require.Equal(t, federation.Event{Kind: federation.Knock, ID: got[0].ID, At: time.Now().UTC(), Actor: id}, got[0])
	})
}

func TestAPlantedMarkerNeverReachesTheStream(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n, data := w.node("n", federation.NodeConfig{}), object{}
		for _, name := range strings.Fields("purpose decision answer fields why key claimed verified signed label tag role via") {
			data[name] = "Stan's marker"
		}
		for _, name := range strings.Fields("reason summary claimsRead note") {
			data[name] = "marker"
		}
		var events []string
		for kind := range written {
			if kind != federation.HouseLeft {
				events = append(events, encode(t, object{"kind": kind, "id": "marker", "actor": "marker", "subject": "marker", "text": "marker", "data": data}))
			}
		}
		reporters := []*card.Identity{n.join(card.Profile{}), n.join(card.Profile{Role: card.Visitor}), n.join(card.Profile{Role: card.Specialist})}
		frames := n.watch()
		for _, from := range reporters {
			n.post("/events", w.batch(from, events...))
		}
		got := frames()
		require.Len(t, got, 1+10+4+1)
		require.NotContains(t, strings.Join(got, "")+n.get("/state").body+n.get("/signals").body, "marker")
	})
}

func TestForgedCountsAndOtherRolesEventsChangeNothing(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		house, visitor, payments := n.join(card.Profile{}), n.join(card.Profile{Role: card.Visitor}), n.join(card.Profile{Role: card.Specialist})
		n.report(house, federation.Event{Kind: federation.ComputeDone, RecordsOut: 7})
		before, events := n.counters(), n.events()
		for from, forged := range map[*card.Identity][]string{
			house: {
				`{"kind":"compute.done","data":{"recordsOut":-5}}`, `{"kind":"record.moved","data":{"count":1e18}}`,
				`{"kind":"payment.settled","data":{"amount":5}}`, `{"kind":"house.joined"}`, `{"kind":"guild.formed"}`,
				`{"kind":"agent.quarantined","data":{"key":"` + someKey + `"}}`,
			},
			visitor:  {`{"kind":"knock","data":{"count":-1}}`, `{"kind":"record.moved"}`, `{"kind":"attack.blocked"}`, `{"kind":"agreement.signed"}`},
			payments: {`{"kind":"payment.settled","data":{"amount":-5}}`, `{"kind":"knock","data":{"count":1}}`},
		} {
			require.JSONEq(t, `{"accepted":0}`, n.post("/events", w.batch(from, forged...)).body)
		}
		require.Equal(t, before, n.counters())
		require.Empty(t, events())
	})
}

func TestTheCountersAddUp(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		house, payments := n.join(card.Profile{}), n.join(card.Profile{Role: card.Specialist})
		visitor := n.join(card.Profile{Role: card.Visitor, Domain: "uni.example"})
		n.join(card.Profile{Role: card.Node})
		knock := func(from card.Domain) federation.Event {
			return federation.Event{Kind: federation.Knock, Visitor: from}
		}
		paid := func(cents int64) federation.Event {
			return federation.Event{Kind: federation.PaymentSettled, Cents: cents}
		}
		n.report(visitor, federation.Event{Kind: federation.Knock, Count: 10})
		n.report(house, knock("uni.example"), knock("ads.example"), knock("ads.example"), caught(someKey),
			federation.Event{Kind: federation.ComputeDone, RecordsOut: 2}, moved)
		n.report(payments, paid(10), paid(10), paid(9))
		require.JSONEq(t, `{"houses":1,"agents":3,"conversations":12,"valueSettled":0.29,"attacksBlocked":1,"recordsMoved":3}`,
			encode(t, decode[object](t, n.get("/state").body)["counters"]))

		n.join(card.Profile{Role: card.Visitor, Domain: "ads.example"})
		n.report(house, left)
		got, err := n.Counters(t.Context())
		require.NoError(t, err)
		require.Equal(t, federation.Counters{Agents: 3, Conversations: 12, SettledCents: 29, AttacksBlocked: 1, RecordsMoved: 3}, got)
	})
}

func TestAGuildIsAnnouncedAtThreeHousesAndAtEachNewHigh(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n, runner := w.node("n", federation.NodeConfig{}), card.Profile{Tags: []string{"runners", "runners"}}
		events := n.events()
		announced := func() (sizes []int) {
			for _, e := range events() {
				if e.Kind == federation.GuildFormed {
					require.Equal(t, "node:n.example runners", e.Actor+" "+e.Tag)
					sizes = append(sizes, e.Count)
				}
			}
			return sizes
		}
		first := n.join(runner)
		n.join(runner)
		n.join(card.Profile{Role: card.Visitor, Tags: runner.Tags})
		require.Empty(t, announced())
		require.Contains(t, n.get("/state").body, `"guilds":[]`)
		n.join(runner)
		n.report(first, left)
		n.register(first)
		n.join(runner)
		require.Equal(t, []int{3, 4}, announced())
		require.Contains(t, n.get("/state").body, `"guilds":[{"tag":"runners","members":4}]`)
	})
}

func TestTheStreamIsASnapshotAndThenEachEventOnce(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		const zero = `"agents":0,"conversations":0,"valueSettled":0,"attacksBlocked":0,"recordsMoved":0`
		frames := n.watch()
		require.JSONEq(t, `{"type":"snapshot","node":"n.example","sandbox":true,"participants":[],"recent":[],"guilds":[],"counters":{"houses":0,`+zero+`}}`, frames()[0])

		house := w.identity(card.Profile{Name: "Stan", Domain: "pods.example"})
		id := n.register(house).ID
		participant := `{"id":"` + id + `","role":"house","label":"Stan","tags":[],"domain":"pods.example","sandbox":true}`
		require.JSONEq(t, `{"type":"event","text":"`+id+` joined","counters":{"houses":1,`+zero+`},"participant":`+participant+`,
			"event":{"id":"c2wfoqo0-0","kind":"house.joined","at":"2000-01-01T00:00:00.000Z","actor":"`+id+`","data":{"label":"Stan"}}}`, frames()[0])

		for i := range 25 {
			n.report(house, federation.Event{Kind: federation.GrantIssued, Hours: i + 1})
		}
		require.Len(t, frames(), 25)
		late := n.watch()()
		require.Len(t, late, 1)
		snapshot := decode[struct {
			Participants []object
			Recent       []struct{ Event federation.Event }
		}](t, late[0])
		require.JSONEq(t, participant, encode(t, snapshot.Participants[0]))
		require.Len(t, snapshot.Recent, 20)
		require.Equal(t, []int{6, 25}, []int{snapshot.Recent[0].Event.Hours, snapshot.Recent[19].Event.Hours})
	})
}

func TestASlowSubscriberIsDroppedAndHoldsUpNobody(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{MaxBacklog: 10, MaxSubscribers: 3})
		house, stopped, lagging, events := n.join(card.Profile{}), n.dial(), n.dial(), n.events()
		_, _, err := stopped.Read(t.Context())
		require.NoError(t, err)
		n.get("/events").refuses(t, http.StatusServiceUnavailable, "busy", "limit of 3 subscribers")

		start := time.Now()
		for range 20 {
			n.report(house, moved)
			require.Len(t, events(), 1)
		}
		require.Equal(t, start, time.Now(), "nothing waited")

		_, _, err = lagging.Read(t.Context())
		require.NoError(t, err, "the snapshot")
		_, _, err = lagging.Read(t.Context())
		require.Error(t, err)
		pass(time.Minute)
		_, _, err = stopped.Read(t.Context())
		require.Error(t, err)
		require.Contains(t, n.log.String(), "limit of 10 events behind")
		require.Equal(t, 2, strings.Count(n.log.String(), "dropped a subscriber"))
		require.Len(t, n.watch()(), 1, "their places are free")
	})
}

func TestSubscribeYieldsEventsUntilTheNodeStops(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		house := n.join(card.Profile{})
		stream, err := n.client.Subscribe(t.Context())
		require.NoError(t, err)
		n.report(house, moved, left)
		var got []federation.Event
		for e, end := range stream {
			if err = end; end != nil {
				continue
			}
			if got = append(got, e); len(got) == 2 {
				n.stop()
			}
		}
		require.Equal(t, []federation.Kind{federation.RecordMoved, federation.HouseLeft}, kinds(got))
		require.ErrorContains(t, err, "its event stream")
	})
}

func TestAStoppedNodeTakesNoSubscribers(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		pass(time.Second)
		require.ErrorContains(t, n.Run(t.Context()), "already running")
		n.stop()
		n.get("/events").refuses(t, http.StatusServiceUnavailable, "busy", "stopped")
		background(t, n.Run)
		pass(time.Second)
		require.Len(t, n.watch()(), 1)
	})
}

// goroutines counts those of this bubble that are running the package's code.
func goroutines() (count int) {
	stacks := strings.Split(allStacks(), "\n\n")
	_, bubble, _ := strings.Cut(strings.SplitN(stacks[0], "\n", 2)[0], "synctest bubble")
	return len(slices.DeleteFunc(stacks, func(stack string) bool {
		return !strings.Contains(stack, "synctest bubble"+bubble) || !strings.Contains(stack, "lake/federation.")
	}))
}

func TestNoGoroutineIsLeftOnceRunReturns(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		w.serve("stalled.example", stalling)
		peer := w.node("peer", federation.NodeConfig{})
		w.serve(hostOf(peer.join(card.Profile{})), stalling)
		n := w.node("n", federation.NodeConfig{}, "peer", "stalled")
		n.watch()
		n.dial() // which reads nothing
		nodes := []federation.NodeClient{n.client, w.client("stalled", federation.ClientConfig{})}
		reporter, err := federation.NewReporter(federation.ReporterConfig{Identity: w.identity(card.Profile{}), Nodes: nodes})
		require.NoError(t, err)
		reporter.Report(moved)
		stops := []func(){background(t, reporter.Run), background(t, federation.NewFollower(federation.FollowerConfig{Nodes: nodes}).Run), n.stop, peer.stop}
		pass(time.Second)
		require.Greater(t, goroutines(), 10)

		start := time.Now()
		for _, stop := range stops {
			stop()
		}
		pass(0)
		require.Zero(t, goroutines())
		require.Equal(t, start, time.Now(), "nothing waited for a timeout")
	})
}

func TestABatchSentAgainCountsOnce(t *testing.T) {
	inWorld(t, sandbox, func(t *testing.T, w *world) {
		n := w.node("n", federation.NodeConfig{})
		house, named := n.join(card.Profile{}), moved
		named.ID = "first"
		n.report(house, named, moved)
		n.report(house, named, moved)
		require.EqualValues(t, 2, n.counters().RecordsMoved)
		require.ErrorIs(t, n.client.Report(context.Background(), house, federation.Event{Kind: "gossip"}), envelope.Malformed)
	})
}

func allStacks() string {
	buffer := make([]byte, 16<<20)
	return string(buffer[:runtime.Stack(buffer, true)])
}
