package controller_test

import (
	"context"
	"log"
	"os"

	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/controller"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
)

// Run a controller inside a program of your own, in a pod.
func Example() {
	cluster, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	err = controller.Run(context.Background(), controller.Options{
		Cluster:    cluster,
		Namespace:  "platen",
		ConfigName: "platen-config",
		SecretName: "platen-credentials",
		Identity:   os.Getenv("POD_NAME"),
		Connect: func(address string, credentials func() (user, password string)) (dataplane.Transport, error) {
			return agent.NewClient(agent.ClientOptions{Address: address, Credentials: credentials}), nil
		},
		DebugAddress: ":8080",
		Log:          os.Stdout,
	})
	if err != nil {
		log.Fatal(err)
	}
}
