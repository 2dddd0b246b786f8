package agent_test

import (
	"context"
	"fmt"
	"os"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
)

func ExampleNewClient() {
	fleet := dataplane.NewFleet(dataplane.FleetOptions{
		OnStatus: func(pod dataplane.PodStatus) { fmt.Println(pod.Name, pod.Result.Mode, pod.Err) },
	})
	defer fleet.Close()
	fleet.Add("haproxy-0", agent.NewClient(agent.ClientOptions{
		Address:     "127.0.0.1:5555",
		Credentials: func() (user, password string) { return "admin", os.Getenv("DATAPLANE_PASSWORD") },
	}))

	config := bundle.NewText("listen web\n  bind 127.0.0.1:8080\n  server a 127.0.0.1:8001\n")
	fleet.Deploy(dataplane.Deployment{Bundle: bundle.Bundle{Config: config}})
	if err := fleet.Wait(context.Background()); err != nil {
		fmt.Println(err)
	}
}
