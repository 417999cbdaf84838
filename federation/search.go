package federation

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/federation/internal/jsonlist"
	"github.com/lake-go/lake/internal/strict"
)

// A listing is one element of /cards.
type listing struct {
	ID      string     `json:"id"`
	Card    strict.Raw `json:"card"`
	Proof   card.Proof `json:"domainVia"`
	Sandbox bool       `json:"sandbox"`
	Path    path       `json:"path"`
}

// Search implements [NodeClient].
func (c *Client) Search(ctx context.Context, q Query) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if _, err := c.list(ctx, q, "", func(l listing) bool { return yield(l.Card, nil) }); err != nil {
			yield(nil, c.wrap(err))
		}
	}
}

var errUnchanged = errors.New("unchanged")

// list passes each match to visit until that returns false, and returns the
// listing's version. If that is still etag, the error is errUnchanged.
func (c *Client) list(ctx context.Context, q Query, etag string, visit func(listing) bool) (version string, _ error) {
	query := url.Values{"limit": {strconv.Itoa(min(maxPage, c.config.MaxEntries))}}
	for name, value := range map[string]string{"skill": q.Skill, "tag": q.Tag, "role": string(q.Role)} {
		if value != "" {
			query.Set(name, value)
		}
	}
	var unreadable error
	for total := 0; ; etag = "" {
		reply, err := c.do(ctx, request{route: "/cards?" + query.Encode(), etag: etag, limit: c.config.MaxListingBytes})
		if err != nil {
			return "", err
		}
		if reply.status == http.StatusNotModified {
			return "", errUnchanged
		}
		if total == 0 {
			version = reply.header.Get("ETag")
		}
		page, err := jsonlist.Split(reply.body, c.config.MaxEntries)
		if err != nil {
			return "", fmt.Errorf("its listing: %w", err)
		}
		if total += len(page); total > c.config.MaxCards {
			return "", fmt.Errorf("its listing is over the limit of %d cards", c.config.MaxCards)
		}
		for _, data := range page {
			var l listing
			if err := (strict.Limits{Depth: 33}).Decode(data, &l); err != nil {
				unreadable = fmt.Errorf("an entry of its listing: %w", err)
			} else if l.Card.Kind() != '{' {
				unreadable = errors.New("an entry of its listing has no card")
			} else if !visit(l) {
				return version, nil
			}
		}
		next := reply.header.Get(nextHeader)
		if next == "" {
			return version, unreadable
		}
		if len(page) == 0 || next <= query.Get("after") {
			return "", errors.New("the pages of its listing do not advance")
		}
		query.Set("after", next)
	}
}
