package envelope_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/store/memory"
)

// Two agents exchange a signed message over HTTP.
func Example() {
	ctx, mux := context.Background(), http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()

	verifier := card.NewVerifier(card.Config{Sandbox: true})
	start := func(name string) *envelope.Agent {
		me, err := card.New(ctx, card.GenerateKey(), card.Profile{
			Role: card.Agent, Domain: card.Domain(name), WebID: "https://" + name + "/#me", Endpoint: server.URL + "/" + name + "/a2a",
		})
		if err != nil {
			log.Fatal(err)
		}
		agent, err := envelope.New(ctx, envelope.Config{Identity: me, DB: memory.New(), Verifier: verifier})
		if err != nil {
			log.Fatal(err)
		}
		mux.Handle("/"+name+"/", agent)
		return agent
	}
	alice, bob := start("alice.example"), start("bob.example")

	type greeting struct {
		Text string `json:"text"`
	}
	err := bob.Handle("hello", func(_ context.Context, m *envelope.Message) (envelope.Payload, error) {
		return envelope.Payload{Kind: "welcome", Body: greeting{"Hello, " + string(m.From().Domain())}}, nil
	})
	if err != nil {
		log.Fatal(err)
	}

	peer, err := verifier.Fetch(ctx, server.URL+"/bob.example/a2a")
	if err != nil {
		log.Fatal(err)
	}
	reply, err := alice.Call(ctx, peer, envelope.Payload{Kind: "hello"})
	if err != nil {
		log.Fatal(err)
	}
	var g greeting
	if err := reply.Decode(&g); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Kind(), "-", g.Text)

	_, err = alice.Call(ctx, peer, envelope.Payload{Kind: "dance"})
	fmt.Println(errors.Is(err, envelope.Malformed), "-", err)
	// Output:
	// welcome - Hello, alice.example
	// true - malformed: unknown kind "dance"
}

// A bare envelope is opened under a key that is already known, and then its
// nonce is claimed.
func ExampleLimits_Open() {
	ctx, now, device := context.Background(), time.Now(), card.GenerateKey()
	const house card.Thumbprint = "the house's thumbprint"
	h := envelope.Header{Issuer: "https://pods.example/stan#me", Audience: house, At: now}
	data, err := envelope.Sign(ctx, device, h, envelope.Payload{Kind: "revoke"})
	if err != nil {
		log.Fatal(err)
	}

	key, err := card.NewPublicKey(device.Public())
	if err != nil {
		log.Fatal(err)
	}
	e, err := envelope.Limits{}.Open(data, key, house, now)
	if err != nil {
		log.Fatal(err)
	}
	nonces := envelope.Nonces{DB: memory.New(), Receiver: house}
	fmt.Println(e.Kind(), nonces.Claim(ctx, "the owner", e, now))
	fmt.Println(e.Kind(), nonces.Claim(ctx, "the owner", e, now))
	// Output:
	// revoke <nil>
	// revoke replayed: this nonce has been used
}
