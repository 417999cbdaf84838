package card_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lake-go/lake/card"
)

// publishers puts each of the three proofs in place.
var publishers = map[card.Proof]func(*world, card.Records){
	card.DNS:       func(w *world, r card.Records) { w.SetTXT(r.TXTName, r.TXT...) },
	card.WellKnown: func(w *world, r card.Records) { w.Serve(lakeJSON, r.LakeJSON) },
	card.DIDWeb:    func(w *world, r card.Records) { w.Serve(didJSON, r.DIDJSON) },
}

func eachProof(t *testing.T, test func(t *testing.T, w *world, proof card.Proof, publish func(...card.PublicKey))) {
	for proof, publish := range publishers {
		t.Run(string(proof), func(t *testing.T) {
			w := newWorld(t, card.Config{})
			test(t, w, proof, func(keys ...card.PublicKey) { publish(w, records(t, keys...)) })
		})
	}
}

func TestEachPublishedRecordProvesItsKeysAndNoOther(t *testing.T) {
	eachProof(t, func(t *testing.T, w *world, proof card.Proof, publish func(...card.PublicKey)) {
		me := identity(t, hospital).Card()
		publish(identity(t, hospital).Card().Key(), me.Key())
		v, err := w.Verify(t.Context(), me.Bytes())
		require.NoError(t, err)
		require.Equal(t, proof, v.Proof())
		require.Equal(t, me.Key(), v.Key())
		require.Equal(t, hospital.Domain, v.Domain())
		require.Equal(t, hospital.WebID, v.WebID())
		require.True(t, v.SpeaksForDomain())
		w.refuses(t, identity(t, hospital).Card().Bytes(), card.ErrDomain, "does not list the key")
	})
}

func TestANewKeyWearingTheHospitalsKidProvesNothing(t *testing.T) {
	eachProof(t, func(t *testing.T, w *world, _ card.Proof, publish func(...card.PublicKey)) {
		genuine := identity(t, hospital)
		publish(genuine.Card().Key())
		w.Handle(rootCard, genuine)
		w.refuses(t, labelled(t, hospital, genuine.Card().KeyID()).sign(), card.ErrDomain, "hospital.example")
	})
}

func TestAListedLabelCountsOnceSomethingTiesItToTheKey(t *testing.T) {
	d := labelled(t, hospital, "key-1")
	data := d.sign()
	pins := map[card.Domain][]card.Thumbprint{"Hospital.Example.": {d.thumbprint()}}
	for proof, list := range map[card.Proof]func(*world){
		card.DNS:       func(w *world) { w.SetTXT(txtName, "v=spf1 -all", "v=1; lake-key=key-0,lake-key=key-1;") },
		card.WellKnown: func(w *world) { w.Serve(lakeJSON, []byte(`{"keys":["key-1"]}`)) },
	} {
		listed := func(c card.Config) *world {
			w := newWorld(t, c)
			list(w)
			return w
		}
		w := listed(card.Config{})
		w.refuses(t, data, card.ErrDomain, "nothing ties it to the key")

		c, err := w.Parse(data)
		require.NoError(t, err)
		v, err := w.Prove(t.Context(), c, d.thumbprint())
		require.NoError(t, err)
		require.Equal(t, proof, v.Proof())
		w.refuses(t, data, card.ErrDomain, "nothing ties it") // a caller's pin is not remembered

		w = listed(card.Config{Pins: pins})
		w.proves(t, data, proof)
		w.refuses(t, labelled(t, hospital, "key-1").sign(), card.ErrDomain, "nothing ties it")

		w = listed(card.Config{Pins: map[card.Domain][]card.Thumbprint{"other.example": {d.thumbprint()}}})
		w.refuses(t, data, card.ErrDomain, "nothing ties it")

		w = listed(card.Config{})
		w.Serve(rootCard, data)
		w.proves(t, data, proof)
	}

	t.Run("neither a pin nor a served card stands in for the listing", func(t *testing.T) {
		w := newWorld(t, card.Config{Pins: pins})
		w.SetTXT(txtName, "key-1", "lake-key=key-10")
		w.Serve(rootCard, data)
		w.refuses(t, data, card.ErrDomain, "does not list the key")
	})
	t.Run("a served card that does not verify ties nothing", func(t *testing.T) {
		w := newWorld(t, card.Config{})
		w.SetTXT(txtName, "lake-key=key-1")
		w.Serve(rootCard, d.with())
		w.refuses(t, data, card.ErrDomain, "nothing ties it")
	})
}

