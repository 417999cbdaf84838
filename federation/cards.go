package federation

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/strict"
)

// pageBytes ends a page early, since cards may be large.
const pageBytes = 4 << 20

// serveCards answers a search. Without a limit it lists every match, as the
// reference does, or refuses: a follower would take a short list for a whole one.
func (n *Node) serveCards(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	role, after, paged := query.Get("role"), query.Get("after"), query.Has("limit")
	limit, room := n.config.MaxEntries, n.config.MaxListingBytes
	if paged {
		asked, err := strconv.Atoi(query.Get("limit"))
		if err != nil || asked < 1 {
			return envelope.Refuse(envelope.Malformed, "limit is not a whole number above 0")
		}
		limit, room = min(asked, maxPage), pageBytes
	}
	afterRole, number, _ := strings.Cut(after, "/")
	if _, err := strconv.ParseUint(number, 16, 64); after != "" && (err != nil || len(number) > 16 || cleanToken(afterRole) == "" || role != "" && afterRole != role) {
		return envelope.Refuse(envelope.Malformed, "after is not a cursor of this search")
	}
	index, within := indexKey(query.Get("skill"), query.Get("tag")), ""
	if role != "" {
		within = cleanToken(role) + "/"
	}

	var etag, cursor string
	var found []string // keys
	var more bool
	if err := n.view(r.Context(), func(t *txn) {
		etag, found = fmt.Sprintf(`"%s"`, strict.Name(string(t.key), fmt.Sprint(t.state.Registry))), nil
		if holds(r, etag) {
			return
		}
		left := room
		for place, value := range t.scan(index+within, strings.TrimPrefix(after, within)) {
			name, length, _ := strings.Cut(string(value), " ")
			size, _ := strconv.Atoi(length)
			left -= size + 256 // with the members beside the card
			if more = len(found) == limit || left < 0 && len(found) > 0; more {
				break
			}
			found, cursor = append(found, name), within+place
		}
	}); err != nil {
		return err
	}
	if more && !paged {
		return envelope.Refuse(TooLarge, "the listing is over the limit of %d cards or %d bytes: ask for pages, with limit", limit, room)
	}
	if unchanged(w, r, etag) {
		return nil
	}
	if more {
		w.Header().Set(nextHeader, cursor)
	}
	n.writeCards(w, r, found)
	return nil
}

// writeCards reads a few cards at a time, so that a slow client holds neither
// a transaction nor much memory.
func (n *Node) writeCards(w http.ResponseWriter, r *http.Request, names []string) {
	out, separator := bufio.NewWriterSize(w, 32<<10), ""
	_ = out.WriteByte('[')
	for some := range slices.Chunk(names, 100) {
		var listings [][]byte
		if err := n.view(r.Context(), func(t *txn) {
			listings = nil
			for _, name := range some {
				e := t.entry(name)
				if route, listed := e.route(); listed {
					listings = append(listings, t.encode(listing{e.id(), e.card, e.Proof, e.Proof == card.Sandboxed, route.then(t.key)}))
				}
			}
		}); err != nil {
			n.config.Logger.Warn("cut a listing short", cause(err))
			break // without its closing bracket, nobody takes it for whole
		}
		for _, l := range listings {
			_, _ = out.WriteString(separator)
			_, _ = out.Write(l)
			separator = ","
		}
		names = names[len(some):]
	}
	if len(names) == 0 {
		_ = out.WriteByte(']')
	}
	_ = out.Flush()
}
