package rig

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const echoName = "rig-echo"

// A Reply is what Echo answers, as JSON.
type Reply struct {
	// Pod is the server's host name, and Address the IP address that it was reached at.
	Pod, Address string
	Host, Path   string
	Header       http.Header
}

// Echo describes each request in a Reply. With ?delay=2s it waits that long first.
func Echo() http.Handler {
	name, _ := os.Hostname()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if delay, err := time.ParseDuration(r.URL.Query().Get("delay")); err == nil {
			pause(r.Context(), delay)
		}
		local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(Reply{Pod: name, Address: local.IP.String(), Host: r.Host, Path: r.URL.Path, Header: r.Header})
	})
}

func runEcho() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: ":8080", Handler: Echo(), ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}