func TestACardServedBelowTheDomainProvesOnlyAHouse(t *testing.T) {
	for _, c := range []struct {
		name     string
		role     card.Role
		endpoint string
		kid      string
		served   bool
		hosted   bool
	}{
		{"a house at a path", card.House, "https://hospital.example/t/stan/a2a", "key-1", true, true},
		{"a house on a subdomain", card.House, "https://stan.hospital.example/a2a", "key-1", true, true},
		{"an issuer", card.Specialist, "https://hospital.example/t/stan/a2a", "key-1", true, false},
		{"a sponsor", card.Visitor, "https://stan.hospital.example/a2a", "key-1", true, false},
		{"a mandate's signer", card.Agent, "https://hospital.example/t/stan/a2a", "key-1", true, false},
		{"a house on a look-alike", card.House, "https://hospital.example.evil.test/a2a", "key-1", true, false},
		{"a house that is not listed", card.House, "https://hospital.example/t/stan/a2a", "key-2", true, false},
		{"a house at another's address", card.House, "https://hospital.example/t/stan/a2a", "key-1", false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, p := newWorld(t, card.Config{}), hospital
			p.Role, p.Endpoint = c.role, c.endpoint
			data := labelled(t, p, c.kid).sign()
			w.SetTXT(txtName, "lake-key=key-0 lake-key=key-1")
			if w.Serve(card.URL(c.endpoint), data); !c.served {
				w.Serve(card.URL(c.endpoint), labelled(t, p, c.kid).sign())
			}
			if !c.hosted {
				w.refuses(t, data, card.ErrDomain, "hospital.example")
				return
			}
			v, err := w.Fetch(t.Context(), c.endpoint)
			require.NoError(t, err)
			require.Equal(t, card.Hosted, v.Proof())
			require.False(t, v.SpeaksForDomain())
		})
	}
}

func TestOneDomainsProofDoesNothingForALookAlike(t *testing.T) {
	eachProof(t, func(t *testing.T, w *world, proof card.Proof, publish func(...card.PublicKey)) {
		d := newDraft(t, hospital)
		c, err := w.Parse(d.sign())
		require.NoError(t, err)
		publish(c.Key())
		for _, domain := range []string{"hospital.example.evil.test", "a.hospital.example", "xhospital.example", "hоspital.example"} {
			d.params()["ownerDomain"] = domain
			w.refuses(t, d.sign(), card.ErrDomain, "does not list the key")
		}
		d.params()["ownerDomain"] = "HOSPITAL.example."
		w.proves(t, d.sign(), proof)
	})
}

func TestADIDDocumentMustBeTheDomainsOwn(t *testing.T) {
	me := identity(t, hospital).Card()
	document := string(records(t, me.Key()).DIDJSON)
	for _, id := range []string{"did:web:other.example", "hospital.example", "did:web:hospital.example:t:stan"} {
		w := newWorld(t, card.Config{})
		w.Serve(didJSON, []byte(strings.ReplaceAll(document, "did:web:hospital.example", id)))
		w.refuses(t, me.Bytes(), card.ErrDomain, fmt.Sprintf("it is the document of %q", id))
	}

	w := newWorld(t, card.Config{})
	w.Serve(didJSON, []byte(strings.Replace(document, `"kty"`, `"d":"AA","kty"`, 1)))
	w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key") // anyone could hold that key

	w = newWorld(t, card.Config{})
	w.Serve(didJSON, []byte(strings.Replace(document, `"verificationMethod": [`, `"verificationMethod": [{"publicKeyMultibase":"z6Mk"},{"publicKeyJwk":{"kty":"RSA","n":"AQ"}},`, 1)))
	w.proves(t, me.Bytes(), card.DIDWeb)
}

func TestAWithdrawnKeyIsRefusedOnceTheCacheTimePasses(t *testing.T) {
	eachProof(t, func(t *testing.T, w *world, proof card.Proof, publish func(...card.PublicKey)) {
		me := identity(t, hospital).Card()
		publish(me.Key())
		w.proves(t, me.Bytes(), proof)
		asked := w.Count("")

		publish()
		w.wait(5*time.Minute - time.Second)
		w.proves(t, me.Bytes(), proof)
		require.Equal(t, asked, w.Count(""))
		w.wait(time.Second)
		w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key")
	})
}

func TestAWithdrawalThatIsSeenEarlyCountsAtOnce(t *testing.T) {
	w, old, replacement := newWorld(t, card.Config{}), identity(t, hospital).Card(), identity(t, hospital).Card()
	for _, c := range []*card.Card{old, replacement} {
		w.SetTXT(txtName, records(t, c.Key()).TXT...)
		w.wait(10 * time.Second)
		w.proves(t, c.Bytes(), card.DNS)
	}
	w.refuses(t, old.Bytes(), card.ErrDomain, "does not list the key")
}

