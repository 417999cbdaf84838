package trust_test

import (
	"encoding/json"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/guard/guardtest"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

const day = 24 * time.Hour

var start = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type object = map[string]any

// A world is a production verifier on a pretend Internet, with a clock to move.
type world struct {
	*guardtest.Net
	t       testing.TB
	v       *card.Verifier
	listed  map[card.Domain][]string
	elapsed atomic.Int64
}

func newWorld(t testing.TB) *world {
	w := &world{Net: guardtest.New(t), t: t, listed: map[card.Domain][]string{}}
	w.v = card.NewVerifier(card.Config{Now: w.now, Network: card.Network{Resolver: w.Net, Dial: w.Dial, RootCAs: w.Roots}})
	t.Cleanup(w.v.CloseIdleConnections)
	return w
}

func (w *world) now() time.Time       { return start.Add(time.Duration(w.elapsed.Load())) }
func (w *world) wait(d time.Duration) { w.elapsed.Add(int64(d)) }

func profile(role card.Role, domain card.Domain) card.Profile {
	return card.Profile{Role: role, Domain: domain, WebID: "https://" + string(domain) + "/#" + string(role), Endpoint: "https://" + string(domain) + "/a2a"}
}

// stranger returns an identity that its domain does not list.
func stranger(t testing.TB, p card.Profile) *card.Identity {
	id, err := card.New(t.Context(), card.GenerateKey(), p)
	require.NoError(t, err)
	return id
}

func (w *world) list(domain card.Domain, kid string) {
	w.listed[domain] = append(w.listed[domain], "lake-key="+kid)
	w.SetTXT("_lake."+string(domain), w.listed[domain]...)
}

// member returns an identity that its domain lists.
func (w *world) member(p card.Profile) *card.Identity {
	id := stranger(w.t, p)
	w.list(p.Domain, id.Card().KeyID())
	return id
}

func (w *world) specialist(domain card.Domain) trust.Specialist {
	return trust.Specialist{Identity: w.member(profile(card.Specialist, domain)), Now: w.now}
}

func (w *world) verified(data []byte) *card.Verified {
	peer, err := w.v.Verify(w.t.Context(), data)
	require.NoError(w.t, err)
	return peer
}

// labelled returns id's card with a label for its kid, which its domain lists.
func (w *world) labelled(id *card.Identity) []byte {
	var tree object
	require.NoError(w.t, json.Unmarshal(id.Card().Bytes(), &tree))
	delete(tree, "signatures")
	tree["capabilities"].(object)["extensions"].([]any)[0].(object)["params"].(object)["publicJwk"].(object)["kid"] = "label"
	header := jose.Encode([]byte(`{"alg":"EdDSA","kid":"label","typ":"JOSE"}`))
	signature, err := id.Sign(w.t.Context(), jose.SigningInput(header, must(strict.JCS(tree))))
	require.NoError(w.t, err)
	tree["signatures"] = []jose.Flat{{Protected: header, Signature: jose.Encode(signature)}}
	w.list(id.Card().Profile().Domain, "label")
	return must(strict.JCS(tree))
}

// tenant returns a house that is proved only by a card served below its domain.
func (w *world) tenant(domain card.Domain) (*card.Identity, []byte) {
	p := profile(card.House, domain)
	p.Endpoint = "https://" + string(domain) + "/t/stan/a2a"
	id := stranger(w.t, p)
	data := w.labelled(id)
	w.Serve(card.URL(p.Endpoint), data)
	require.Equal(w.t, card.Hosted, w.verified(data).Proof())
	return id, data
}

// resign returns a credential as its signer might have written it otherwise.
func resign(t testing.TB, signer card.Signer, token string, change func(doc object)) string {
	_, payload, err := jose.Split(token)
	require.NoError(t, err)
	var doc object
	require.NoError(t, json.Unmarshal(payload, &doc))
	change(doc)
	return must(jose.SignCompact(t.Context(), signer, jose.TypCredential, must(json.Marshal(doc))))
}

func subjectOf(doc object) object { return doc["credentialSubject"].(object) }

func thumbprints(ids ...*card.Identity) (keys []card.Thumbprint) {
	for _, id := range ids {
		keys = append(keys, id.Card().Key().Thumbprint())
	}
	return keys
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func requireInvalid(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, trust.ErrInvalid)
	require.ErrorContains(t, err, cause)
}

var (
	readmission = must(study.New("Are over-60s readmitted?", 2, study.AgeAtLeast(60), study.Present(model.Readmissions)))
	otherStudy  = must(study.New("Are over-70s readmitted?", 2, study.AgeAtLeast(70), study.Present(model.Readmissions)))
	protocol    = trust.Protocol{Study: readmission, Purpose: "research", Fields: []model.Field{model.AgeBand, model.Readmissions}}
	offer       = odrl.Offer{Study: readmission.ID(), Terms: odrl.Terms{Purpose: protocol.Purpose, Fields: protocol.Fields}}
	lists       = trust.Lists{
		Issuers:  trust.List{{Domain: "hospital.example"}},
		Devices:  trust.List{{Domain: "meter.example"}},
		Auditors: trust.List{{Domain: "audit.example"}},
		Ethics:   trust.List{{Domain: "ethics.example"}},
	}
)
