package grant_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

// receipt returns the payments agent's receipt for v, with a change.
func (v *visit) receipt(change func(doc, subject object)) trust.Attachment {
	subject := object{"id": webID, "amount": object{"currency": "USD", "value": v.Price}, "agreement": v.uid(), "intentMandate": "sha256-intent", "settlement": "simulated"}
	a := must(trust.Draft{Type: "LakeReceipt", Subject: subject, At: v.w.now()}.Attach(ctx, v.w.payments))
	a.Credential = resign(v.w.payments, a.Credential, change)
	return a
}

func TestOnlyATrustedReceiptForTheWholePriceClosesAnAgreement(t *testing.T) {
	w := newWorld(t, willing)
	v, unanswered := w.offer().joins(), w.offer().joins()
	v.answered()
	genuine := w.payments
	w.payments = w.specialist("shady.example").Identity
	untrusted := v.receipt(unchanged)
	w.payments = genuine
	for cause, receipt := range map[string]trust.Attachment{
		"the receipt is for 0.01, and the agreement for 5.00": v.receipt(func(_, s object) { s["amount"].(object)["value"] = 0.01 }),
		"it is about":           v.receipt(func(_, s object) { s["id"] = "https://pods.example/other#me" }),
		"nothing was answered":  unanswered.receipt(unchanged),
		"not on the trust list": untrusted,
		"no LakeReceipt":        {},
	} {
		_, err := w.FileReceipt(ctx, receipt)
		requireError(t, err, envelope.Code("receipt"), cause)
	}
	require.EqualValues(t, 500, w.account().Owed)

	receipt := v.receipt(unchanged)
	name := must(w.FileReceipt(ctx, receipt))
	w.wait(day)
	w.restart()
	require.Equal(t, name, must(w.FileReceipt(ctx, v.receipt(unchanged))))
	require.Equal(t, receipt.Credential, string(w.get("receipts/"+name+".receipt.jwt")))
	a := w.account()
	require.Equal(t, []grant.Earning{{At: start, Agreement: v.uid(), Amount: 500, Settlement: "simulated"}}, a.Earnings)
	require.Equal(t, []odrl.Money{500, 0}, []odrl.Money{a.Earned, a.Owed})
}

func TestWhatIsOwedIsNotForgotten(t *testing.T) {
	w := newWorld(t, willing)
	v := w.offer().joins()
	v.answered()
	v.revoke()
	w.wait(1000 * day)
	w.pad(32)
	w.restart()
	must(w.FileReceipt(ctx, v.receipt(unchanged)))
	require.EqualValues(t, 500, w.account().Earned)
}

func TestAResultIsFiledOnceFromTheVisitorThatWasAnswered(t *testing.T) {
	w := newWorld(t, willing)
	v, from := w.offer().joins(), w.verified(w.uni)
	table := study.NewTable(v.study)
	requireError(t, w.FileResult(ctx, from, v.ID, table), envelope.Malformed, "did not answer")
	require.NoError(t, table.Add(v.answered().Fragment))
	require.ErrorIs(t, w.FileResult(ctx, w.verified(visitor("uni.example")), v.ID, table), envelope.Malformed)
	for _, wrong := range []*study.Table{nil, {}, study.NewTable(w.study(1))} {
		require.ErrorIs(t, w.FileResult(ctx, from, v.ID, wrong), envelope.Malformed)
	}
	require.NoError(t, w.FileResult(ctx, from, v.ID, table))
	require.NoError(t, w.FileResult(ctx, from, v.ID, study.NewTable(v.study)))
	results := w.account().Results
	require.Len(t, results, 1)
	require.Equal(t, table.Cells(), results[0].Cells())
	require.Len(t, w.list("results/"), 1)
}

func TestTheAccountsPagesHoldEachReleaseOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, willing)
	var want, got []grant.Release
	// The second release is entry 500, the last of the first page, and the third is 501.
	want = append(want, *w.offer().joins().answered().Release)
	second, third := w.offer().joins(), w.offer().joins()
	w.pad(492)
	want = append(want, *second.answered().Release)
	require.Zero(t, w.account().Next)
	want = append(want, *third.answered().Release)

	first := w.account()
	require.Len(t, first.Releases, 2)
	last := must(w.Account(ctx, first.Next))
	require.Zero(t, last.Next)
	got = append(first.Releases, last.Releases...)
	require.Equal(t, want, got)
	require.Equal(t, []any{16.0, 3.0, odrl.Money(1500)}, []any{last.Budget, last.Spent, last.Owed})
	require.Empty(t, must(w.Account(ctx, 1<<62)).Releases)
	require.Equal(t, first, must(w.Account(ctx, -1<<63)))
}