func TestAClockSetBackDoesNotKeepAProofAlive(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	w.SetTXT(txtName, records(t, me.Key()).TXT...)
	w.proves(t, me.Bytes(), card.DNS)
	w.SetTXT(txtName)
	w.wait(-time.Hour)
	w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key")
}

func TestANewKeyIsFoundSoonWithoutLettingStrangersFloodItsDomain(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	for range 10 {
		w.refuses(t, identity(t, hospital).Card().Bytes(), card.ErrDomain, "does not list the key")
	}
	require.Equal(t, 1, w.Count("TXT"))
	require.Equal(t, 1, w.Count("GET "+lakeJSON))

	w.SetTXT(txtName, records(t, me.Key()).TXT...)
	w.wait(10 * time.Second)
	w.proves(t, me.Bytes(), card.DNS)
}

func status(code int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
}

func TestAnOutageIsNotAForgery(t *testing.T) {
	me := identity(t, hospital).Card()
	for cause, outage := range map[string]func(*world){
		"no answer": func(w *world) { w.SetOutage(errors.New("no answer")) },
		"SERVFAIL":  func(w *world) { w.SetOutage(&net.DNSError{Err: "SERVFAIL", IsTemporary: true}) },
		"HTTP 408":  func(w *world) { w.Handle(lakeJSON, status(http.StatusRequestTimeout)) },
		"HTTP 502": func(w *world) {
			w.SetTXT(txtName, "lake-key=key-1")
			w.Handle(rootCard, status(http.StatusBadGateway))
		},
		"HTTP 503": func(w *world) { w.Handle(lakeJSON, status(http.StatusServiceUnavailable)) },
		"HTTP 429": func(w *world) { w.Handle(didJSON, status(http.StatusTooManyRequests)) },
		"unexpected EOF": func(w *world) {
			w.Handle(lakeJSON, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", "100")
				fmt.Fprint(w, `{"keys":[`)
			}))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t, card.Config{})
			outage(w)
			w.refuses(t, labelled(t, hospital, "key-1").sign(), card.ErrUnavailable, cause)

			w.SetOutage(nil)
			w.SetTXT(txtName, records(t, me.Key()).TXT...)
			w.wait(10 * time.Second)
			w.proves(t, me.Bytes(), card.DNS)
		})
	}
}

func TestAnOutageNeitherEndsNorProlongsAProof(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	w.SetTXT(txtName, records(t, me.Key()).TXT...)
	w.proves(t, me.Bytes(), card.DNS)

	w.SetOutage(errors.New("no answer"))
	w.wait(4 * time.Minute)
	for range 10 {
		w.refuses(t, identity(t, hospital).Card().Bytes(), card.ErrUnavailable, "no answer")
	}
	require.Equal(t, 2, w.Count("TXT"), "a domain that is down is not asked for each stranger")
	w.proves(t, me.Bytes(), card.DNS)
	w.wait(time.Minute)
	w.refuses(t, me.Bytes(), card.ErrUnavailable, "no answer")
}

// listingOf returns a lake.json of n keys, which ends with those of cards.
func listingOf(n int, cards ...*card.Card) []byte {
	file := []byte(`{"keys":[`)
	for i := range n - len(cards) {
		file = fmt.Appendf(file, `"%043d",`, i)
	}
	for _, c := range cards {
		file = fmt.Appendf(file, `"%s",`, c.KeyID())
	}
	return append(file[:len(file)-1], "]}"...)
}

func TestAListOfAHundredThousandKeysIsFetchedOnceForAll(t *testing.T) {
	w := newWorld(t, card.Config{})
	var cards []*card.Card
	for range 64 {
		cards = append(cards, identity(t, hospital).Card())
	}
	w.Serve(lakeJSON, listingOf(100_000, cards...))
	var all errgroup.Group
	for _, c := range cards {
		all.Go(func() error {
			_, err := w.proof(t, c.Bytes())
			return err
		})
	}
	require.NoError(t, all.Wait())
	require.Equal(t, 1, w.Count("GET"))
	require.Equal(t, 1, w.Count("TXT"))
}

// padded streams a lake.json of size bytes, without declaring its length.
func padded(file []byte, size int, sent *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		spaces := []byte(strings.Repeat(" ", 64<<10))
		n, err := w.Write(file)
		for left := size - n; left > 0 && err == nil; left -= n {
			n, err = w.Write(spaces[:min(left, len(spaces))])
			sent.Add(int64(n))
		}
	})
}

