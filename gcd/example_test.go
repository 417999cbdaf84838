package gcd_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/keri"
	"github.com/lake-go/lake/store/memory"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, now := context.Background(), time.Date(2026, 8, 1, 9, 0, 0, 0, time.UTC)

	// An organisation lets its agent buy, for less than 25 francs at a time.
	key, nextKey, agentKey := card.GenerateKey(), card.GenerateKey(), card.GenerateKey()
	org, err := keri.Incept(ctx, keri.Single(key, nextKey.Public()))
	check(err)
	_, err = org.OpenRegistry(ctx)
	check(err)
	agent, err := keri.KeyAID(agentKey.Public())
	check(err)
	id, err := gcd.Issue(ctx, org, gcd.Draft{Terms: gcd.Terms{
		Delegate: agent,
		Constraints: gcd.Constraints{
			Goals:         []string{"buy"},
			MonetaryLimit: "25 CHF",
			ValidUntil:    now.AddDate(0, 1, 0),
		},
	}}, now)
	check(err)
	stream, err := org.Present(id)
	check(err)

	// A shop that trusts the organisation is shown the stream, and two orders
	// that the agent has signed.
	shop := gcd.Verifier{Trust: gcd.Roots(org.AID()), Memory: &keri.Memory{DB: memory.New()}}
	delegation, err := shop.Verify(ctx, stream)
	check(err)
	for _, amount := range []string{"24.95 CHF", "25 CHF"} {
		fmt.Println(delegation.Evaluate(shop.Trust, gcd.Request{
			Signers: []ed25519.PublicKey{agentKey.Public()},
			Time:    now,
			Goals:   []string{"buy.books"},
			Amount:  amount,
		}))
	}

	// The organisation revokes, and the shop fetches its published log.
	check(org.Revoke(ctx, id, now))
	published, err := keri.Verify(org.ExportLog(), keri.Limits{})
	check(err)
	check(shop.Memory.Refresh(ctx, org.AID(), published, now))
	_, err = shop.Verify(ctx, stream)
	fmt.Println("revoked:", errors.Is(err, keri.ErrRevoked))

	// Output:
	// allow
	// deny: monetaryLimit: "25 CHF" is not below "25 CHF"
	// revoked: true
}

func ExampleCredential_Describe() {
	ctx, now := context.Background(), time.Date(2026, 8, 1, 9, 0, 0, 0, time.UTC)
	org, err := keri.Incept(ctx, keri.Single(card.GenerateKey(), card.GenerateKey().Public()))
	check(err)
	_, err = org.OpenRegistry(ctx)
	check(err)
	agent, err := keri.KeyAID(card.GenerateKey().Public())
	check(err)
	id, err := gcd.Issue(ctx, org, gcd.Draft{Terms: gcd.Terms{
		Delegate: agent,
		Facet:    gcd.Facet{Role: "buyer"},
		Constraints: gcd.Constraints{
			Acts:          []string{"{observe, create} commitment"},
			MonetaryLimit: "25 CHF",
			HumanReview:   new("Ask the treasurer."),
		},
	}}, now)
	check(err)
	stream, err := org.Present(id)
	check(err)

	own, err := gcd.Verify(stream, keri.Limits{})
	check(err)
	names := strings.NewReplacer(string(org.AID()), "ORG", string(agent), "AGENT")
	fmt.Print(names.Replace(own.Credential().Describe()))

	// Output:
	// ORG lets AGENT act on its behalf:
	//   - only to observe commitment or create commitment
	//   - only with less than 25 CHF at stake in one act
	//   - only once a person has reviewed the act: "Ask the treasurer."
	// The delegate's role is "buyer".
	// The issuer must keep the delegation under review, and withdraw it once it is no longer warranted (priority 1).
}
