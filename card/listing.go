package card

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/lake-go/lake/internal/guard"
	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
)

// A listing is what one place said of a domain's keys.
type listing struct {
	names  map[string]bool // kids or thumbprints
	outage error           // why the place could not be read
	at     time.Time
}

// A reader returns the names listed at a URL or DNS name.
type reader func(ctx context.Context, where string) ([]string, error)

// errAbsent is a definite answer that nothing is there, as against an outage.
var errAbsent = errors.New("nothing is served there")

// listing returns what is at where, asking once for all who want to know.
func (v *Verifier) listing(ctx context.Context, where string, maxAge time.Duration, read reader) *listing {
	fresh := func() (*listing, bool) {
		l, ok := v.listings.Get(where)
		if !ok {
			return nil, false
		}
		age := v.Now().Sub(l.at)
		return l, age >= 0 && age < maxAge
	}
	if l, ok := fresh(); ok {
		return l
	}
	answer := v.lookups.DoChan(where, func() (any, error) {
		if l, ok := fresh(); ok {
			return l, nil
		}
		// Others share this answer, so the first caller's leaving must not end it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), v.fetcher.Timeout)
		defer cancel()
		l, weight := &listing{names: map[string]bool{}, at: v.Now()}, 1024
		names, err := read(ctx, where)
		if err != nil && !errors.Is(err, errAbsent) {
			l.outage = err
			// An outage does not unsay an answer that is still in date.
			if old, ok := v.listings.Get(where); ok && old.outage == nil && l.at.Sub(old.at) < v.config.ProofLife {
				return l, nil
			}
		}
		for _, name := range names {
			l.names[name] = true
			weight += len(name) + 32
		}
		v.listings.Put(where, l, weight)
		return l, nil
	})
	select {
	case result := <-answer:
		return result.Val.(*listing)
	case <-ctx.Done():
		return &listing{outage: fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())}
	}
}

func (v *Verifier) readTXT(ctx context.Context, name string) (kids []string, err error) {
	// The final dot keeps the resolver from trying its search domains.
	records, err := v.config.Network.Resolver.LookupTXT(ctx, name+".")
	if err != nil {
		return nil, classify(err)
	}
	for _, record := range records {
		for _, word := range strings.FieldsFunc(record, func(r rune) bool { return r == ' ' || r == ';' || r == ',' }) {
			if kid, ok := strings.CutPrefix(word, txtPrefix); ok {
				kids = append(kids, kid)
			}
		}
	}
	return kids, nil
}

func (v *Verifier) readLakeJSON(ctx context.Context, url string) ([]string, error) {
	var doc lakeJSON
	if err := v.getJSON(ctx, url, v.config.MaxListingBytes, &doc); err != nil {
		return nil, err
	}
	if len(doc.Keys) > v.config.MaxListingKeys {
		return nil, fmt.Errorf("%w: %s is over the limit of %d keys", ErrDomain, url, v.config.MaxListingKeys)
	}
	return doc.Keys, nil
}

func (v *Verifier) readDID(ctx context.Context, url string) (thumbprints []string, err error) {
	var doc didDocument
	if err := v.getJSON(ctx, url, v.config.MaxListingBytes, &doc); err != nil {
		return nil, err
	}
	if "https://"+strings.TrimPrefix(doc.ID, "did:web:")+"/.well-known/did.json" != url {
		return nil, errAbsent
	}
	for _, method := range doc.Methods {
		if key, err := method.Key.Key(); err == nil {
			thumbprints = append(thumbprints, jose.Thumbprint(key))
		}
	}
	return thumbprints, nil
}

func (v *Verifier) readCard(ctx context.Context, url string) ([]string, error) {
	data, err := v.get(ctx, url, v.config.MaxCardBytes)
	if err != nil {
		return nil, err
	}
	c, err := v.Parse(data)
	if err != nil {
		return nil, errAbsent
	}
	return []string{string(c.key.thumbprint)}, nil
}

func (v *Verifier) getJSON(ctx context.Context, url string, limit int, doc any) error {
	data, err := v.get(ctx, url, limit)
	if err != nil {
		return err
	}
	// People write these files, and many sites answer any path with a page.
	if data, err = text.Decode(data); err != nil || (strict.Limits{Bytes: 2 * limit}).Decode(data, doc) != nil {
		return errAbsent
	}
	return nil
}

func (v *Verifier) get(ctx context.Context, url string, limit int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errAbsent, err)
	}
	request.Header.Set("A2A-Version", "1.0")
	response, err := v.fetcher.Do(request)
	if err != nil {
		return nil, classify(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return nil, fmt.Errorf("%w: %s answered HTTP %d", ErrUnavailable, url, status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("%w: HTTP %d", errAbsent, status)
	}
	data, err := guard.Read(response.Body, response.ContentLength, limit)
	if errors.Is(err, guard.ErrRefused) {
		return nil, fmt.Errorf("%w: %s: %w", ErrMalformed, url, err)
	}
	if err != nil {
		return nil, classify(err)
	}
	return data, nil
}

// classify tells an answer from an outage.
func classify(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || errors.Is(err, guard.ErrRefused) {
		return fmt.Errorf("%w: %w", errAbsent, err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