func TestAListingPastALimitIsRefusedByName(t *testing.T) {
	me := identity(t, hospital).Card()
	for _, keys := range []int{100_001, 1_000_000} {
		w := newWorld(t, card.Config{})
		w.Serve(lakeJSON, []byte(`{"keys":[`+strings.Repeat(`"k",`, keys-1)+`"`+me.KeyID()+`"]}`))
		w.refuses(t, me.Bytes(), card.ErrDomain, "lake.json: a JSON array is over the limit of 100000 items")
	}

	w := newWorld(t, card.Config{})
	w.Handle(lakeJSON, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(160<<20)) }))
	w.refuses(t, me.Bytes(), card.ErrDomain, "over the limit of 16777216 bytes")

	var sent atomic.Int64
	w = newWorld(t, card.Config{MaxListingBytes: 1 << 20})
	w.Handle(lakeJSON, padded(listingOf(1, me), 160<<20, &sent))
	w.refuses(t, me.Bytes(), card.ErrDomain, "over the limit of 1048576 bytes")
	require.Less(t, sent.Load(), int64(80<<20), "the rest is never read")

	w = newWorld(t, card.Config{MaxListingBytes: 200, MaxListingKeys: 2})
	w.Handle(lakeJSON, padded(listingOf(2, me), 200, &sent))
	w.proves(t, me.Bytes(), card.WellKnown)
	w.proves(t, me.Bytes(), card.WellKnown)
	require.Equal(t, 1, w.Count("GET"), "a small limit leaves the cache its room")
	for cause, file := range map[string]http.Handler{"200 bytes": padded(listingOf(2, me), 201, &sent), "2 items": padded(listingOf(3, me), 0, &sent)} {
		w.wait(time.Hour)
		w.Handle(lakeJSON, file)
		w.refuses(t, me.Bytes(), card.ErrDomain, cause)
	}
}

func TestAListingIsReadAsPeopleSaveIt(t *testing.T) {
	me := identity(t, hospital).Card()
	file := string(records(t, me.Key()).LakeJSON)
	w := newWorld(t, card.Config{})
	w.Serve(lakeJSON, []byte("\ufeff\r\n"+strings.ReplaceAll(file, "\n", "\r\n")))
	w.proves(t, me.Bytes(), card.WellKnown)

	for cause, body := range map[string]string{
		"does not list the key":     "<html>" + file,
		"lake.json: JSON is cut":    file[:len(file)-4],
		"duplicate":                 `{"keys":[],` + file[1:],
		`wrong type in "keys"`:      `{"keys":"` + me.KeyID() + `"}`,
		"in DNS, lake.json or did.": strings.Replace(file, "keys", "Keys", 1),
	} {
		w.wait(time.Hour)
		w.Serve(lakeJSON, []byte(body))
		w.refuses(t, me.Bytes(), card.ErrDomain, cause)
	}
}

func TestAnErrorPageProvesNothing(t *testing.T) {
	w, me := newWorld(t, card.Config{}), identity(t, hospital).Card()
	w.Handle(lakeJSON, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, string(listingOf(1, me)), http.StatusNotFound)
	}))
	w.refuses(t, me.Bytes(), card.ErrDomain, "does not list the key")
}

// A stalled resolver answers TXT queries once it is released, and no others.
type stalled struct {
	release chan struct{}
	records []string
	queries atomic.Int32
}

func (s *stalled) LookupTXT(ctx context.Context, name string) ([]string, error) {
	if s.queries.Add(1); !strings.HasSuffix(name, ".") {
		return nil, errors.New("the name would be tried under search domains")
	}
	select {
	case <-s.release:
		return s.records, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *stalled) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, errors.New("no answer")
}

func TestACallerThatLeavesDoesNotEndASharedLookUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		me := identity(t, hospital).Card()
		dns := &stalled{release: make(chan struct{}), records: records(t, me.Key()).TXT}
		v := card.NewVerifier(card.Config{Network: card.Network{Resolver: dns}})
		hasty, leave := context.WithTimeout(t.Context(), time.Second)
		defer leave()
		_, err := v.Prove(hasty, me)
		require.ErrorIs(t, err, card.ErrUnavailable)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		close(dns.release)
		_, err = v.Prove(t.Context(), me)
		require.NoError(t, err)
		require.EqualValues(t, 1, dns.queries.Load())
	})
}

func TestLookUpsAreCappedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dns := new(stalled)
		v, start := card.NewVerifier(card.Config{Network: card.Network{Resolver: dns, MaxRequests: 2}}), time.Now()
		failures := make(chan error)
		for i := range 5 {
			p := hospital
			p.Domain = card.Domain(fmt.Sprintf("h%d.example", i))
			c := identity(t, p).Card()
			go func() {
				_, err := v.Prove(t.Context(), c)
				failures <- err
			}()
		}
		synctest.Wait()
		require.EqualValues(t, 2, dns.queries.Load())
		for range 5 {
			require.ErrorIs(t, <-failures, card.ErrUnavailable)
		}
		require.Equal(t, 5*time.Second, time.Since(start))
	})
}
