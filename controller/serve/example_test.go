package serve_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/platen-ingress/platen/controller/serve"
)

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := serve.Run(ctx, serve.Options{
		Paths:     []string{"manifests"},
		Addresses: serve.Addresses{HTTP: "127.0.0.1:0", HTTPS: "127.0.0.1:0", Admin: "127.0.0.1:0"},
		Log:       os.Stderr,
		Ready:     func(a serve.Addresses) { fmt.Println("serving on", a.HTTP) },
	})
	if err != nil {
		log.Print(serve.Describe(err))
	}
}
