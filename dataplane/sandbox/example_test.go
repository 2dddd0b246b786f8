package sandbox_test

import (
	"context"
	"fmt"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/merge"
)

// This example needs haproxy on PATH.
func Example() {
	ctx := context.Background()
	haproxy, err := sandbox.New(ctx, sandbox.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	proxy, err := haproxy.Start(ctx, bundle.Bundle{Config: bundle.NewText(`
defaults
  mode http
frontend web
  bind :80
  use_backend shop if { hdr(host) shop.example }
backend shop
  server pod-1 192.0.2.7:8080
`)})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer proxy.Close()

	if exchange, err := proxy.Do(ctx, merge.HTTPRequest{URL: "http://shop.example/cart"}); err == nil {
		fmt.Println(exchange.Status, exchange.Backend, exchange.Endpoint)
	}
}
