package gcd_test

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/keri"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

// A countingDB knows which keys a verifier has stored.
type countingDB struct {
	store.DB
	keys []string
}

func (db *countingDB) Update(ctx context.Context, partition string, fn func(store.Tx) error) error {
	if err := db.DB.Update(ctx, partition, fn); err != nil {
		return err
	}
	return db.View(ctx, partition, func(r store.Reader) error {
		db.keys = nil
		for item, err := range r.Scan("log/", "") {
			if err != nil {
				return err
			}
			db.keys = append(db.keys, item.Key)
		}
		return nil
	})
}

func (db *countingDB) remembers(t *testing.T, parties ...*party) {
	t.Helper()
	var want []string
	for _, p := range parties {
		want = append(want, "log/"+string(p.AID()))
	}
	require.ElementsMatch(t, want, db.keys)
}

func verifier(root *party) (*gcd.Verifier, *countingDB) {
	db := &countingDB{DB: memory.New()}
	return &gcd.Verifier{Trust: trusting(root), Memory: &keri.Memory{DB: db}}, db
}

func refresh(t *testing.T, v *gcd.Verifier, p *party) {
	t.Helper()
	require.NoError(t, v.Memory.Refresh(t.Context(), p.AID(), read(t, p.ExportLog()), now))
}

// bothRefuse checks that Verify and Reverify each refuse a stream.
func bothRefuse(t *testing.T, v *gcd.Verifier, stream []byte, reason error) {
	t.Helper()
	_, err := v.Reverify(t.Context(), stream)
	require.ErrorIs(t, err, reason)
	_, err = v.Verify(t.Context(), stream)
	require.ErrorIs(t, err, reason)
}

func TestAStoredStreamSurvivesRotationButNotRevocation(t *testing.T) {
	org := newParty(t)
	v, _ := verifier(org)
	g := org.delegate(t, gcd.Terms{})
	_, err := v.Verify(t.Context(), g.stream)
	require.NoError(t, err)

	org.rotate(t)
	org.delegate(t, gcd.Terms{})
	refresh(t, v, org)
	_, err = v.Verify(t.Context(), g.stream)
	require.ErrorIs(t, err, keri.ErrStale)
	_, err = v.Verify(t.Context(), slices.Concat(g.stream, org.ExportLog()))
	require.NoError(t, err, "a holder brings a stream up to date by appending the published log")
	d, err := v.Reverify(t.Context(), g.stream)
	require.NoError(t, err)
	require.Equal(t, 4, d.Chain()[0].AsOf())
	require.NoError(t, d.Evaluate(v.Trust, signed(request{})).Err())

	require.NoError(t, org.Revoke(t.Context(), g.id, now))
	refresh(t, v, org)
	bothRefuse(t, v, g.stream, keri.ErrRevoked)
}

func TestARevocationSeenInARefusedStreamIsRemembered(t *testing.T) {
	org := newParty(t)
	v, _ := verifier(org)
	g := org.delegate(t, gcd.Terms{})
	require.NoError(t, org.Revoke(t.Context(), g.id, now))
	_, err := v.Verify(t.Context(), org.presented(t, g.id, nil).stream)
	require.ErrorIs(t, err, keri.ErrRevoked)
	bothRefuse(t, v, g.stream, keri.ErrRevoked)
}

func TestStrangersAndForgeriesWriteNothing(t *testing.T) {
	org, stranger := newParty(t), newParty(t)
	v, db := verifier(org)
	g := org.delegate(t, gcd.Terms{Constraints: gcd.Constraints{MonetaryLimit: "25 CHF"}})
	bothRefuse(t, v, slices.Concat(stranger.delegate(t, gcd.Terms{}).stream, org.ExportLog()), gcd.ErrUntrusted)
	bothRefuse(t, v, bytes.Replace(g.stream, []byte("25 CHF"), []byte("95 CHF"), 1), keri.ErrInvalid)
	bothRefuse(t, v, bytes.Repeat(g.stream, 1000), keri.ErrLimit)
	db.remembers(t)

	_, err := v.Verify(t.Context(), slices.Concat(stranger.ExportLog(), g.stream))
	require.NoError(t, err)
	db.remembers(t, org)
}

func TestAChainIsRememberedDownToItsFirstRevocation(t *testing.T) {
	above, org, manager, deputy, late := newParty(t), newParty(t), newParty(t), newParty(t), newParty(t)
	v, db := verifier(org)
	parent := org.delegate(t, authorising(manager, gcd.Constraints{}), above.delegate(t, authorising(org, gcd.Constraints{})))
	through := func(p *party) []byte {
		return p.delegate(t, gcd.Terms{}, manager.delegate(t, authorising(p, gcd.Constraints{}), parent)).stream
	}
	_, err := v.Reverify(t.Context(), through(deputy))
	require.NoError(t, err)
	db.remembers(t, above, org, manager, deputy)

	require.NoError(t, org.Revoke(t.Context(), parent.id, now))
	refresh(t, v, org)
	stream := through(late)
	bothRefuse(t, v, stream, keri.ErrRevoked)
	bothRefuse(t, v, slices.Concat(stream, org.ExportLog()), keri.ErrRevoked)
	db.remembers(t, above, org, manager, deputy)
}

func TestARotatingDelegatesOldKeyIsShutOut(t *testing.T) {
	org, delegate := newParty(t), newParty(t)
	v, _ := verifier(org)
	g := org.delegate(t, gcd.Terms{Delegate: delegate.AID()})
	oldKey, old := delegate.key.Public(), slices.Concat(g.stream, delegate.ExportLog())
	require.False(t, g.verify(t).HeldBy(oldKey), "its log is not in the stream")
	require.True(t, grant{stream: old}.verify(t).HeldBy(oldKey))

	delegate.rotate(t)
	_, err := v.Verify(t.Context(), slices.Concat(g.stream, delegate.ExportLog()))
	require.NoError(t, err)
	_, err = v.Verify(t.Context(), old)
	require.ErrorIs(t, err, keri.ErrStale)
	d, err := v.Reverify(t.Context(), old)
	require.NoError(t, err)
	require.False(t, d.HeldBy(oldKey))
	require.True(t, d.HeldBy(delegate.key.Public()))
}

func TestAForkAndAnOutageAreToldApart(t *testing.T) {
	org := newParty(t)
	v, _ := verifier(org)
	copied, err := keri.Restore(org.Export(), keri.Limits{}, org.AID(), org.key)
	require.NoError(t, err)
	g := org.delegate(t, gcd.Terms{})
	refresh(t, v, org)
	bothRefuse(t, v, (&party{Controller: copied}).delegate(t, gcd.Terms{}).stream, keri.ErrDuplicity)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = v.Verify(cancelled, g.stream)
	require.ErrorIs(t, err, keri.ErrUnavailable)

	v.Memory = nil
	_, err = v.Verify(t.Context(), g.stream)
	require.ErrorContains(t, err, "needs a Memory")
}

func TestThePackageLinksNoDatabaseOrOtherHeavyCode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "lake/gcd/keri")
	require.NotRegexp(t, `bbolt|pgx|database/sql|yaml|json-gold|a2a-go|lake/store/(memory|solid)`, string(out))
}
