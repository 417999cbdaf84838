package solid

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/internal/storetest"
	"github.com/lake-go/lake/store"
)

func TestContract(t *testing.T) {
	storetest.PodStore(t, func(t *testing.T) store.PodStore { return newFake(t).pod(t) })
}

func requireOutage(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorContains(t, err, cause)
	for _, answer := range []error{store.ErrNotFound, store.ErrConflict, store.ErrDenied} {
		require.NotErrorIs(t, err, answer)
	}
}

func everyCall(ctx context.Context, p *Pod) []error {
	_, _, get := p.Get(ctx, "a")
	_, stat := p.Stat(ctx, "a")
	return []error{get, stat, p.Create(ctx, "a", nil), p.Replace(ctx, "a", nil, `"v"`), p.Delete(ctx, "a")}
}

func TestAnUnexpectedStatusIsAnOutage(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	for _, status := range []int{202, 302, 307, 400, 409, 429, 500, 503, 507} {
		f.answer("/stan/a", status, "the diagnosis", "Location", "/stan/b")
		for _, err := range everyCall(t.Context(), p) {
			requireOutage(t, err, fmt.Sprint(status))
			require.NotContains(t, err.Error(), "diagnosis")
		}
	}
	f.with(func() { require.Empty(t, f.requests, "a redirect was followed") })
}

func TestARefusalIsDenied(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	for _, status := range []int{401, 403} {
		f.answer("/stan/a", status, "")
		for _, err := range everyCall(t.Context(), p) {
			require.ErrorIs(t, err, store.ErrDenied)
		}
	}
}

func TestAForbiddenCreateIsAConflictOnlyIfTheResourceExists(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	require.NoError(t, p.Create(t.Context(), "old", nil))
	f.with(func() {
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.Method == http.MethodPut:
				w.WriteHeader(http.StatusForbidden)
			case r.URL.Path == "/stan/unknown":
				w.WriteHeader(http.StatusBadGateway)
			default:
				return false
			}
			return true
		}
	})
	require.ErrorIs(t, p.Create(t.Context(), "old", nil), store.ErrConflict)
	require.ErrorIs(t, p.Create(t.Context(), "new", nil), store.ErrDenied)
	requireOutage(t, p.Create(t.Context(), "unknown", nil), "502")
}

func TestAStalledServerIsAnOutage(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	require.NoError(t, p.Create(t.Context(), "a", nil))
	p.login.timeout = 20 * time.Millisecond
	f.with(func() {
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("ETag", `"v"`)
			fmt.Fprint(w, "half of it")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		}
	})
	_, _, err := p.Get(t.Context(), "a")
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAResourceNeedsAStrongETagAndAllItsBytes(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	for cause, header := range map[string][]string{
		"no strong ETag": {"ETag", `W/"v"`},
		"unexpected EOF": {"ETag", `"v"`, "Content-Length", "99"},
	} {
		f.answer("/stan/a", 200, "{}", header...)
		_, _, err := p.Get(t.Context(), "a")
		requireOutage(t, err, cause)
	}
}

func TestMaxBytes(t *testing.T) {
	const limit = 10_000
	f := newFake(t)
	p, roomy := f.pod(t, func(c *Config) { c.MaxBytes = limit }), f.pod(t)
	require.NoError(t, p.Create(t.Context(), "full", make([]byte, limit)))
	_, _, err := p.Get(t.Context(), "full")
	require.NoError(t, err)
	for _, size := range []int{limit + 1, 10 * limit} {
		path := fmt.Sprint(size)
		require.ErrorContains(t, p.Create(t.Context(), path, make([]byte, size)), "limit of 10000 bytes")
		require.NoError(t, roomy.Create(t.Context(), path, make([]byte, size)))
		_, _, err := p.Get(t.Context(), path)
		require.ErrorContains(t, err, "limit of 10000 bytes")
	}
	require.NoError(t, p.Create(t.Context(), "a/b/c/d/e", nil))
	_, err = p.List(t.Context(), "")
	require.ErrorContains(t, err, "limit of 10000 bytes")
}

func TestListings(t *testing.T) {
	f := newFake(t)
	p := f.pod(t)
	contains := func(iri string) string { return fmt.Sprintf("<> <%s> <%s> .", ldpContains, iri) }
	for body, cause := range map[string]string{
		"<html>":                         "not Turtle",
		"":                               "does not describe",
		contains("../keeper/a"):          "not in this container",
		contains("./"):                   "not in this container",
		contains("a/b"):                  "not in this container",
		contains("https://id.example/a"): "not in this container",
	} {
		f.answer("/stan/", 200, body)
		_, err := p.List(t.Context(), "")
		requireOutage(t, err, cause)
	}
	f.answer("/stan/", 403, "")
	_, err := p.List(t.Context(), "")
	require.ErrorIs(t, err, store.ErrDenied)

	f.answer("/stan/", 200, contains("my%20photo.jpg")+contains(".hidden/")+contains("a?b")+contains(f.URL+"/stan/kept"))
	paths, err := p.List(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []string{"kept"}, paths)
}

func FuzzMembers(f *testing.F) {
	f.Add(fmt.Sprintf("<> <%s> <a>, <b/>, <../stan/c> .", ldpContains))
	f.Add(fmt.Sprintf("@base <../> . <stan/> <%s> <x>, [], 1 .", ldpContains))
	container := &url.URL{Scheme: "https", Host: "pods.example", Path: "/stan/"}
	f.Fuzz(func(t *testing.T, listing string) {
		found, _ := members(container, []byte(listing), maxReply)
		for _, name := range found {
			require.Regexp(t, `^[^/]+/?$`, name)
		}
	})
}

func FuzzLinks(f *testing.F) {
	f.Add("https://pods.example/a,b;c", `x>; rel="acl", <y`)
	f.Add(".acl", `\"; rel=acl`)
	f.Fuzz(func(t *testing.T, target, title string) {
		if strings.Contains(target, ">") {
			t.Skip()
		}
		// Nothing within a quoted string can pass for a link or a relation.
		title = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(title)
		line := fmt.Sprintf(`<other>; title="%s"; rel=type, <%s> ; REL="next ACL"`, title, target)
		require.Equal(t, []string{target}, links(http.Header{"Link": {line}}, "acl"))
	})
}
