package solid

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/turtle"
	"github.com/lake-go/lake/store"
)

// modes returns what a folder's access list allows an agent, as "Read Write".
func (f *fake) modes(t *testing.T, folder, webID string) string {
	var document []byte
	f.with(func() { document = f.resources["/stan/"+folder+".acl"].data })
	g, err := turtle.Parse(document, turtle.Options{Base: f.URL + "/stan/" + folder + ".acl"})
	require.NoError(t, err)
	iri := func(s string) turtle.ID { return g.Find(turtle.IRI(s)) }
	var ids []turtle.ID
	for _, entry := range g.Subjects(iri(aclNamespace+"agent"), iri(webID)) {
		ids = append(ids, g.Objects(entry, iri(aclNamespace+"mode"))...)
	}
	for _, matcher := range g.Subjects(iri(acpNamespace+"agent"), iri(webID)) {
		for _, policy := range g.Subjects(iri(acpNamespace+"allOf"), matcher) {
			ids = append(ids, g.Objects(policy, iri(acpNamespace+"allow"))...)
		}
	}
	var modes []string
	for _, id := range ids {
		modes = append(modes, strings.TrimPrefix(g.Term(id).Value, aclNamespace))
	}
	return strings.Join(modes, " ")
}

func TestAdmitGivesTheLeastAccessAndDismissTakesIt(t *testing.T) {
	want := map[string]string{
		"journal/": "Read Append", "audit/": "Read Append", "agreements/": "Read Append", "receipts/": "Read Append",
		"results/": "Read Append", "records/": "Read Write", "checkpoints/": "Read Write", "wallet/": "Read", "health/": "Read",
	}
	for name, acp := range map[string]bool{"WAC": false, "ACP": true} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.with(func() { f.acp = acp })
			p, owner := f.pod(t), "Read Write Control"
			if acp {
				owner = "" // inherited
			}
			require.NoError(t, p.Dismiss(t.Context(), keeperID))
			f.with(func() { require.Empty(t, f.resources) })

			for _, webID := range []string{keeperID, keeperID + "2", keeperID} {
				require.NoError(t, p.Admit(t.Context(), webID))
			}
			for folder, modes := range want {
				require.Equal(t, modes, f.modes(t, folder, keeperID), folder)
			}
			require.NoError(t, p.Dismiss(t.Context(), keeperID))
			for folder, modes := range want {
				require.Empty(t, f.modes(t, folder, keeperID), folder)
				require.Equal(t, modes, f.modes(t, folder, keeperID+"2"), folder)
				require.Equal(t, owner, f.modes(t, folder, ownerID), folder)
			}
		})
	}
}

func TestAdmitNarrowsAnOlderEntryAndKeepsOtherAgents(t *testing.T) {
	const doctor = "https://id.example/doctor#me"
	f := newFake(t)
	f.with(func() {
		f.resources["/stan/wallet/.acl"] = resource{tag: `"1"`, data: []byte(
			prefixes + `[] acl:agent <` + keeperID + `>, <` + doctor + `> ; acl:mode acl:Write ; <#note> "a \"b\""@en .`)}
	})
	require.NoError(t, f.pod(t).Admit(t.Context(), keeperID))
	require.Equal(t, "Read", f.modes(t, "wallet/", keeperID))
	require.Equal(t, "Write", f.modes(t, "wallet/", doctor))
}

func TestDismissGoesOnPastAFailure(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	require.NoError(t, p.Admit(t.Context(), keeperID))
	f.answer("/stan/journal/.acl", http.StatusInternalServerError, "")
	requireOutage(t, p.Dismiss(t.Context(), keeperID), "journal/")
	require.Empty(t, f.modes(t, "health/", keeperID))
}

func TestAdmitRefusals(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	for webID, cause := range map[string]string{
		ownerID:                             "a WebID of its own",
		"keeper":                            "must be an https URL",
		keeperID + "> ; acl:mode <#Control": "not an IRI",
	} {
		require.ErrorContains(t, p.Admit(t.Context(), webID), cause)
		require.ErrorContains(t, p.Dismiss(t.Context(), webID), cause)
	}
	f.with(func() { require.Empty(t, f.requests) })

	f.answer("/stan/journal/", 200, "")
	require.ErrorContains(t, p.Admit(t.Context(), keeperID), "does not name one access list")
	f.answer("/stan/journal/.acl", 200, "<html>")
	require.ErrorContains(t, p.Admit(t.Context(), keeperID), "not Turtle")
	f.answer("/stan/journal/.acl", 200, "")
	require.ErrorContains(t, p.Admit(t.Context(), keeperID), "no ETag")
	f.answer("/stan/journal/.acl", 403, "")
	require.ErrorIs(t, p.Admit(t.Context(), keeperID), store.ErrDenied)
	f.answer("/token", 200, `{"access_token":"opaque","token_type":"dpop"}`)
	require.ErrorContains(t, f.pod(t).Admit(t.Context(), keeperID), "names no WebID")
}
