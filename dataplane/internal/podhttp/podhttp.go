// Package podhttp makes HTTP clients for talking to one pod.
package podhttp

import (
	"net"
	"net/http"
	"time"
)

// DialTimeout bounds a connection attempt. A pod that is gone answers nothing.
const DialTimeout = 5 * time.Second

// NewClient returns a client with a pool of its own. Requests carry keys, so it
// uses no proxy and follows no redirect.
func NewClient() (*http.Client, *http.Transport) {
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: DialTimeout}).DialContext,
		IdleConnTimeout: 4 * time.Minute,
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, transport
}
