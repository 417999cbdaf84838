package keri_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/gcd/keri"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
)

// A spyDB counts writes, and can fail or tamper with them.
type spyDB struct {
	store.DB
	puts             int
	viewErr, lastErr error // lastErr fails a transaction after its writes
	tamper           func(key string, value []byte) []byte
}

type spyTx struct {
	store.Tx
	db *spyDB
}

func (db *spyDB) View(ctx context.Context, partition string, fn func(store.Reader) error) error {
	if db.viewErr != nil {
		return db.viewErr
	}
	return db.DB.View(ctx, partition, fn)
}

func (db *spyDB) Update(ctx context.Context, partition string, fn func(store.Tx) error) error {
	return db.DB.Update(ctx, partition, func(tx store.Tx) error { return errors.Join(fn(spyTx{tx, db}), db.lastErr) })
}

func (tx spyTx) Put(key string, value []byte, ttl time.Duration) error {
	if tx.db.puts++; tx.db.tamper != nil {
		value = tx.db.tamper(key, value)
	}
	return tx.Tx.Put(key, value, ttl)
}

func newMemory() (*keri.Memory, *spyDB) {
	db := &spyDB{DB: memory.New()}
	return &keri.Memory{DB: db}, db
}

func TestAPresentedLogIsHeldAgainstTheRememberedOne(t *testing.T) {
	first := icp(1)
	one, rival := first.ixn(), first.ixn(first)
	start := first.by(1)
	short, long, recovered := start+one.by(1), start+one.by(1)+one.ixn().by(1), start+first.rot(2).by(2)
	for _, c := range []struct {
		name, remembered, presented string
		reason                      error
		writes                      int
	}{
		{"the same", short, short, nil, 0},
		{"the same, otherwise signed", short, start + one.with(one.signature(1, 0, -1)), nil, 0},
		{"longer", short, long, nil, 1},
		{"shorter", long, short, keri.ErrStale, 0},
		{"a fork", short, start + rival.by(1), keri.ErrDuplicity, 0},
		{"a longer fork", short, start + rival.by(1) + rival.rot(2).by(2), keri.ErrDuplicity, 0},
		{"a recovery, though shorter", long, recovered, nil, 1},
		{"a thief's branch, though longer", recovered, long, keri.ErrStale, 0},
		{"a recovery past a rotation", short + one.rot(2).by(2), recovered, keri.ErrDuplicity, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, db := newMemory()
			require.NoError(t, m.Admit(t.Context(), verified(t, c.remembered), first.aid()))
			require.ErrorIs(t, m.Admit(t.Context(), verified(t, c.presented), first.aid()), c.reason)
			require.Equal(t, 1+c.writes, db.puts)

			_, err := m.CatchUp(t.Context(), verified(t, c.presented))
			require.Equal(t, errors.Is(c.reason, keri.ErrDuplicity), err != nil, "only a fork stops a stream from catching up: %v", err)
		})
	}
}

func TestAnOldStreamOutlivesRotationButNotRevocation(t *testing.T) {
	ctx := t.Context()
	m, _ := newMemory()
	c, id := issuer(t, 1)
	old := verified(t, present(t, c, id))
	require.NoError(t, c.Rotate(ctx, keri.Single(key(2).signer(), key(3).public())))
	require.NoError(t, c.Revoke(ctx, issue(t, c), now))
	require.NoError(t, m.Refresh(ctx, c.AID(), verified(t, c.ExportLog()), now))

	err := m.Admit(ctx, old)
	require.ErrorIs(t, err, keri.ErrStale)
	require.NotErrorIs(t, err, keri.ErrRevoked)
	current, err := m.CatchUp(ctx, old)
	require.NoError(t, err)
	require.Equal(t, "unrevoked as of event 5", current.Credentials()[0].Status())
	require.False(t, current.Controls(c.AID(), key(1).public()))

	require.NoError(t, c.Revoke(ctx, id, now))
	require.NoError(t, m.Refresh(ctx, c.AID(), verified(t, c.ExportLog()), now))
	require.ErrorIs(t, m.Admit(ctx, old), keri.ErrRevoked)
	current, err = m.CatchUp(ctx, old)
	require.NoError(t, err)
	require.True(t, current.Credentials()[0].Revoked())
	require.Equal(t, "unrevoked as of event 2", old.Credentials()[0].Status(), "a Stream never changes")
}

func TestAThiefsCredentialDiesWithTheRecovery(t *testing.T) {
	ctx := t.Context()
	m, _ := newMemory()
	c, _ := issuer(t, 1)
	thief, err := keri.Restore(c.Export(), file, c.AID(), key(1).signer())
	require.NoError(t, err)
	stolen := verified(t, present(t, thief, issue(t, thief)))
	require.NoError(t, m.Admit(ctx, stolen, c.AID()))

	require.NoError(t, c.Rotate(ctx, keri.Single(key(2).signer(), key(3).public())))
	require.NoError(t, m.Refresh(ctx, c.AID(), verified(t, c.ExportLog()), now))
	require.ErrorIs(t, m.Admit(ctx, stolen), keri.ErrStale)
	_, err = m.CatchUp(ctx, stolen)
	require.ErrorIs(t, err, keri.ErrInvalid)
	require.ErrorContains(t, err, "does not seal it")
}

