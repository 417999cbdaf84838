package house_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/grant"
	"github.com/lake-go/lake/house"
	"github.com/lake-go/lake/laketest"
	"github.com/lake-go/lake/odrl"
	"github.com/lake-go/lake/store"
	"github.com/lake-go/lake/store/memory"
	"github.com/lake-go/lake/study"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNew() {
	ctx, db := context.Background(), memory.New()
	verifier := card.NewVerifier(card.Config{Sandbox: true})
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()

	me, err := card.New(ctx, card.GenerateKey(), card.Profile{
		Role: card.House, WebID: "https://pods.example/stan#me", Domain: "pods.example",
		Endpoint: fmt.Sprintf("http://%s/a2a", server.Listener.Addr()),
	})
	check(err)
	h, err := house.New(ctx, house.Config{Identity: me, DB: db, Pod: store.Pod(db, "stan"), Options: house.Options{Verifier: verifier}})
	check(err)
	server.Config.Handler = h
	server.Start()
	token, err := h.Gate().Invite(ctx, 15*time.Minute)
	check(err)

	// This is on the owner's device, with a key that never leaves it.
	device, err := house.Connect(ctx, verifier, server.URL, card.GenerateKey())
	check(err)
	recoveryCode, err := device.Pair(ctx, token)
	check(err)
	check(device.SetRules(ctx, []byte("owner: stan\nprivacy: {budget: 8}\n")))
	account, err := device.Account(ctx)
	check(err)
	fmt.Println("a recovery code of", len(recoveryCode), "characters, and a budget of", account.Budget)
	// Output: a recovery code of 26 characters, and a budget of 8
}

func ExampleDevice_Allow() {
	ctx := context.Background()
	lake, err := laketest.Start(ctx, laketest.Config{Houses: 1, House: func(int) laketest.HouseConfig {
		return laketest.HouseConfig{Rules: laketest.Asking}
	}})
	check(err)
	defer lake.Close()
	s, err := study.New("How many are over 60?", 2, study.AgeAtLeast(60))
	check(err)
	mission, err := lake.Mission(ctx, s, odrl.Terms{Price: 500})
	check(err)
	_, err = lake.Visitor().Run(ctx, mission)
	check(err)

	device, err := lake.Houses[0].Device(ctx)
	check(err)
	for request, err := range device.Watch(ctx, time.Second) {
		check(err)
		fmt.Println(request.Visitor.Domain, "offers", request.Price, "for", request.Fields)
		check(device.Allow(ctx, request, grant.Allowance{Life: time.Hour}))
		break
	}

	_, err = lake.Visitor().Run(ctx, mission)
	check(err)
	account, err := device.Account(ctx)
	check(err)
	fmt.Println("spent", account.Spent, "of", account.Budget, "and earned", account.Earned)
	// Output:
	// uni.lake.local offers 5.00 for [age_band]
	// spent 2 of 16 and earned 5.00
}

func ExampleHost() {
	ctx := context.Background()
	wrappingKey := make([]byte, 32) // in earnest, random and from a secret store
	host, err := house.NewHost(ctx, house.HostConfig{URL: "https://pods.example", Domain: "pods.example", DB: memory.New(), WrappingKey: wrappingKey})
	check(err)
	h, err := host.Add(ctx, house.Tenant{Name: "stan"}, card.PublicKey{})
	check(err)
	fmt.Println(h.Agent().Config().Identity.Card().Profile().Endpoint)
	// Output: https://pods.example/t/stan/a2a
}
