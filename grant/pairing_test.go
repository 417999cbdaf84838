package grant_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/store"
)

const wallet = "wallet/owner.jwk.json"

func ownerless(t *testing.T) *world {
	w := unopened(t)
	w.config.Owner = card.PublicKey{}
	w.restart()
	return w
}

// paired returns a house whose owner paired by token, and their recovery code.
func paired(t *testing.T, rules string) (*world, string) {
	w := ownerless(t)
	p, code := w.pairing(w.owner, must(w.Invite(ctx, time.Hour)))
	require.True(t, must(w.Pair(ctx, p)))
	return w.furnish(rules), code
}

func (w *world) pairing(key card.Signer, token string) (grant.Pairing, string) {
	p, code, err := grant.NewPairing(ctx, key, webID, token, w.now())
	require.NoError(w.t, err)
	return p, code
}

func (w *world) endorsed(key, by card.Signer) (grant.Pairing, string) {
	p, code := w.pairing(key, "")
	require.NoError(w.t, p.Endorse(ctx, by, webID, w.now()))
	return p, code
}

func (w *world) refusesPairing(p grant.Pairing, cause string) {
	w.t.Helper()
	before := w.versions()
	_, err := w.Pair(ctx, p)
	requireError(w.t, err, grant.ErrRefused, cause)
	require.Equal(w.t, before, w.versions())
}

func (w *world) refusesToken(token, cause string) {
	w.t.Helper()
	p, _ := w.pairing(card.GenerateKey(), token)
	w.refusesPairing(p, cause)
}

// likeSolid keeps the house from writing the wallet.
func (w *world) likeSolid() {
	w.pod.on(func(call string) error {
		if call == "Create "+wallet || call == "Replace "+wallet {
			return store.ErrDenied
		}
		return nil
	})
}

func TestTheFirstCallerDoesNotBecomeTheOwner(t *testing.T) {
	w := ownerless(t)
	w.refusesToken("", "wrong or has expired")
	superseded, expired := must(w.Invite(ctx, day)), must(w.Invite(ctx, time.Hour))
	w.refusesToken(superseded, "wrong or has expired")
	w.wait(time.Hour)
	w.refusesToken(expired, "have the house make a new one")
	require.True(t, must(w.Owner(ctx)).IsZero())
	requireError(t, w.SetRules(ctx, w.signRules(w.owner, 1, willing)), grant.ErrRefused, "not signed by the owner's key")

	token := must(w.Invite(ctx, time.Hour))
	w.restart()
	p, code := w.pairing(w.owner, " "+strings.ToLower(token[:9]+"-"+token[9:])+"\n")
	p.Rules = w.signRules(w.owner, 1, declining)
	for range 2 { // the first reply may be lost
		require.True(t, must(w.Pair(ctx, p)))
	}
	require.Equal(t, public(w.owner), must(w.replica().Owner(ctx)))
	require.Equal(t, "declining", must(w.Rules(ctx)).Owner())
	w.refusesToken(token, "token is used up")
	_, err := w.Invite(ctx, time.Hour)
	requireError(t, err, grant.ErrRefused, "has an owner")
	for _, path := range w.list("") {
		require.NotContains(t, string(w.get(path)), token)
		require.NotContains(t, string(w.get(path)), code)
	}
}

func TestPairingNeedsFreshProofOfTheKeyForThisHouseAndToken(t *testing.T) {
	w := ownerless(t)
	token := must(w.Invite(ctx, time.Hour))
	good, _ := w.pairing(w.owner, token)
	swapped, retokened, unreadable := good, good, good
	swapped.Key, retokened.Token = public(card.GenerateKey()), "another"
	subject := fmt.Sprintf(`{"id":%q,"secret":%q,"recovery":7}`, webID, subjectOf(claimsOf(good.Proof))["secret"])
	unreadable.Proof = resign(w.owner, good.Proof, func(doc, _ object) { doc["credentialSubject"] = json.RawMessage(subject) })
	elsewhere, _, _ := grant.NewPairing(ctx, w.owner, "https://pods.example/other#me", token, w.now())
	for _, p := range []grant.Pairing{swapped, retokened, unreadable, elsewhere, {}} {
		w.refusesPairing(p, "no fresh proof")
	}
	for cause, rules := range map[string]string{"not signed": w.signRules(w.house, 1, willing), "1 or more": w.signRules(w.owner, 0, willing), "rules.yaml": w.signRules(w.owner, 1, "[")} {
		p := good
		p.Rules = rules
		w.refusesPairing(p, cause)
	}
	w.wait(5 * time.Minute)
	w.refusesPairing(good, "no fresh proof")
}

