package federation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/federation"
	"github.com/lake-go/lake/store/memory"
)

// A house registers with a node and reports an event, and a visitor finds it.
func Example() {
	ctx := context.Background()
	verifier := card.NewVerifier(card.Config{Sandbox: true})
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()

	operator, err := card.New(ctx, card.GenerateKey(), card.Profile{
		Role: card.Node, WebID: "https://node.example/#me", Domain: "node.example", Endpoint: server.URL + "/a2a",
	})
	check(err)
	node, err := federation.NewNode(ctx, federation.NodeConfig{Identity: operator, DB: memory.New(), Verifier: verifier})
	check(err)
	mux.Handle("/", node) // and call node.Run, for its stream and its peers

	house, err := card.New(ctx, card.GenerateKey(), card.Profile{
		Role: card.House, Name: "Stan's house", WebID: "https://pods.example/stan#me", Domain: "pods.example", Endpoint: server.URL + "/stan/a2a",
	})
	check(err)
	mux.Handle("/stan/", house) // the node fetches the card from here

	client, err := federation.NewClient(federation.ClientConfig{URL: server.URL, Verifier: verifier})
	check(err)
	reporter, err := federation.NewReporter(federation.ReporterConfig{Identity: house, Nodes: []federation.NodeClient{client}})
	check(err)
	reporter.Report(federation.Event{Kind: federation.Knock, Visitor: "uni.example"})
	check(reporter.Flush(ctx)) // a server would call reporter.Run

	for data, err := range client.Search(ctx, federation.Query{Skill: "health-study"}) {
		check(err)
		found, err := verifier.Verify(ctx, data)
		check(err)
		fmt.Println("found", found.Card().Profile().Name)
	}
	counters, err := client.Counters(ctx)
	check(err)
	fmt.Printf("%+v\n", counters)
	// Output:
	// found Stan's house
	// {Houses:1 Agents:1 Conversations:1 SettledCents:0 AttacksBlocked:0 RecordsMoved:0}
}

// Three houses catch one key, and a follower blocks it until the operator lifts it.
func ExampleFollower() {
	ctx := context.Background()
	verifier := card.NewVerifier(card.Config{Sandbox: true})
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	identity := func(role card.Role, path string) *card.Identity {
		id, err := card.New(ctx, card.GenerateKey(), card.Profile{
			Role: role, WebID: "https://lake.example" + path + "#me", Domain: "lake.example", Endpoint: server.URL + path + "/a2a",
		})
		check(err)
		mux.Handle(path+"/.well-known/", id)
		return id
	}
	node, err := federation.NewNode(ctx, federation.NodeConfig{Identity: identity(card.Node, ""), DB: memory.New(), Verifier: verifier})
	check(err)
	mux.Handle("/", node)
	client, err := federation.NewClient(federation.ClientConfig{URL: server.URL, Verifier: verifier})
	check(err)

	follower := federation.NewFollower(federation.FollowerConfig{Nodes: []federation.NodeClient{client}})
	rogue := identity(card.Visitor, "/rogue").Card()
	attack := envelope.Attack{Code: envelope.Impersonation, Key: rogue.Key().Thumbprint(), Signed: true}
	for _, name := range []string{"ada", "bob", "cyd"} {
		house := identity(card.House, "/"+name)
		_, err := client.Register(ctx, house.Card())
		check(err)
		check(client.Report(ctx, house, federation.Event{Kind: federation.AttackBlocked, Attack: attack}))
		check(follower.Refresh(ctx)) // a server would call follower.Run
		fmt.Println(name, "reported; blocked:", follower.Blocked(rogue))
	}
	check(node.Lift(ctx, string(attack.Key)))
	check(follower.Refresh(ctx))
	fmt.Println("lifted; blocked:", follower.Blocked(rogue))
	// Output:
	// ada reported; blocked: false
	// bob reported; blocked: false
	// cyd reported; blocked: true
	// lifted; blocked: false
}

func ExampleEvent_Private() {
	e := federation.Event{Kind: federation.Decision, Visitor: "uni.example", Decision: "join"}
	for _, e := range []federation.Event{e, e.Private()} {
		data, err := json.Marshal(e)
		check(err)
		fmt.Println(string(data))
	}
	// Output:
	// {"kind":"decision","subject":"agent:uni.example","data":{"decision":"join"}}
	// {"kind":"decision","data":{}}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
