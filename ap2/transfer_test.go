package ap2_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/ap2"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/trust"
)

func shut(context.Context, ap2.Transfer) error { return errBank }

func hang(ctx context.Context, _ ap2.Transfer) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestARailThatFailsOrTimesOutLosesNoPaymentAndDoublesNone(t *testing.T) {
	for name, spoil := range map[string]func(*bank){
		"fails":                func(b *bank) { b.before = shut },
		"pays, then fails":     func(b *bank) { b.after = shut },
		"times out":            func(b *bank) { b.before = hang },
		"pays, then times out": func(b *bank) { b.after = hang },
		"pays, then says 'no'": func(b *bank) { b.after = func(context.Context, ap2.Transfer) error { return trust.ErrInvalid } },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				m := w.mandate(2000)
				spoil(w.bank)
				_, err := w.pay(m, dollars(20)...)
				require.ErrorAs(t, err, new(*envelope.Busy))
				_, err = w.settle(m, to(99, 100))
				require.Equal(t, &ap2.OverBudget{}, err, "the sum stays debited")

				w.bank.before, w.bank.after = nil, nil
				links, err := w.pay(m, dollars(20)...)
				require.NoError(t, err)
				require.Len(t, links, 20)
				w.paid(dollars(20)...)
				require.EqualValues(t, 2000, w.told.Load())
			})
		})
	}
}

func TestNoTransferStartsAfterTheTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorld(t), time.Now()
		w.bank.before = hang
		_, err := w.settle(w.mandate(4000), dollars(40)...)
		require.ErrorContains(t, err, "the rail: context deadline exceeded")
		require.Equal(t, 20*time.Second, time.Since(start))
		require.Equal(t, 16, w.bank.calls)
	})
}

func TestOneStuckTransferHoldsUpNoOther(t *testing.T) {
	var log strings.Builder
	w := newWorld(t, func(c *ap2.Config) { c.Logger = slog.New(slog.NewJSONHandler(&log, nil)) })
	m, stuck := w.mandate(300), to(1, 100)
	w.bank.before = func(_ context.Context, transfer ap2.Transfer) error {
		if transfer.Payment == stuck {
			return errBank
		}
		return nil
	}
	links, err := w.pay(m, dollars(3)...)
	require.NoError(t, err)
	require.Len(t, links, 2)
	require.NotContains(t, links, stuck)
	require.Contains(t, log.String(), `the bank is shut\\x1b`)

	w.bank.before = nil
	links, err = w.pay(m, stuck)
	require.NoError(t, err)
	require.Contains(t, links, stuck)
	w.paid(dollars(3)...)
}

func TestWhenTheRailAnswersTwiceItsFirstAnswerStands(t *testing.T) {
	for _, sameWords := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w, release := newWorld(t), make(chan struct{})
			w.bank.after = func(context.Context, ap2.Transfer) error {
				<-release
				return nil
			}
			if sameWords {
				w.start(func(c *ap2.Config) { c.Rail = worded{w.bank, "ok"} })
			}
			m := w.mandate(100)
			var both sync.WaitGroup
			var settlements [2]*ap2.Settlement
			for i := range settlements {
				both.Go(func() { settlements[i] = w.mustSettle(m, to(1, 100)) })
			}
			synctest.Wait()
			close(release)
			both.Wait()
			require.Equal(t, 2, w.bank.calls)
			require.Equal(t, settlements[0].Receipts, settlements[1].Receipts)
			require.EqualValues(t, 100, w.told.Load())
			w.paid(to(1, 100))
		})
	}
}

// worded is a rail with one reference for everything.
type worded struct {
	ap2.Rail
	reference string
}

func (r worded) Settle(ctx context.Context, t ap2.Transfer) (string, error) {
	_, err := r.Rail.Settle(ctx, t)
	return r.reference, err
}

func TestAnyReferenceSettlesAndStaysText(t *testing.T) {
	for reference, want := range map[string]string{"": `^[0-9a-f]{32}$`, "a\xff\n": `^a�\\n$`, strings.Repeat("r", 2560): `^r{255}…$`} {
		w := newWorld(t)
		w.start(func(c *ap2.Config) { c.Rail = worded{w.bank, reference} })
		p := to(1, 100)
		r, err := ap2.OpenReceipt(t.Context(), w.verifier, trusted, w.mustSettle(w.mandate(100), p).Receipts[0], p.Payee)
		require.NoError(t, err)
		require.Regexp(t, want, r.Settlement)
	}
}

func TestATransferIsRecordedThoughItsPayerHasLeft(t *testing.T) {
	w := newWorld(t)
	m := w.mandate(100)
	ctx, leave := context.WithCancel(t.Context())
	w.bank.after = func(context.Context, ap2.Transfer) error {
		leave()
		return nil
	}
	_, _ = w.agent.Settle(ctx, m, w.sign(m, to(1, 100)))
	w.paid(to(1, 100))
}

func TestRunFinishesWhatAPayerLeftUnsettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		w := newWorld(t)
		opens := time.Now().Add(30 * time.Second)
		w.bank.before = func(context.Context, ap2.Transfer) error {
			if time.Now().Before(opens) {
				return errBank
			}
			return nil
		}
		_, err := w.settle(w.mandate(500), dollars(5)...)
		require.ErrorContains(t, err, "the bank is shut")

		w.start(func(c *ap2.Config) { c.Logger, c.MaxBatch = slog.New(slog.NewTextHandler(&log, nil)), 2 })
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute+time.Second)
		defer cancel()
		require.NoError(t, w.agent.Run(ctx))
		w.paid(dollars(5)...)
		require.Equal(t, 3*5, w.bank.calls, "the payer's try, Run's first, and the one that worked")
		require.Equal(t, 1, strings.Count(log.String(), "payments are still unsettled"))
	})
}

func TestResumeReportsADamagedLedger(t *testing.T) {
	for _, c := range []struct {
		prefix string
		value  []byte
	}{{"debit/", nil}, {"debit/", []byte("{")}, {"pending/", []byte("{")}} {
		w := newWorld(t)
		w.bank.before = shut
		_, err := w.settle(w.mandate(100), to(1, 100))
		require.Error(t, err)
		w.bank.before = nil
		damage(t, w.db, "ledger/uni.example", c.prefix, c.value)
		require.ErrorIs(t, w.agent.Resume(t.Context()), store.ErrDamaged)
	}
}