func TestOfTwoWhoHoldTheTokenOnlyOneWins(t *testing.T) {
	w := ownerless(t)
	token, other := must(w.Invite(ctx, time.Hour)), w.replica()
	first, _ := w.pairing(w.owner, token)
	second, _ := w.pairing(card.GenerateKey(), token)
	w.pod.before("Create "+wallet, func() { must(other.Pair(ctx, first)) })
	_, err := w.Pair(ctx, second)
	requireError(t, err, grant.ErrRefused, "token is used up")
	require.Equal(t, public(w.owner), must(w.Owner(ctx)))
}

func TestAnUnreadableWalletIsAnErrorAndNotANewHouse(t *testing.T) {
	w, _ := paired(t, willing)
	v := w.offer().joins()
	p, _ := w.pairing(card.GenerateKey(), "")
	everything := func(check func(error)) {
		before := w.versions()
		_, err := grant.Open(ctx, w.config)
		check(err)
		_, err = w.Pair(ctx, p)
		check(err)
		_, err = v.compute()
		check(err)
		require.Equal(t, before, w.versions())
	}
	for _, call := range []string{"wallet/", "Stat wallet/"} {
		w.pod.fail(call)
		everything(func(err error) { requireOutage(t, err) })
	}
	w.pod.off()
	w.remove(wallet)
	w.config.Owner = public(card.GenerateKey())
	everything(func(err error) { requireError(t, err, store.ErrDamaged, wallet+" is missing") })
	for _, damaged := range []string{"{", "null"} {
		w.put(wallet, []byte(damaged))
		everything(func(err error) { requireError(t, err, store.ErrDamaged, "not an Ed25519 public key") })
	}
}

func TestAConfiguredKeyCannotTakeOverAPod(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"in use":        func(w *world) { w.furnish(willing) },
		"only a wallet": func(w *world) { require.NoError(t, grant.WriteWallet(ctx, w.raw, public(w.owner))) },
	} {
		w := unopened(t)
		prepare(w)
		before := w.versions()
		w.config.Owner = public(card.GenerateKey())
		_, err := grant.Open(ctx, w.config)
		requireError(t, err, store.ErrMismatch, "configured owner's key")
		require.Equal(t, before, w.versions(), name)
	}
	w := unopened(t)
	w.pod.before("Create "+wallet, func() { require.NoError(t, grant.WriteWallet(ctx, w.raw, public(card.GenerateKey()))) })
	_, err := grant.Open(ctx, w.config)
	requireError(t, err, store.ErrMismatch, "configured owner's key")
}

func TestReplacingTheKeyEndsAllThatTheOldOneSigned(t *testing.T) {
	endorse := func(w *world, key card.Signer, _ string) {
		p, _ := w.endorsed(key, w.owner)
		must(w.replica().Pair(ctx, p))
	}
	for name, replace := range map[string]func(w *world, key card.Signer, code string){
		"by the recovery code": func(w *world, key card.Signer, code string) {
			p, _ := w.pairing(key, code)
			must(w.replica().Pair(ctx, p))
		},
		"by endorsement":          endorse,
		"by endorsement on Solid": func(w *world, key card.Signer, code string) { w.likeSolid(); endorse(w, key, code) },
		"in the wallet":           func(w *world, key card.Signer, _ string) { must(0, grant.WriteWallet(ctx, w.raw, public(key))) },
	} {
		t.Run(name, func(t *testing.T) {
			w, code := paired(t, willing+budget(2))
			standing, live, old, key := w.offer().joins(), w.costing(3).asks().allow(), w.owner, card.GenerateKey()
			replace(w, key, code)
			for range 2 {
				live.excluded("not signed by a key that counts")
				standing.excluded("rules no longer join")
				require.Equal(t, decide.Decline, live.status())
				require.Len(t, must(w.Grants(ctx)), 1)
				require.Equal(t, public(key), must(w.Owner(ctx)))
				require.Zero(t, must(w.Rules(ctx)).Version)
				w.config.Owner = public(old) // as a configuration file would still say
				w.restart()
			}
			_, _, err := w.Allow(ctx, live.uid(), live.decision.Grant)
			require.ErrorIs(t, err, grant.ErrRefused)
			requireError(t, w.SetRules(ctx, w.signRules(old, 9, willing)), grant.ErrRefused, "not signed by the owner's key")
			back, _ := w.endorsed(old, key)
			w.refusesPairing(back, "cannot come back")
			byOld, _ := w.endorsed(card.GenerateKey(), old)
			w.refusesPairing(byOld, "not endorsed")

			require.NoError(t, w.SetRules(ctx, w.signRules(key, 1, willing)))
			standing.answered()
		})
	}
}

