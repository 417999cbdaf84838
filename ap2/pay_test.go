package ap2_test

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/ap2"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/store/memory"
	"github.com/lake-go/lake/trust"
)

func TestOverBudgetGivesTheAmountLeftUntilAHumanSignsMore(t *testing.T) {
	w := newWorld(t)
	m, all := w.mandate(250), dollars(4)
	_, err := w.pay(m, all[0])
	require.NoError(t, err)
	_, err = w.pay(m, all...)
	require.Equal(t, &ap2.OverBudget{Remaining: 150}, err)
	require.ErrorContains(t, err, "has 1.50 USD left")
	w.paid(all[0])

	links, err := w.pay(w.mandate(300), all...)
	require.NoError(t, err)
	require.Len(t, links, 4)
	w.paid(all...)
	first, err := ap2.OpenReceipt(t.Context(), w.verifier, trusted, links[all[0]].Receipt, all[0].Payee)
	require.NoError(t, err)
	require.Equal(t, m.Digest(), first.Intent)
}

func TestALostReplyCostsNoSecondPayment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, requests := newWorld(t), 0
		w.handler = http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			if requests++; requests == 1 {
				reply.WriteHeader(http.StatusBadGateway)
				reply = httptest.NewRecorder()
			}
			w.agent.ServeHTTP(reply, r)
		})
		links, err := w.pay(w.mandate(300), dollars(3)...)
		require.NoError(t, err)
		require.Len(t, links, 3)
		require.Equal(t, 2, requests)
		require.Equal(t, 3, w.bank.calls)
		w.paid(dollars(3)...)
	})
}

func TestReceiptsThatDoNotFitInAReplyComeWithTheNext(t *testing.T) {
	w := newWorld(t)
	w.start(func(c *ap2.Config) { c.Rail = worded{w.bank, strings.Repeat("r", 100)} })
	m, owed := w.mandate(50_000), dollars(500)
	links, err := w.pay(m, owed...)
	require.NoError(t, err)
	require.Less(t, len(links), 500)
	owed = slices.DeleteFunc(owed, func(p ap2.Payment) bool { return links[p].Payment != "" })
	links, err = w.pay(m, owed...)
	require.NoError(t, err)
	require.Len(t, links, len(owed))
	require.Equal(t, 500, w.bank.calls)
}

func TestSettleSpeaksAsTheReferenceDoes(t *testing.T) {
	w := newWorld(t)
	intent, p := w.intent(w.human, w.visitor, 1000), to(1, 250)
	tokens := w.sign(w.open(intent, w.visitor), p, p)
	call := func(body object) (*envelope.Message, error) {
		return w.client.Call(t.Context(), w.verified(w.payments), envelope.Payload{Kind: "settle", Body: body})
	}
	for why, body := range map[string]object{
		"mandate: .*another study":  {"intent": intent, "payments": tokens, "study": "urn:lake:study:another"},
		"mandate: .*signed its own": {"intent": w.intent(w.visitor, w.visitor, 1000), "payments": tokens},
		"malformed: .*payments":     {"intent": intent, "payments": 1},
	} {
		_, err := call(body)
		require.ErrorAs(t, err, new(*envelope.Refusal))
		require.Regexp(t, why, err.Error())
	}
	w.paid()

	reply, err := call(object{"intent": intent, "payments": tokens})
	require.NoError(t, err)
	var body object
	require.NoError(t, reply.Decode(&body))
	require.Subset(t, body, object{"kind": "settled", "total": 2.5, "remaining": 7.5})
	receipt := body["receipts"].([]any)[0].(object)
	require.ElementsMatch(t, []string{"payee", "credential"}, slices.Collect(maps.Keys(receipt)))
	require.Equal(t, p.Payee, receipt["payee"])
}

func TestAStolenMandateIsOfNoUseToAnotherKey(t *testing.T) {
	w := newWorld(t)
	intent := w.intent(w.human, w.visitor, 1000)
	thief, err := envelope.New(t.Context(), envelope.Config{Identity: identity(t, "uni.example", "agent"), DB: memory.New(), Verifier: w.verifier})
	require.NoError(t, err)
	body := object{"intent": intent, "payments": w.sign(w.open(intent, w.visitor), to(1, 100))}
	_, err = thief.Call(t.Context(), w.verified(w.payments), envelope.Payload{Kind: "settle", Body: body})
	require.ErrorContains(t, err, "does not verify")
	w.paid()
}

