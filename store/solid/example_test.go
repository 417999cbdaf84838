package solid_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lake-go/lake/store/solid"
)

// The owner runs this once, under their own credentials.
func ExamplePod_Admit() {
	owner, err := solid.NewLogin(solid.Config{
		Issuer:       "https://pods.example/",
		ClientID:     os.Getenv("SOLID_CLIENT_ID"),
		ClientSecret: os.Getenv("SOLID_CLIENT_SECRET"),
	})
	if err != nil {
		log.Fatal(err)
	}
	pod, err := owner.Pod("https://pods.example/stan/lake/")
	if err != nil {
		log.Fatal(err)
	}
	if err := pod.Admit(context.Background(), "https://pods.example/keeper/profile/card#me"); err != nil {
		log.Fatal(err)
	}
}

// One login serves every pod that has admitted its WebID.
func ExampleLogin_Pod() {
	keeper, err := solid.NewLogin(solid.Config{Issuer: "https://pods.example/", ClientID: "keeper", ClientSecret: "…"})
	if err != nil {
		log.Fatal(err)
	}
	for _, root := range []string{"https://pods.example/stan/lake/", "http://pods.example/ada/lake/"} {
		_, err := keeper.Pod(root)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// solid: pod: "http://pods.example/ada/lake/" must be an https URL, unless it is on localhost
}
