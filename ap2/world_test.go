package ap2_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/ap2"
	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

type object = map[string]any

const theStudy study.ID = "urn:lake:study:sha256-sn/ulbPEx+Wz/83NpjMh6ooQTUw6q3Hh5QEQg0AAAAA="

var trusted = trust.List{{Domain: "payments.example"}}

// A world is a visitor, its human, and a payments agent whose HTTP handler the
// visitor's client reaches without a socket.
type world struct {
	t                        *testing.T
	verifier                 *card.Verifier
	skew                     atomic.Int64 // added to the clock
	human, visitor, payments *card.Identity
	client                   *envelope.Agent

	db      store.DB
	bank    *bank
	agent   *ap2.Agent
	handler http.Handler
	told    atomic.Int64 // cents, by OnSettled
}

func newWorld(t *testing.T, tune ...func(*ap2.Config)) *world {
	w := &world{t: t, db: memory.New(), bank: &bank{moved: map[string]ap2.Transfer{}}}
	network := card.Network{Wrap: func(http.RoundTripper) http.RoundTripper { return w }}
	w.verifier = card.NewVerifier(card.Config{Sandbox: true, Now: w.now, Network: network})
	w.human, w.visitor, w.payments = identity(t, "uni.example", "lead"), identity(t, "uni.example", "agent"), identity(t, "payments.example", "payments")
	var err error
	w.client, err = envelope.New(t.Context(), envelope.Config{Identity: w.visitor, DB: memory.New(), Verifier: w.verifier})
	require.NoError(t, err)
	w.start(tune...)
	return w
}