func TestPayChecksWhatThePaymentsAgentAnswers(t *testing.T) {
	w := newWorld(t)
	m, p := w.mandate(500), to(1, 500)
	genuine := w.mustSettle(m, p).Receipts[0].Credential
	settled := func(token string) envelope.Payload {
		return envelope.Payload{Kind: "settled", Body: object{"receipts": []any{object{"payee": p.Payee, "credential": token}}}}
	}
	var answer envelope.Payload
	crook, err := envelope.New(t.Context(), envelope.Config{Identity: w.payments, DB: memory.New(), Verifier: w.verifier})
	require.NoError(t, err)
	require.NoError(t, crook.Handle("settle", func(context.Context, *envelope.Message) (envelope.Payload, error) { return answer, nil }))
	w.handler = crook

	for why, bad := range map[string]envelope.Payload{
		"does not verify":      settled(resign(t, w.human, genuine)),
		`"filed", not settled`: {Kind: "filed"},
		"mandate: no":          {Kind: "refused", Body: object{"code": "mandate", "why": "no", "remaining": 1}},
		"wrong type":           {Kind: "settled", Body: object{"receipts": 1}},
		"over-budget: no":      {Kind: "refused", Body: object{"code": "over-budget", "why": "no", "remaining": "lots"}},
	} {
		answer = bad
		_, err := w.pay(m, p)
		require.ErrorContains(t, err, why)
	}
	answer = settled(resign(t, w.payments, genuine, `"value":5`, `"value":0.01`))
	links, err := w.pay(m, p)
	require.NoError(t, err)
	require.Empty(t, links, "one cent does not settle five dollars")
}

func TestCheckChain(t *testing.T) {
	w := newWorld(t)
	m, all := w.mandate(200), dollars(3)
	links, err := w.pay(m, all[:2]...)
	require.NoError(t, err)
	a, b := links[all[0]], links[all[1]]
	receipts, err := m.CheckChain(t.Context(), w.verifier, trusted, []ap2.Link{b, a})
	require.NoError(t, err)
	require.Equal(t, []ap2.Payment{all[1], all[0]}, []ap2.Payment{receipts[0].Payment, receipts[1].Payment})

	// A second ledger knows nothing of the first's spending.
	w.db = memory.New()
	w.start()
	links, err = w.pay(m, all[2])
	require.NoError(t, err)
	receipt := func(oldAndNew ...string) []ap2.Link {
		changed := a
		changed.Receipt.Credential = resign(t, w.payments, a.Receipt.Credential, oldAndNew...)
		return []ap2.Link{changed}
	}
	stranger := identity(t, "stranger.example", "payments")
	untrusted := trust.Attachment{Credential: resign(t, stranger, a.Receipt.Credential, webID(w.payments), webID(stranger)), Card: stranger.Card().Bytes()}
	w.skew.Add(int64(8 * 24 * time.Hour))
	for name, c := range map[string]struct {
		links []ap2.Link
		why   string
	}{
		"paid twice":         {[]ap2.Link{a, a}, "payment 2 pays an agreement again"},
		"past the budget":    {[]ap2.Link{a, b, links[all[2]]}, "payment 3 passes the budget of 2.00"},
		"another's receipt":  {[]ap2.Link{{Payment: a.Payment, Receipt: b.Receipt}}, "it is about"},
		"an untrusted agent": {[]ap2.Link{{Payment: a.Payment, Receipt: untrusted}}, "not on the trust list"},
		"a forged payment":   {[]ap2.Link{{Payment: resign(t, stranger, a.Payment), Receipt: a.Receipt}}, "does not verify"},
		"another amount":     {receipt(`"value":1`, `"value":0.01`), "does not match"},
		"another agreement":  {receipt(all[0].Agreement, all[1].Agreement), "does not match"},
		"another mandate":    {receipt(m.Digest(), "sha256-other"), "does not match"},
		"no mandate":         {receipt(m.Digest(), ""), "no Intent Mandate"},
		"another currency":   {receipt(`"USD"`, `"EUR"`), "currency"},
		"half a cent":        {receipt(`"value":1`, `"value":0.005`), "whole number of cents"},
		"another type":       {receipt(`"LakeReceipt"`, `"PaymentMandate"`), "not a LakeReceipt"},
		"after the expiry":   {receipt(claims(t, a.Receipt.Credential)["validFrom"].(string), w.now().Format(time.RFC3339)), "after the Intent Mandate expired"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := m.CheckChain(t.Context(), w.verifier, trusted, c.links)
			refused(t, err, c.why)
		})
	}
}
