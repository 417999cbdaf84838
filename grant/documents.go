package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/store"
)

// The journal is the truth. The files that the spec names, in agreements/,
// audit/ and receipts/, are made from it, before the reply and again after a
// crash. Each is created once and never changed.

// stem names an agreement's files. The visitor chose part of the uid, so it is
// digested.
func stem(uid string) string { return strict.Name(uid) }

func agreementPath(uid, suffix string) string { return "agreements/" + stem(uid) + "." + suffix }

func (e *entry) hasDocuments() bool {
	return e.Kind == kindGrant || e.Kind == kindCountersign || e.Kind == kindRelease || e.Kind == kindReceipt || e.Kind == kindResult
}

// auditDocument is one file of audit/ (§7).
type auditDocument struct {
	Release
	ClaimsRead int    `json:"claimsRead"`
	Sent       string `json:"sent"`
}

type document struct {
	path string
	body any // a string is written as it is, and anything else as JSON
}

func (e *entry) documents() (docs []document) {
	switch e.Kind {
	case kindGrant:
		docs = append(docs, document{agreementPath(e.ID, "agreement.json"), e.Grant.Agreement}, document{agreementPath(e.ID, "grant.jwt"), e.Grant.Token})
	case kindRelease:
		docs = append(docs, document{fmt.Sprintf("audit/%012d.json", e.N), auditDocument{e.Release.Release, e.Release.ClaimsRead, "one randomised fragment"}})
	case kindReceipt:
		docs = append(docs, document{"receipts/" + stem(e.ID) + ".receipt.jwt", e.Receipt.Credential})
	case kindResult:
		docs = append(docs, document{"results/" + stem(e.ID) + ".json", e.Result})
	}
	if e.Countersignature != "" {
		docs = append(docs, document{agreementPath(e.ID, "countersignature.jwt"), e.Countersignature})
	}
	return docs
}

func (g *Gate) writeDocuments(ctx context.Context) error {
	g.mu.Lock()
	pending := slices.Clone(g.unwritten)
	g.mu.Unlock()
	for _, e := range pending {
		for _, doc := range e.documents() {
			plain, isText := doc.body.(string)
			data, err := []byte(plain), error(nil)
			if !isText {
				data, err = strict.Marshal(doc.body)
			}
			if err == nil {
				err = g.config.Pod.Create(ctx, doc.path, data)
			}
			if err != nil && !errors.Is(err, store.ErrConflict) {
				return fmt.Errorf("%s: %w", doc.path, err)
			}
		}
		g.mu.Lock()
		g.unwritten = slices.DeleteFunc(g.unwritten, func(other *entry) bool { return other == e })
		g.mu.Unlock()
	}
	return nil
}
