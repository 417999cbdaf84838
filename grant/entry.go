package grant

import (
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

type kind string

const (
	kindInvite      kind = "invite"
	kindOwner       kind = "owner"
	kindRules       kind = "rules"
	kindRecord      kind = "record"
	kindAsk         kind = "ask"
	kindDenial      kind = "denial"
	kindGrant       kind = "grant"
	kindCountersign kind = "countersign"
	kindRevocation  kind = "revocation"
	kindRelease     kind = "release"
	kindReceipt     kind = "receipt"
	kindResult      kind = "result"
)

// An entry is one step of a pod's history. Creating it is the transaction.
type entry struct {
	N    int64       `json:"n"`
	At   strict.Time `json:"at"`
	Kind kind        `json:"kind"`
	Pod  *podMark    `json:"pod,omitzero"` // in the first entry

	// Documented is the entry up to which all documents had been written.
	Documented int64 `json:"documented,omitzero"`

	Invite      *invitation     `json:"invite,omitzero"`
	Owner       card.Thumbprint `json:"owner,omitzero"`
	Endorsement string          `json:"endorsement,omitzero"` // of Owner, by the key before
	Rules       string          `json:"rules,omitzero"`       // signed
	Record      *filedRecord    `json:"record,omitzero"`

	ID               string            `json:"id,omitzero"` // the agreement's uid
	Ask              *ask              `json:"ask,omitzero"`
	Offer            *filedOffer       `json:"offer,omitzero"`
	Grant            *filedGrant       `json:"grant,omitzero"`
	Countersignature string            `json:"countersignature,omitzero"`
	Revoked          []string          `json:"revoked,omitzero"`
	Release          *release          `json:"release,omitzero"`
	Receipt          *trust.Attachment `json:"receipt,omitzero"`
	Paid             *Earning          `json:"paid,omitzero"`
	Result           *study.Table      `json:"result,omitzero"`
}

// A podMark ties a journal to its owner, and to one side of a sandbox's wall.
type podMark struct {
	WebID   string `json:"webId"`
	Sandbox bool   `json:"sandbox"`
}

type invitation struct {
	Hash  string      `json:"hash"`
	Until strict.Time `json:"until"`
}

type ask struct {
	Until  strict.Time `json:"until"`
	Reason string      `json:"reason"`

	OverBudget bool `json:"overBudget,omitzero"` // Reason says that it would pass the budget
}

type filedGrant struct {
	Token      string          `json:"token"`
	Agreement  *odrl.Agreement `json:"agreement"`
	By         string          `json:"authorizedBy"`
	OverBudget bool            `json:"overBudget,omitzero"` // the owner allowed it knowing that
}

func (f *filedGrant) live() bool { return f.By == byOwner }

// A release is the charge, the fragment and the audit of one answer.
type release struct {
	Release
	Fragment   study.Fragment `json:"fragment"`
	ClaimsRead int            `json:"claimsRead"`
}

type filedRecord struct {
	Slot       string      `json:"slot"` // one for each vocabulary and issuer
	Dir        string      `json:"dir"`
	Digest     string      `json:"digest"` // of the original
	Vocabulary string      `json:"vocabulary"`
	Issuer     card.Domain `json:"issuer,omitzero"`
	Tier       model.Tier  `json:"tier"`
	Issued     strict.Time `json:"issued"`
	Stale      strict.Time `json:"stale,omitzero"`

	Keeper      card.Thumbprint `json:"keeper"`      // the housekeeper's key that signed its claims
	Certificate string          `json:"certificate"` // stands for its converter's
}

func (r filedRecord) stale(now time.Time) bool { return !r.Stale.IsZero() && !now.Before(r.Stale.Time) }

// whole reports whether e has what its kind needs.
func (e *entry) whole() bool {
	switch e.Kind {
	case kindInvite:
		return e.Invite != nil
	case kindRecord:
		return e.Record != nil
	case kindAsk:
		return e.Ask != nil && e.Offer != nil
	case kindGrant:
		return e.Offer != nil && e.Grant != nil && e.Grant.Agreement != nil
	case kindRelease:
		return e.Release != nil && len(e.Release.Fragment) > 0 && len(e.Release.Fragment) <= maxCells
	case kindReceipt:
		return e.Receipt != nil && e.Paid != nil
	case kindResult:
		return e.Result != nil
	}
	return e.Kind == kindOwner || e.Kind == kindRules || e.Kind == kindDenial || e.Kind == kindCountersign || e.Kind == kindRevocation
}
