package trust_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/model"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/study"
	"github.com/lake-go/lake/trust"
)

func TestOneSponsorsApprovalDoesNothingForAnother(t *testing.T) {
	w := newWorld(t)
	ethics, a := w.specialist("ethics.example"), profile(card.Visitor, "uni.example")
	borrowed := profile(card.Visitor, "broker.example")
	borrowed.WebID = a.WebID
	sponsor, impostor := w.verified(w.member(a).Card().Bytes()), w.member(borrowed).Card().Bytes()
	_, tenantCard := w.tenant("pods.example")
	tenant, sandbox := w.verified(tenantCard), sandboxAt(start)

	approval := must(ethics.Approve(t.Context(), a.WebID, protocol))
	_, err := lists.CheckEthics(t.Context(), w.v, approval, offer, sponsor)
	require.NoError(t, err)
	_, err = lists.CheckEthics(t.Context(), w.v, approval, offer, w.verified(w.member(profile(card.Visitor, "other.example")).Card().Bytes()))
	requireInvalid(t, err, `it approves the sponsor "https://uni.example/#visitor"`)
	_, err = lists.CheckEthics(t.Context(), w.v, approval, offer, w.verified(impostor))
	requireInvalid(t, err, "is not shown to belong to broker.example")
	_, err = lists.CheckEthics(t.Context(), w.v, must(ethics.Approve(t.Context(), tenant.WebID(), protocol)), offer, tenant)
	requireInvalid(t, err, "is not shown to belong to pods.example")

	// A sandbox waives the tie between WebID and domain, but only for itself.
	_, err = lists.CheckEthics(t.Context(), sandbox, approval, offer, must(sandbox.Verify(t.Context(), impostor)))
	require.NoError(t, err)
	_, err = lists.CheckEthics(t.Context(), w.v, approval, offer, must(sandbox.Verify(t.Context(), stranger(t, a).Card().Bytes())))
	requireInvalid(t, err, "is not shown to belong to uni.example")
}

func TestAnApprovalCoversOnlyItsStudyPurposeAndFields(t *testing.T) {
	w := newWorld(t)
	ethics, sponsor := w.specialist("ethics.example"), w.verified(w.member(profile(card.Visitor, "uni.example")).Card().Bytes())
	approval := must(ethics.Approve(t.Context(), sponsor.WebID(), protocol))
	for cause, change := range map[string]func(o *odrl.Offer, subject object){
		`it approves the purpose "research"`:       func(o *odrl.Offer, _ object) { o.Purpose = "marketing" },
		`it does not approve the field "postcode"`: func(o *odrl.Offer, _ object) { o.Fields = []model.Field{model.AgeBand, model.Postcode} },
		`it is about "urn:lake:study:`:             func(o *odrl.Offer, _ object) { o.Study = otherStudy.ID() },
		`, not ""`:                                 func(o *odrl.Offer, _ object) { o.Study = "" },
		`it does not approve the field "age_band"`: func(_ *odrl.Offer, s object) { delete(s, "fields") },
		`it approves the purpose ""`:               func(_ *odrl.Offer, s object) { s["purpose"] = "" },
		`it approves the sponsor ""`:               func(_ *odrl.Offer, s object) { s["sponsor"] = "" },
		`wrong type in "sponsor"`:                  func(_ *odrl.Offer, s object) { s["sponsor"] = []string{"urn:other"} },
	} {
		o, a := offer, approval
		a.Credential = resign(t, ethics.Identity, a.Credential, func(doc object) { change(&o, subjectOf(doc)) })
		_, err := lists.CheckEthics(t.Context(), w.v, a, o, sponsor)
		requireInvalid(t, err, cause)
	}

	// One that names no purpose or sponsor binds neither, but still needs a sponsor.
	approval.Credential = resign(t, ethics.Identity, approval.Credential, func(doc object) {
		delete(subjectOf(doc), "purpose")
		delete(subjectOf(doc), "sponsor")
	})
	fewer := odrl.Offer{Study: offer.Study, Terms: odrl.Terms{Purpose: "care", Fields: offer.Fields[:1]}}
	_, err := lists.CheckEthics(t.Context(), w.v, approval, fewer, sponsor)
	require.NoError(t, err)
	_, err = lists.CheckEthics(t.Context(), w.v, approval, fewer, nil)
	requireInvalid(t, err, "is not shown to belong")
}

