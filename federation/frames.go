package federation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
)

const (
	recentEvents = 20              // in a snapshot
	logLife      = 2 * time.Minute // for replicas to read a commit's frames
)

// A story is an event with a line for people to read.
type story struct {
	Event Event  `json:"event"`
	Text  string `json:"text"`
}

type eventFrame struct {
	Type        string `json:"type"`
	story       `json:",inline"`
	Counters    Counters     `json:"counters"`
	Participant *participant `json:"participant,omitzero"`
}

// emit stamps an event and adds it to this commit's frames.
func (t *txn) emit(e Event, joined *participant) {
	e.At, e.ID = t.now, strconv.FormatInt(t.now.UnixMilli(), 36)+"-"+strconv.FormatInt(t.state.Events, 36)
	t.state.Events++
	s := story{e, e.Actor + " " + e.Kind.phrase()}
	t.recent = append(t.recent[max(len(t.recent)-recentEvents+1, 0):], s)
	t.frames = append(t.frames, t.encode(eventFrame{"event", s, t.state.Counters, joined}))
}

func (t *txn) writeLog() {
	if len(t.frames) == 0 {
		return
	}
	t.state.Commits++
	t.putBytes(logPrefix+ordinal(t.state.Commits), joinLines(t.frames), logLife)
	recent := lines(t.bytes(recentKey))
	for _, s := range t.recent {
		recent = append(recent, t.encode(s))
	}
	t.putBytes(recentKey, joinLines(recent[max(len(recent)-recentEvents, 0):]), 0)
}

func (k Kind) phrase() string { return phrases[k] }

var phrases = map[Kind]string{
	Knock: "reported a knock", Decision: "decided on an offer", ApprovalRequested: "asked its owner",
	ApprovalAnswered: "heard from its owner", GrantIssued: "issued a grant", GrantRevoked: "revoked access",
	AgreementSigned: "signed an agreement", ComputeDone: "answered a study", RecordMoved: "let records out",
	AttackBlocked: "blocked an attack", Offer: "made an offer", Counter: "received a counter-offer",
	StudyResult: "finished a study", PaymentSettled: "settled payments", HouseLeft: "left", HouseJoined: "joined",
	AgentRegistered: "registered", AgentQuarantined: "quarantined a key", GuildFormed: "announced a guild",
}

// A snapshot is /state, and the first frame of the stream.
type snapshot struct {
	commit int64
	parts  net.Buffers // of its JSON; the large ones are shared
}

// snapshot leaves out the participants and guilds if r asks only for counters.
func (n *Node) snapshot(r *http.Request) (s snapshot, err error) {
	listed := &roster{participants: []byte("[]"), guilds: []byte("[]")}
	whole := r.URL.Query().Get("only") != "counters"
	if whole {
		n.roster.Lock()
		defer n.roster.Unlock()
		listed = &n.roster.value
	}
	err = n.view(r.Context(), func(t *txn) {
		if whole && (listed.participants == nil || listed.version != t.state.Registry) {
			if fresh := t.readRoster(); t.err == nil {
				*listed = fresh
			}
		}
		head := t.encode(struct {
			Type     string      `json:"type"`
			Node     card.Domain `json:"node"`
			Sandbox  bool        `json:"sandbox"`
			Counters Counters    `json:"counters"`
			Recent   strict.Raw  `json:"recent"`
		}{
			"snapshot", n.config.Identity.Card().Profile().Domain, n.config.Verifier.Sandbox(), t.state.Counters,
			fmt.Appendf(nil, "[%s]", bytes.Join(lines(t.bytes(recentKey)), []byte(","))),
		})
		s = snapshot{t.state.Commits, net.Buffers{
			bytes.TrimSuffix(head, []byte("}")), []byte(`,"participants":`), listed.participants, []byte(`,"guilds":`), listed.guilds, []byte("}"),
		}}
	})
	return s, err
}

func (s *snapshot) writeTo(w io.Writer) error {
	_, err := s.parts.WriteTo(w)
	return err
}

func (s *snapshot) send(ctx context.Context, conn *websocket.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, 3*writeTimeout)
	defer cancel()
	w, err := conn.Writer(ctx, websocket.MessageText)
	if err == nil {
		err = s.writeTo(w)
	}
	if err != nil {
		return err
	}
	return w.Close()
}
