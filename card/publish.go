package card

import (
	"errors"

	"github.com/lake-go/lake/internal/jose"
	"github.com/lake-go/lake/internal/strict"
)

const txtPrefix = "lake-key="

type lakeJSON struct {
	Keys []string `json:"keys"`
}

type didDocument struct {
	Context    []string    `json:"@context"`
	ID         string      `json:"id"`
	Methods    []didMethod `json:"verificationMethod"`
	Assertions []string    `json:"assertionMethod"`
}

type didMethod struct {
	ID         string   `json:"id"`
	Type       string   `json:"type"`
	Controller string   `json:"controller"`
	Key        jose.JWK `json:"publicKeyJwk"`
}

// Records are the three ways for a domain to vouch for keys (§2.3). Publishing
// any one is enough.
type Records struct {
	TXTName  string   // the DNS name, _lake.<domain>
	TXT      []string // one TXT record for each key
	LakeJSON []byte   // to serve at https://<domain>/.well-known/lake.json
	DIDJSON  []byte   // to serve at https://<domain>/.well-known/did.json
}

// NewRecords returns what domain must publish to prove keys.
func NewRecords(domain Domain, keys ...PublicKey) (r Records, err error) {
	if domain, err = ParseDomain(string(domain)); err != nil {
		return r, err
	}
	r.TXTName = "_lake." + string(domain)
	did := didDocument{ID: "did:web:" + string(domain), Context: []string{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"}}
	var list lakeJSON
	for _, key := range keys {
		if key.IsZero() {
			return Records{}, errors.New("a key to publish is empty")
		}
		kid := string(key.thumbprint)
		r.TXT = append(r.TXT, txtPrefix+kid)
		list.Keys = append(list.Keys, kid)
		did.Assertions = append(did.Assertions, did.ID+"#"+kid)
		did.Methods = append(did.Methods, didMethod{did.ID + "#" + kid, "JsonWebKey2020", did.ID, jose.NewJWK(key.Ed25519())})
	}
	if r.LakeJSON, err = strict.Indent(list); err != nil {
		return r, err
	}
	r.DIDJSON, err = strict.Indent(did)
	return r, err
}