// start makes a new payments agent on the same ledger, as a restart does.
func (w *world) start(tune ...func(*ap2.Config)) *ap2.Agent {
	c := ap2.Config{Identity: w.payments, DB: w.db, Rail: w.bank, Verifier: w.verifier}
	c.OnSettled = func(total odrl.Money, _ int) { w.told.Add(int64(total)) }
	for _, tune := range tune {
		tune(&c)
	}
	var err error
	w.agent, err = ap2.New(w.t.Context(), c)
	require.NoError(w.t, err)
	w.handler = w.agent
	return w.agent
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	w.handler.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func identity(t *testing.T, domain, name string) *card.Identity {
	return identityOf(t, card.GenerateKey(), domain, name)
}

func identityOf(t *testing.T, key card.Signer, domain, name string) *card.Identity {
	id, err := card.New(t.Context(), key, card.Profile{
		Role: card.Specialist, Domain: card.Domain(domain), WebID: "https://" + domain + "/#" + name, Endpoint: "https://" + domain + "/a2a",
	})
	require.NoError(t, err)
	return id
}

func webID(id *card.Identity) string { return id.Card().Profile().WebID }

func (w *world) verified(id *card.Identity) *card.Verified {
	v, err := w.verifier.Prove(w.t.Context(), id.Card())
	require.NoError(w.t, err)
	return v
}

var intents atomic.Int64

// intent returns a new Intent Mandate from human to agent, good for a week.
func (w *world) intent(human, agent *card.Identity, budget odrl.Money) trust.Attachment {
	i := ap2.Intent{Agent: webID(agent), Study: theStudy, Description: fmt.Sprint("Mandate ", intents.Add(1)), Budget: budget, Expires: w.now().Add(7 * 24 * time.Hour)}
	a, err := i.Sign(w.t.Context(), human, w.now())
	require.NoError(w.t, err)
	return a
}

func (w *world) open(a trust.Attachment, agent *card.Identity) *ap2.Mandate {
	m, err := ap2.OpenMandate(w.t.Context(), w.verifier, a, w.verified(agent))
	require.NoError(w.t, err)
	return m
}

func (w *world) mandate(budget odrl.Money) *ap2.Mandate {
	return w.open(w.intent(w.human, w.visitor, budget), w.visitor)
}

// to returns a payment to the n-th house.
func to(n int, amount odrl.Money) ap2.Payment {
	return ap2.Payment{Payee: fmt.Sprintf("https://pods.example/%d/profile/card#me", n), Amount: amount, Agreement: fmt.Sprint("urn:lake:agreement:offer:", n)}
}

// dollars returns a payment of one dollar to each of n houses.
func dollars(n int) (payments []ap2.Payment) {
	for i := range n {
		payments = append(payments, to(i, 100))
	}
	return payments
}

func (w *world) sign(m *ap2.Mandate, payments ...ap2.Payment) (tokens []string) {
	for _, p := range payments {
		token, err := m.SignPayment(w.t.Context(), w.visitor, p, w.now())
		require.NoError(w.t, err)
		tokens = append(tokens, token)
	}
	return tokens
}

func (w *world) settle(m *ap2.Mandate, payments ...ap2.Payment) (*ap2.Settlement, error) {
	return w.agent.Settle(w.t.Context(), m, w.sign(m, payments...))
}

func (w *world) mustSettle(m *ap2.Mandate, payments ...ap2.Payment) *ap2.Settlement {
	w.t.Helper()
	s, err := w.settle(m, payments...)
	require.NoError(w.t, err)
	return s
}

func (w *world) pay(m *ap2.Mandate, payments ...ap2.Payment) (map[ap2.Payment]ap2.Link, error) {
	return m.Pay(w.t.Context(), w.client, w.verified(w.payments), payments)
}

// paid checks that the bank has made these payments and no others, and that the
// ledger has each as settled.
func (w *world) paid(want ...ap2.Payment) {
	w.t.Helper()
	receipts, err := w.agent.Payments(w.t.Context(), "uni.example")
	require.NoError(w.t, err)
	var moved, debited []ap2.Payment
	for _, r := range receipts {
		require.NotEmpty(w.t, r.Settlement)
		debited = append(debited, r.Payment)
	}
	for _, transfer := range w.bank.moved {
		moved = append(moved, transfer.Payment)
	}
	require.ElementsMatch(w.t, want, moved, "at the bank")
	require.ElementsMatch(w.t, want, debited, "in the ledger")
}

// A bank is a rail that moves money once for each key, and gives a new
// reference at each call.
type bank struct {
	before, after func(context.Context, ap2.Transfer) error // either may fail the call

	mu    sync.Mutex
	moved map[string]ap2.Transfer
	calls int
}

var errBank = errors.New("the bank is shut\x1b")

func (b *bank) Settle(ctx context.Context, t ap2.Transfer) (string, error) {
	b.mu.Lock()
	b.calls++
	reference := fmt.Sprint("reference ", b.calls)
	b.mu.Unlock()
	if b.before != nil {
		if err := b.before(ctx, t); err != nil {
			return "", err
		}
	}
	b.mu.Lock()
	b.moved[t.Key] = t
	b.mu.Unlock()
	if b.after != nil {
		return reference, b.after(ctx, t)
	}
	return reference, nil
}

// resign replaces text in a credential, and signs it again.
func resign(t *testing.T, signer card.Signer, token string, oldAndNew ...string) string {
	t.Helper()
	_, payload, err := jose.Split(token)
	require.NoError(t, err)
	for i := 0; i < len(oldAndNew); i += 2 {
		require.Contains(t, string(payload), oldAndNew[i])
	}
	token, err = jose.SignCompact(t.Context(), signer, jose.TypCredential, []byte(strings.NewReplacer(oldAndNew...).Replace(string(payload))))
	require.NoError(t, err)
	return token
}

func claims(t *testing.T, token string) (document object) {
	_, payload, err := jose.Split(token)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(payload, &document))
	return document
}

func refused(t *testing.T, err error, why string) {
	t.Helper()
	require.ErrorIs(t, err, trust.ErrInvalid)
	require.ErrorContains(t, err, why)
}