func TestATrustedSignatureOnTheWrongThingDoesNotCount(t *testing.T) {
	w := newWorld(t)
	ethics, auditor := w.specialist("ethics.example"), w.specialist("audit.example")
	sponsor := w.verified(w.member(profile(card.Visitor, "uni.example")).Card().Bytes())
	_, err := lists.CheckAudit(t.Context(), w.v, must(auditor.CertifyStudy(t.Context(), readmission)), readmission.ID())
	require.NoError(t, err)
	for cause, a := range map[string]trust.Attachment{
		"is not on the trust list for a LakeStudyCertificate": must(ethics.CertifyStudy(t.Context(), readmission)),
		`it is a "LakeEthicsApproval"`:                        must(auditor.Approve(t.Context(), sponsor.WebID(), protocol)),
		`it is a "LakeConverterCertificate"`:                  must(auditor.CertifyConverter(t.Context(), "x@1.0.0")),
		`it is about "` + string(otherStudy.ID()):             must(auditor.CertifyStudy(t.Context(), otherStudy)),
	} {
		_, err := lists.CheckAudit(t.Context(), w.v, a, readmission.ID())
		requireInvalid(t, err, cause)
	}
	for cause, a := range map[string]trust.Attachment{
		"is not on the trust list for a LakeEthicsApproval": must(auditor.Approve(t.Context(), sponsor.WebID(), protocol)),
		`it is a "LakeStudyCertificate"`:                    must(ethics.CertifyStudy(t.Context(), readmission)),
	} {
		_, err := lists.CheckEthics(t.Context(), w.v, a, offer, sponsor)
		requireInvalid(t, err, cause)
	}
}

// epsilon40 is a study that no Study value can hold.
func epsilon40() json.RawMessage {
	return bytes.Replace(must(json.Marshal(readmission)), []byte(`"epsilon":2`), []byte(`"epsilon":40`), 1)
}

func TestACertificateDoesNotStretchToTheSameStudyWithLessNoise(t *testing.T) {
	w := newWorld(t)
	certificate := must(w.specialist("audit.example").CertifyStudy(t.Context(), readmission))
	_, err := lists.CheckAudit(t.Context(), w.v, certificate, must(study.IDOf(epsilon40())))
	requireInvalid(t, err, "it is about")
}

func TestEachCredentialLastsItsTerm(t *testing.T) {
	w := newWorld(t)
	s := w.specialist("audit.example")
	for _, c := range []struct {
		a    trust.Attachment
		days int
	}{
		{must(s.Approve(t.Context(), "urn:sponsor", protocol)), 90},
		{must(s.CertifyStudy(t.Context(), readmission)), 90},
		{must(s.CertifyConverter(t.Context(), "x@1.0.0")), 365},
	} {
		_, until := must(c.a.Open(t.Context(), w.v, trust.AnyType)).Validity()
		require.Equal(t, start.AddDate(0, 0, c.days), until)
	}
}

func TestASpecialistSignsNothingIncomplete(t *testing.T) {
	s, ctx := trust.Specialist{Identity: stranger(t, profile(card.Specialist, "audit.example"))}, t.Context()
	refused := func(cause string) func(trust.Attachment, error) {
		return func(a trust.Attachment, err error) {
			require.ErrorContains(t, err, cause)
			require.True(t, a.IsZero())
		}
	}
	refused("needs a study")(s.Approve(ctx, "urn:sponsor", trust.Protocol{Purpose: "research"}))
	refused("lower-case token")(s.Approve(ctx, "urn:sponsor", trust.Protocol{Study: readmission, Purpose: "Research!", Fields: protocol.Fields}))
	refused("reads readmissions")(s.Approve(ctx, "urn:sponsor", trust.Protocol{Study: readmission, Purpose: "research", Fields: protocol.Fields[:1]}))
	refused("needs a sponsor")(s.Approve(ctx, "", protocol))
	refused("no study")(s.CertifyStudy(ctx, nil))
	refused("no converter")(s.CertifyConverter(ctx, ""))
	refused("needs an Identity")(trust.Specialist{}.CertifyStudy(ctx, readmission))

	_, err := s.SignRecord(ctx, "urn:stan", trust.Record{})
	require.ErrorContains(t, err, "needs a vocabulary")
	_, err = s.SignRecord(ctx, "", trust.Record{Vocabulary: "health"})
	require.ErrorContains(t, err, "and an owner")
	unsigned, err := trust.Specialist{}.SignRecord(ctx, "urn:stan", trust.Record{Vocabulary: "health", Original: []byte("x")})
	require.ErrorContains(t, err, "needs an Identity")
	require.Zero(t, unsigned)
}
