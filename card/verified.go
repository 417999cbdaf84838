package card

// A Proof says how a domain vouched for a key.
type Proof string

// The proofs.
const (
	// DNS is a TXT record at _lake.<domain>.
	DNS Proof = "dns"
	// WellKnown is an entry in the domain's /.well-known/lake.json.
	WellKnown Proof = "well-known"
	// DIDWeb is the whole key, in the domain's /.well-known/did.json.
	DIDWeb Proof = "did-web"
	// Hosted is a listed kid whose card is served below the domain, where any
	// tenant might have put it. It proves a house, and never an issuer, a
	// sponsor or a mandate's signer.
	Hosted Proof = "hosted"
	// Sandboxed is no proof at all, and means nothing outside that sandbox.
	Sandboxed Proof = "sandbox"
)

// Verified is a card whose domain has vouched for its key. Only a [Verifier]
// makes one. A peer is its key and its domain: the WebID is its own word.
type Verified struct {
	card  *Card
	proof Proof
}

// Card returns the card. That of a nil or zero Verified is empty, and nothing
// verifies under its key.
func (v *Verified) Card() *Card {
	if v == nil || v.card == nil {
		return new(Card)
	}
	return v.card
}

// Key returns the card's key.
func (v *Verified) Key() PublicKey { return v.Card().key }

// Domain returns the proved domain.
func (v *Verified) Domain() Domain { return v.Card().profile.Domain }

// WebID returns the WebID that the card declares.
func (v *Verified) WebID() string { return v.Card().profile.WebID }

// Proof returns how the domain was proved.
func (v *Verified) Proof() Proof {
	if v == nil {
		return ""
	}
	return v.proof
}

// SpeaksForDomain reports whether the key may sign in the domain's name: with
// any proof but [Hosted].
func (v *Verified) SpeaksForDomain() bool { return v.Proof() != "" && v.proof != Hosted }

// Party returns the name under which to count this peer's use of a quota, or
// its votes: its registrable domain, or in a sandbox its key.
func (v *Verified) Party() string {
	if v.Proof() == Sandboxed {
		return string(v.Key().thumbprint)
	}
	return string(v.Domain().Registrable())
}
