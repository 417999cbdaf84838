package trust_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
	"github.com/lake-go/lake/trust"
)

// issuer serves the hospital's records, and returns a way to ask for one.
func (h *home) issuer() func(method, caller, body string) (int, string) {
	const url = "https://hospital.example/records"
	h.Handle(url, h.hospital.Issuer(func(r *http.Request) (string, error) {
		if webID, ok := strings.CutPrefix(r.Header.Get("Caller"), "unproved "); ok {
			return webID, errors.New("secret: a bad token")
		}
		return r.Header.Get("Caller"), nil
	}, func(_ context.Context, webID string) (trust.Record, error) {
		r := trust.Record{Vocabulary: "health", Original: []byte(original)}
		switch webID {
		case "urn:unknown":
			return r, store.ErrNotFound
		case "urn:down":
			return r, errors.New("secret: the database is down")
		case "urn:binary":
			r.Original = []byte("\xff")
		}
		return r, nil
	}))
	return func(method, caller, body string) (int, string) {
		request := must(http.NewRequestWithContext(h.t.Context(), method, url, strings.NewReader(body)))
		request.Header.Set("Caller", caller)
		response, err := h.v.Client().Do(request)
		require.NoError(h.t, err)
		defer response.Body.Close()
		require.Equal(h.t, "no-store", response.Header.Get("Cache-Control"))
		return response.StatusCode, string(must(io.ReadAll(response.Body)))
	}
}

func about(webID string) string { return `{"subject":"` + webID + `"}` }

func TestAnIssuerSignsTheRecordOfTheOwnerWhoSignedIn(t *testing.T) {
	h := newHome(t)
	status, body := h.issuer()(http.MethodPost, h.owner, about(h.owner))
	require.Equal(t, http.StatusOK, status)
	var reply object
	require.NoError(t, json.Unmarshal([]byte(body), &reply))
	require.Equal(t, original, reply["bundle"])
	require.Equal(t, "urn:lake:record:"+strings.TrimPrefix(strict.Digest([]byte(h.owner)), "sha256-")[:16], reply["recordId"])

	delete(reply, "vocabulary") // as the reference sends it
	for _, data := range [][]byte{[]byte(body), must(json.Marshal(reply))} {
		var r trust.Record
		require.NoError(t, json.Unmarshal(data, &r))
		require.Equal(t, model.IssuerSigned, must(h.convert(r)).Tier)
	}
	require.ErrorContains(t, json.Unmarshal([]byte(`{"bundle":{}}`), new(trust.Record)), `wrong type in "bundle"`)
}

func TestAnIssuerGivesNothingToAnyoneElse(t *testing.T) {
	h := newHome(t)
	ask := h.issuer()
	for _, c := range []struct {
		method, caller, body string
		status               int
		cause                string
	}{
		{http.MethodGet, h.owner, about(h.owner), 405, "use POST"},
		{http.MethodPost, "", about(""), 401, "sign in"},
		{http.MethodPost, "unproved " + h.owner, about(h.owner), 401, "sign in"},
		{http.MethodPost, "urn:other", about(h.owner), 403, "not the WebID that signed in"},
		{http.MethodPost, h.owner, `{"subject":"urn:other",` + about(h.owner)[1:], 400, "duplicate"},
		{http.MethodPost, h.owner, about(h.owner) + strings.Repeat(" ", 40960), 400, "limit of 4096 bytes"},
		{http.MethodPost, "urn:unknown", about("urn:unknown"), 404, "no record"},
		{http.MethodPost, "urn:down", about("urn:down"), 503, "cannot be issued now"},
		{http.MethodPost, "urn:binary", about("urn:binary"), 500, "not UTF-8"},
	} {
		status, body := ask(c.method, c.caller, c.body)
		require.Equal(t, c.status, status, body)
		require.Contains(t, body, c.cause)
		require.NotRegexp(t, "secret|drug-x", body)
	}
	for _, incomplete := range []http.Handler{
		h.hospital.Issuer(func(*http.Request) (string, error) { return h.owner, nil }, nil),
		h.hospital.Issuer(nil, func(context.Context, string) (trust.Record, error) { return trust.Record{}, nil }),
	} {
		w := httptest.NewRecorder()
		incomplete.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/records", nil))
		require.Equal(t, http.StatusInternalServerError, w.Code)
	}
}

func TestARecordsCredentialNamesItsMediaType(t *testing.T) {
	h := newHome(t)
	for want, r := range map[string]trust.Record{
		"application/fhir+json": {Vocabulary: "health"}, "application/octet-stream": {Vocabulary: "energy"}, "text/csv": {Vocabulary: "energy", MediaType: "text/csv"},
	} {
		r = must(h.meter.SignRecord(t.Context(), h.owner, r))
		r.Credential.Credential = resign(t, h.meter.Identity, r.Credential.Credential, func(doc object) {
			require.Equal(t, want, doc["relatedResource"].([]any)[0].(object)["mediaType"])
			delete(doc, "relatedResource")
		})
		require.Contains(t, string(must(json.Marshal(r))), `"recordId":""`)
	}
}

func TestARecordIsImportedFromAPodThatTheReferenceLaidOut(t *testing.T) {
	h := newHome(t)
	token := resign(t, h.hospital.Identity, h.record(h.hospital, "health", original).Credential.Credential, func(doc object) {
		doc["credentialSubject"] = object{"id": h.owner, "synthetic": true}
	})
	pod := store.Pod(memory.New(), "stan")
	for _, file := range [][2]string{
		{"bundle.json", original}, {"bundle.vc.jwt", token + "\n"}, {"issuer.json", `{"recordId":"urn:lake:record:x","card":` + string(h.hospital.Identity.Card().Bytes()) + "}"},
	} {
		_, err := trust.ReferenceRecord(t.Context(), pod)
		require.ErrorIs(t, err, store.ErrNotFound)
		require.ErrorContains(t, err, file[0])
		require.NoError(t, pod.Create(t.Context(), "health/original/"+file[0], []byte(file[1])))
	}
	r, err := trust.ReferenceRecord(t.Context(), pod)
	require.NoError(t, err)
	values := must(h.verify(must(h.convert(r))))
	require.Equal(t, model.IssuerSigned, values.Tier)
	require.Len(t, values.Claims, 4)

	const path = "health/original/issuer.json"
	require.NoError(t, pod.Replace(t.Context(), path, []byte(`{"card":`), must(pod.Stat(t.Context(), path))))
	_, err = trust.ReferenceRecord(t.Context(), pod)
	require.ErrorContains(t, err, "issuer.json: JSON is cut off")
}
