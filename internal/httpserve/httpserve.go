// Package httpserve ties an HTTP server's life to a context.
package httpserve

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Until serves until ctx ends, and then gives the requests under way some grace.
// If they outlast it, they are left running, and the error is [context.DeadlineExceeded].
func Until(ctx context.Context, server *http.Server, listener net.Listener, grace time.Duration) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	return server.Shutdown(ctx)
}
