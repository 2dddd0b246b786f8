// Package httpserve runs Platen's HTTP servers, each for the life of a context.
package httpserve

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// New returns a server that gives up on silent clients, and logs its own faults.
func New(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// Until serves, with TLS if the server has a TLSConfig, until ctx ends. It then
// gives the requests under way some grace, and closes their connections. It
// fails only if the listener does.
func Until(ctx context.Context, server *http.Server, listener net.Listener, grace time.Duration) error {
	defer server.Close()
	failed := make(chan error, 1)
	go func() {
		if server.TLSConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = server.Shutdown(ctx) // Close ends what outlasts it
	<-failed
	return nil
}
