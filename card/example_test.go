package card_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"

	"github.com/lake-go/lake/card"
)

func Example() {
	ctx := context.Background()
	me, err := card.New(ctx, card.GenerateKey(), card.Profile{
		Role:     card.House,
		WebID:    "https://pods.example/stan/profile/card#me",
		Domain:   "pods.example",
		Endpoint: "https://pods.example/t/stan/a2a",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("serve it at", card.URL(me.Card().Profile().Endpoint))

	// Outside a sandbox, Verify would also ask pods.example to vouch for the key.
	verifier := card.NewVerifier(card.Config{Sandbox: true})
	peer, err := verifier.Verify(ctx, me.Card().Bytes())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(peer.Domain(), "proved by", peer.Proof())

	_, err = verifier.Verify(ctx, bytes.ReplaceAll(me.Card().Bytes(), []byte("stan"), []byte("oliver")))
	fmt.Println("forged:", errors.Is(err, card.ErrForged))
	// Output:
	// serve it at https://pods.example/t/stan/.well-known/agent-card.json
	// pods.example proved by sandbox
	// forged: true
}

func ExampleNewRecords() {
	// Any Ed25519 crypto.Signer will do, such as a key in a KMS.
	signer, err := card.NewSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		log.Fatal(err)
	}
	key, err := card.NewPublicKey(signer.Public())
	if err != nil {
		log.Fatal(err)
	}
	records, err := card.NewRecords("pods.example", key)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s TXT %q\n%s", records.TXTName, records.TXT[0], records.LakeJSON)
	// Output:
	// _lake.pods.example TXT "lake-key=9ZP03Nu8GrXPAUkbKNxHOKBzxPX83SShgFkRNK-f2lw"
	// {
	//   "keys": [
	//     "9ZP03Nu8GrXPAUkbKNxHOKBzxPX83SShgFkRNK-f2lw"
	//   ]
	// }
}
