package grant_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/grant"
)

func TestTheHousekeepersKeyCannotMintWidenOrExtendAGrant(t *testing.T) {
	w := newWorld(t, willing)
	old := must(w.Rules(ctx)).Signed
	standing := w.offer().joins()
	w.setRules(asking)
	asked, narrow := w.offer().asks(), w.offer().asks()
	narrow.allowWith(narrow.sign(grant.Allowance{Fields: narrow.Fields[:1], Life: time.Hour}))

	calls := w.pod.calls(func() {
		minted := must(asked.request().Sign(ctx, w.house, w.house.Card(), grant.Allowance{}, w.now()))
		_, _, err := w.Allow(ctx, asked.uid(), minted)
		requireError(t, err, grant.ErrRefused, "not signed by the owner's key")
		w.excludes(w.uni, grant.Computation{Grant: minted, Study: asked.study}, "no such grant")

		widened := narrow.computation()
		widened.Grant = resign(w.house, widened.Grant, func(_, s object) { s["fields"] = narrow.Fields })
		w.excludes(w.uni, widened, "not the grant that is on file")

		require.ErrorIs(t, w.SetRules(ctx, old), grant.ErrRefused)
		require.ErrorIs(t, w.SetRules(ctx, w.signRules(w.house, 9, willing)), grant.ErrRefused)
		p, _ := w.endorsed(w.house, w.house)
		w.refusesPairing(p, "not endorsed")
		standing.excluded("rules no longer join")

		w.wait(time.Hour)
		extended := narrow.computation()
		extended.Grant = resign(w.house, extended.Grant, func(doc, _ object) { doc["validUntil"] = w.now().Add(day) })
		w.excludes(w.uni, extended, "has expired")
		_, _, err = w.Allow(ctx, narrow.uid(), extended.Grant)
		require.ErrorIs(t, err, grant.ErrRefused)
	})
	require.NotContains(t, strings.Join(calls, "\n"), "records/")
}

// On Solid a housekeeper may append to the journal, so an entry alone is no consent.
func TestAnEntryThatNoSignatureOfTheOwnersBearsOutReadsNothing(t *testing.T) {
	grantEntry := func(v *visit, by string, change func(*drafted)) {
		w, e := v.w, v.w.entry(len(v.w.list("journal/")))
		v.decision.Agreement = v.redraft(change)
		e["kind"], e["grant"] = "grant", object{"token": v.decision.Grant, "agreement": v.decision.Agreement, "authorizedBy": by}
		w.append(e)
	}
	// drafts gives an ask the grant and agreement that an Allow by signer would.
	drafts := func(v *visit, signer card.Signer, a grant.Allowance) *visit {
		w := v.w
		entry, files := journalPath(len(w.list("journal/"))+1), "agreements/"
		v.allowWith(v.sign(a))
		for _, path := range append(w.list(files), entry) {
			w.remove(path)
		}
		w.restart()
		v.decision.Grant = resign(signer, v.decision.Grant, asReference)
		return v
	}
	same := func(*drafted) {}
	for why, forge := range map[string]func(v *visit){
		"rules no longer join":            func(v *visit) { grantEntry(drafts(v, v.w.house, grant.Allowance{}), "standing rule 1", same) },
		"not signed by a key that counts": func(v *visit) { grantEntry(drafts(v, v.w.house, grant.Allowance{}), "owner, live", same) },
		"differ in their end": func(v *visit) {
			grantEntry(drafts(v, v.w.owner, grant.Allowance{Life: time.Hour}), "owner, live", func(a *drafted) { a.until = start.Add(day) })
		},
		"not granted": func(v *visit) {
			grantEntry(drafts(v, v.w.owner, grant.Allowance{Fields: v.Fields[:1]}), "owner, live", func(a *drafted) { a.Fields = v.Fields })
		},
		"revoked": func(v *visit) {
			e := v.allow().w.entry(len(v.w.list("journal/")))
			v.revoke().w.append(e)
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := newWorld(t, asking)
			v := w.offer().asks()
			forge(v)
			require.NotContains(t, strings.Join(w.pod.calls(func() { v.excluded(why) }), "\n"), "records/")
		})
	}
}

func TestAnEntryCannotBringBackOldRulesOrAnotherOwner(t *testing.T) {
	w := newWorld(t, willing)
	old := must(w.Rules(ctx)).Signed
	w.setRules(declining)
	w.append(object{"kind": "rules", "rules": old})
	w.offer().declined("no rule matches")

	key := card.GenerateKey()
	byHouse, _ := w.endorsed(key, w.house)
	elsewhere := byHouse
	require.NoError(t, elsewhere.Endorse(ctx, w.owner, "https://pods.example/other#me", w.now()))
	otherType, _ := w.endorsed(key, w.owner)
	otherType.Endorsement = resign(w.owner, otherType.Endorsement, func(doc, _ object) { doc["type"] = []string{"VerifiableCredential"} })
	for _, p := range []grant.Pairing{byHouse, elsewhere, otherType} {
		w.refusesPairing(p, "not endorsed")
		w.append(object{"kind": "owner", "endorsement": p.Endorsement, "rules": w.signRules(key, 1, willing)})
		require.Equal(t, public(w.owner), must(w.Owner(ctx)))
		w.offer().asks()
	}
}

func (w *world) entry(n int) object {
	return treeOf(json.RawMessage(w.get(journalPath(n))))["body"].(object)
}

// append writes the journal's next entry behind the Gate's back.
func (w *world) append(e object) {
	n := len(w.list("journal/")) + 1
	e["n"], e["at"] = n, w.now()
	w.put(journalPath(n), sealed(e))
}

func TestAnEntryCannotUndoANoOrReopenAnOldAgreement(t *testing.T) {
	w := newWorld(t, asking)
	v := w.offer().asks().allow() // entries 4 and 5
	granted := w.entry(5)
	w.remove(journalPath(5))
	w.restart()
	v.deny().w.append(granted)
	v.excluded("revoked")

	w = newWorld(t, willing)
	v = w.offer().joins()
	v.answered()
	w.wait(30 * day)
	w.pad(32)
	w.append(w.entry(4))
	for _, kind := range []string{"countersign", "denial", "revocation"} {
		w.append(object{"kind": kind, "id": "unknown", "countersignature": "a..b", "revoked": []string{"unknown"}})
	}
	must(w.FileReceipt(ctx, v.receipt(unchanged)))
	require.Zero(t, w.account().Owed)
}
