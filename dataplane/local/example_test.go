package local_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/local"
)

// This starts the haproxy on PATH, and moves its server without a reload.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	pod, err := local.Open(local.Options{Dir: dir, Supervise: true})
	if err != nil {
		log.Fatal(err)
	}
	defer pod.Close()

	for _, address := range []string{"127.0.0.1:8001", "127.0.0.1:8002"} {
		config := bundle.NewText("listen web\n  bind unix@web.sock\n  server a " + address + "\n")
		result, err := pod.Apply(context.Background(), dataplane.Request{
			Deployment: dataplane.Deployment{Bundle: bundle.Bundle{Config: config}},
		})
		fmt.Println(result.Mode, result.Reasons, err)
	}
}