func TestOnlyNamedLogsAndTheirDelegatorsAreRemembered(t *testing.T) {
	m, db := newMemory()
	boss := icp(1)
	child := dip(5, boss)
	s := verified(t, boss.by(1)+boss.ixn(child).by(1)+child.by(5)+icp(9).by(9))
	require.NoError(t, m.Admit(t.Context(), s))
	require.Zero(t, db.puts)
	require.NoError(t, m.Admit(t.Context(), s, child.aid(), icp(20).aid()))
	require.Equal(t, 2, db.puts)
	require.ErrorIs(t, m.Admit(t.Context(), verified(t, boss.by(1))), keri.ErrStale)

	other := keri.Memory{DB: db, Name: "another verifier"}
	require.NoError(t, other.Admit(t.Context(), verified(t, boss.by(1))))

	require.ErrorIs(t, m.Admit(t.Context(), verified(t, icp(9).by(9)+boss.by(1)), icp(9).aid()), keri.ErrStale)
	require.Equal(t, 2, db.puts, "a refused stream writes none of its logs")
}

func TestOnlyASourceThatIsUpToDateCountsAsARefresh(t *testing.T) {
	ctx := t.Context()
	m, _ := newMemory()
	first := icp(1)
	short, long := verified(t, first.by(1)), verified(t, first.by(1)+first.ixn().by(1))
	refreshed := func() time.Time {
		at, err := m.Refreshed(ctx, first.aid())
		require.NoError(t, err)
		return at
	}
	require.NoError(t, m.Admit(ctx, short, first.aid()))
	require.Zero(t, refreshed(), "a presentation is no refresh")
	for _, at := range []time.Time{now, now.Add(time.Minute)} {
		require.NoError(t, m.Refresh(ctx, first.aid(), long, at))
		require.Equal(t, at, refreshed())
	}
	later := now.Add(time.Hour)
	require.ErrorIs(t, m.Refresh(ctx, first.aid(), short, later), keri.ErrStale)
	require.ErrorIs(t, m.Refresh(ctx, first.aid(), verified(t, first.by(1)+first.ixn(first).by(1)), later), keri.ErrDuplicity)
	require.ErrorContains(t, m.Refresh(ctx, first.aid(), verified(t, icp(5).by(5)), later), "the source lacks")
	require.Equal(t, now.Add(time.Minute), refreshed())
}

func TestAnOutageIsNotARefusal(t *testing.T) {
	ctx, first, down := t.Context(), icp(1), errors.New("disk on fire")
	s := verified(t, first.by(1))
	outage := func(err, cause error) {
		t.Helper()
		require.ErrorIs(t, err, keri.ErrUnavailable)
		require.ErrorIs(t, err, cause)
		require.NotErrorIs(t, err, keri.ErrInvalid)
	}
	m, db := newMemory()
	db.viewErr = down
	outage(m.Admit(ctx, s), down)
	_, err := m.Refreshed(ctx, first.aid())
	outage(err, down)

	db.viewErr, db.lastErr = nil, down
	outage(m.Refresh(ctx, first.aid(), verified(t, first.by(1)+first.ixn().by(1)), now), down)
	db.lastErr = nil
	require.NoError(t, m.Admit(ctx, s), "the failed write left nothing")

	for _, damage := range []string{"", "junk", icp(5).by(5)} {
		m, db = newMemory()
		db.tamper = func(string, []byte) []byte { return []byte(damage) }
		require.NoError(t, m.Refresh(ctx, first.aid(), s, now))
		outage(m.Admit(ctx, s), store.ErrDamaged)
		_, err = m.Refreshed(ctx, first.aid())
		outage(err, store.ErrDamaged)
	}
	require.ErrorContains(t, new(keri.Memory).Admit(ctx, s), "needs a DB")
}

func TestOfRacingForksExactlyOneIsAdmitted(t *testing.T) {
	db, first := memory.New(), icp(1)
	results := make([]error, 16)
	var wg sync.WaitGroup
	for i := range results {
		s := verified(t, first.by(1)+first.ixn(icp(key(i))).by(1))
		wg.Go(func() {
			replica := keri.Memory{DB: db}
			results[i] = replica.Admit(t.Context(), s, first.aid())
		})
	}
	wg.Wait()
	admitted := 0
	for _, err := range results {
		if err == nil {
			admitted++
		} else {
			require.ErrorIs(t, err, keri.ErrDuplicity)
		}
	}
	require.Equal(t, 1, admitted)
}
