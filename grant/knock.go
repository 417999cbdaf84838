package grant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/decide"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

// A Knock is an "offer" message, read. Only [ReadKnock] makes one.
type Knock struct {
	from          *card.Verified
	offer         odrl.Offer
	study         *study.Study
	badStudy      error // why the study that came is not valid
	ethics, audit trust.Attachment
	delegation    string
}

// ReadKnock reads a verified "offer" message. Its errors are [envelope.Refusal]s.
func ReadKnock(m *envelope.Message, limits odrl.Limits) (*Knock, error) {
	var body struct {
		Offer       strict.Raw `json:"offer"`
		Policy      strict.Raw `json:"policy"`
		Study       strict.Raw `json:"study"`
		Delegation  string     `json:"delegation"`
		Attachments struct {
			Ethics trust.Attachment `json:"ethics"`
			Audit  trust.Attachment `json:"audit"`
		} `json:"attachments"`
	}
	if m == nil || m.Kind() != "offer" {
		return nil, envelope.Refuse(envelope.Malformed, "the message is not an offer")
	}
	if err := m.Decode(&body); err != nil {
		return nil, err
	}
	offer, err := limits.ParseOffer(body.Offer, body.Policy)
	if err != nil {
		return nil, envelope.Refuse(envelope.Malformed, "%w", err)
	}
	k := &Knock{from: m.From(), offer: offer, ethics: body.Attachments.Ethics, audit: body.Attachments.Audit, delegation: body.Delegation}
	if k.offer.Requester = cmp.Or(offer.Requester, k.from.Domain()); k.offer.Requester != k.from.Domain() {
		return nil, envelope.Refuse(envelope.Impersonation, "the requester %s is not the card's domain", text.Quote(string(offer.Requester)))
	}
	if body.Study == nil || body.Study.Kind() == 'n' {
		if offer.Study != "" {
			return nil, envelope.Refuse(envelope.Malformed, "the offer names a study that did not come with it")
		}
		return k, nil
	}
	var id study.ID
	if k.study, k.badStudy = study.Parse(body.Study); k.badStudy == nil {
		id = k.study.ID()
	} else if id, err = study.IDOf(body.Study); err != nil {
		return nil, envelope.Refuse(envelope.Malformed, "%w", err)
	}
	if body.Offer == nil {
		k.offer.Study = cmp.Or(offer.Study, id)
	}
	if k.offer.Study != id {
		return nil, envelope.Refuse(envelope.Malformed, "offer.study is not the id of the study that came with it")
	}
	if k.study != nil && !subset(k.study.Fields(), offer.Fields) {
		return nil, envelope.Refuse(envelope.Malformed, "the study reads a field that the offer does not ask for")
	}
	return k, nil
}

// Offer returns the offer. Its requester is the visitor's proved domain.
func (k *Knock) Offer() odrl.Offer {
	o := k.offer
	o.Fields = slices.Clone(o.Fields)
	return o
}

// Examine checks the knock's credentials against trust lists, as a [Gate] does
// before it decides. It fails only on an outage.
func (k *Knock) Examine(ctx context.Context, v *card.Verifier, lists trust.Lists) (decide.Findings, error) {
	o, _, err := k.examine(ctx, v, lists)
	return o.Findings, err
}

// examine also returns why any credential did not count.
func (k *Knock) examine(ctx context.Context, v *card.Verifier, lists trust.Lists) (o filedOffer, doubts []string, err error) {
	profile := k.from.Card().Profile()
	o = filedOffer{Offer: k.offer, Study: k.study, Visitor: Visitor{profile.WebID, profile.Domain, text.Cut(profile.Name, 100), k.from.Key(), k.from.Proof(), profile.Endpoint}}
	o.Findings = decide.Findings{SponsorVerified: k.from.SpeaksForDomain(), Reputation: decide.UnknownReputation}
	if k.study == nil {
		return o, nil, nil
	}
	weigh := func(c *trust.Credential, failed error) *attester {
		if errors.Is(failed, trust.ErrInvalid) {
			doubts = append(doubts, failed.Error())
		} else if err = errors.Join(err, failed); failed == nil {
			_, until := c.Validity()
			return &attester{c.Signer().Domain(), c.Signer().Key().Thumbprint(), strict.Time{Time: until}}
		}
		return nil
	}
	o.Audit = weigh(lists.CheckAudit(ctx, v, k.audit, k.offer.Study))
	o.Ethics = weigh(lists.CheckEthics(ctx, v, k.ethics, k.offer, k.from))
	o.Findings.AuditCertified, o.Findings.EthicsApproved, o.Findings.Epsilon = o.Audit != nil, o.Ethics != nil, k.study.Epsilon()
	return o, doubts, err
}

// A Visitor is who made an offer, as the house verified it then.
type Visitor struct {
	WebID    string         `json:"webId"` // its own word
	Domain   card.Domain    `json:"domain"`
	Name     string         `json:"name"` // its own word
	Key      card.PublicKey `json:"publicJwk"`
	Proof    card.Proof     `json:"proof"`
	Endpoint string         `json:"endpoint"`
}

// A filedOffer is an offer with all that the house found out about it.
type filedOffer struct {
	Visitor    Visitor         `json:"visitor"`
	Offer      odrl.Offer      `json:"offer"`
	Study      *study.Study    `json:"study,omitzero"`
	Findings   decide.Findings `json:"findings"`
	Ethics     *attester       `json:"ethics,omitzero"`
	Audit      *attester       `json:"audit,omitzero"`
	Delegation string          `json:"delegation,omitzero"`
}

// An attester is who signed a credential that counted.
type attester struct {
	Domain card.Domain     `json:"domain"`
	Key    card.Thumbprint `json:"key"`
	Until  strict.Time     `json:"until,omitzero"`
}

func (a *attester) counts(list trust.List, now time.Time) bool {
	return a != nil && list.Has(a.Domain, a.Key) && (a.Until.IsZero() || now.Before(a.Until.Time))
}

// terms digests all of an offer but its id and note.
func terms(o odrl.Offer) string {
	fields := make([]string, len(o.Fields))
	for i, f := range o.Fields {
		fields[i] = string(f)
	}
	slices.Sort(fields)
	return strict.Name(string(o.Requester), o.Purpose, strings.Join(fields, " "), o.Retention.String(), o.Price.String(), fmt.Sprint(int(o.MinTier)), string(o.Study))
}

// topic is what a No is about: the study, or without one the purpose.
func topic(o odrl.Offer) string { return cmp.Or(string(o.Study), o.Purpose) }

func (o *filedOffer) deal(n int64, until time.Time) *deal {
	return &deal{
		Entry: n, OfferID: o.Offer.ID, Domain: o.Visitor.Domain.Registrable(), Key: o.Visitor.Key.Thumbprint(),
		Terms: terms(o.Offer), Topic: topic(o.Offer), Until: strict.Time{Time: until},
	}
}

// minTier is the higher of the offer's and the study's.
func (o *filedOffer) minTier() model.Tier { return max(o.Offer.MinTier, o.Study.MinTier()) }