func TestARecoveryCodeWorksOnceAndOutranksAThiefWithTheKey(t *testing.T) {
	w, code := paired(t, willing)
	thief, theirCode := w.endorsed(card.GenerateKey(), w.owner)
	require.False(t, must(w.Pair(ctx, thief)))
	w.refusesToken(theirCode, "already has an owner")

	key := card.GenerateKey()
	p, next := w.pairing(key, code)
	require.True(t, must(w.Pair(ctx, p)))
	require.Equal(t, public(key), must(w.Owner(ctx)))
	w.refusesToken(code, "already has an owner")
	w.refusesPairing(thief, "cannot come back")
	p, _ = w.pairing(card.GenerateKey(), next)
	require.True(t, must(w.Pair(ctx, p)))
}

func TestAnEndorsementCanBringRulesAndAFirstRecoveryCode(t *testing.T) {
	w, key := newWorld(t, willing), card.GenerateKey()
	w.refusesToken("", "already has an owner")
	v := w.offer().joins()
	p, _ := w.endorsed(key, w.owner)
	p.Rules = w.signRules(key, 1, willing)
	require.True(t, must(w.Pair(ctx, p)))
	v.answered()
}

func TestAnEndorsementIsForOneKeyAndOneHouse(t *testing.T) {
	w := newWorld(t, willing)
	p, _ := w.endorsed(card.GenerateKey(), w.owner)
	other, _ := w.endorsed(card.GenerateKey(), w.house)
	w.refusesPairing(other, "not endorsed")
	other.Endorsement = p.Endorsement
	w.refusesPairing(other, "not endorsed")
	require.NoError(t, p.Endorse(ctx, w.owner, "https://pods.example/other#me", w.now()))
	w.refusesPairing(p, "not endorsed")
}

func TestOnSolidTheOwnerWritesTheWallet(t *testing.T) {
	w := ownerless(t)
	w.likeSolid()
	w.refusesToken(must(w.Invite(ctx, time.Hour)), "under the pod's own login")
	require.ErrorContains(t, grant.WriteWallet(ctx, w.raw, card.PublicKey{}), "no key")
	require.NoError(t, grant.WriteWallet(ctx, w.raw, public(w.owner)))
	require.Equal(t, public(w.owner), must(w.Owner(ctx)))
	w.setRules(willing)
}

func TestAReplacedKeyCannotReturnThroughTheWallet(t *testing.T) {
	w := newWorld(t, asking)
	live := w.offer().asks().allow()
	write := func(key card.Signer) error {
		require.NoError(t, grant.WriteWallet(ctx, w.raw, public(key)))
		_, err := live.compute()
		return err
	}
	require.ErrorIs(t, write(card.GenerateKey()), grant.ErrExcluded)
	requireError(t, write(w.owner), store.ErrMismatch, "cannot come back")
	require.ErrorIs(t, write(card.GenerateKey()), grant.ErrExcluded)
}

func TestTwoQuickChangesOfTheWalletLeaveTheLaterKey(t *testing.T) {
	w, last := newWorld(t, asking), public(card.GenerateKey())
	other := w.replica()
	require.NoError(t, grant.WriteWallet(ctx, w.raw, public(card.GenerateKey())))
	w.pod.before("Create journal/", func() {
		require.NoError(t, grant.WriteWallet(ctx, w.raw, last))
		must(other.Owner(ctx))
	})
	require.Equal(t, last, must(w.Owner(ctx)))
}

func TestAPairingWithNoRecoveryCodeSetsNone(t *testing.T) {
	w := ownerless(t)
	p, _ := w.pairing(w.owner, must(w.Invite(ctx, time.Hour)))
	p.Proof = resign(w.owner, p.Proof, func(_, s object) { delete(s, "recovery") })
	require.False(t, must(w.Pair(ctx, p)))
	w.refusesToken("", "already has an owner")
}

func TestWritingTheOldKeyAgainDoesNotUndoItsEndorsement(t *testing.T) {
	w, key := newWorld(t, willing), card.GenerateKey()
	w.likeSolid()
	p, _ := w.endorsed(key, w.owner)
	must(w.Pair(ctx, p))
	require.NoError(t, grant.WriteWallet(ctx, w.raw, public(w.owner)))
	require.Equal(t, public(key), must(w.Owner(ctx)))
}

func TestAWalletThatCannotBeReachedDecidesNothing(t *testing.T) {
	w := unopened(t)
	w.pod.fail("Create " + wallet)
	_, err := grant.Open(ctx, w.config)
	requireOutage(t, err)
	w.pod.off()
	w.furnish(declining).setRules(declining)
	w.pod.fail(wallet)
	_, err = w.offer().try()
	requireOutage(t, err)
	w.pod.fail("Stat " + wallet)
	requireOutage(t, grant.WriteWallet(ctx, w.pod, public(w.owner)))
}
