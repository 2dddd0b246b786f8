package scenarios_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/serve"
	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/task"
)

var debugPages = []string{"/debug/", "/debug/vars", "/debug/vars/all", "/debug/events", "/debug/explain?line=1", "/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/cmdline"}

// status asks an address for a page. host, unless empty, is the name to ask by.
func (c cluster) status(address, host, path string) (int, error) {
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, "http://"+address+path, nil)
	require.NoError(c, err)
	request.Host = host
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func (c cluster) assertDebugPages(address string, want int, hosts ...string) {
	for _, path := range debugPages {
		for _, host := range hosts {
			got, err := c.status(address, host, path)
			require.NoError(c, err)
			assert.Equal(c, want, got, "%s%s as %q", address, path, host)
		}
	}
}

// outsiders come from the rig's own network, which is not loopback.
func outsiders(c cluster) {
	for _, p := range c.Running(harness.Controller) {
		c.assertDebugPages(p.Address()+":8080", http.StatusForbidden, "", "localhost", "127.0.0.1:8080")
		c.assertDebugPages(p.Address()+":9090", http.StatusNotFound, "localhost")
	}
	pod := c.Running(harness.HAProxy)[0].Address()
	c.assertDebugPages(pod+":5557", http.StatusNotFound, "localhost")
	code, _ := c.status(pod+":5555", "", "/v1/state")
	assert.Contains(c, []int{0, http.StatusBadRequest}, code, "the agent speaks only TLS")

	route, err := net.Dial("udp", pod+":80") // this sends nothing
	require.NoError(c, err)
	node, _, _ := strings.Cut(route.LocalAddr().String(), ":")
	require.NoError(c, route.Close())
	haproxy, err := rig.HAProxy("3.4")
	require.NoError(c, err)
	for _, admin := range []string{"", "0.0.0.0:8404"} {
		ready := make(chan error, 2)
		stop := task.Start(c.Context(), func(ctx context.Context) {
			ready <- serve.Run(ctx, serve.Options{
				Paths: []string{"-"}, Stdin: strings.NewReader(bareConfig), HAProxy: haproxy, Addresses: serve.Addresses{Admin: admin},
				Ready: func(serve.Addresses) { ready <- nil },
			})
		})
		c.Cleanup(stop)
		require.NoError(c, <-ready)
		if admin == "" {
			_, err := c.status(node+":8404", "localhost", "/debug/vars")
			require.ErrorIs(c, err, syscall.ECONNREFUSED)
		} else {
			c.assertDebugPages(node+":8404", http.StatusForbidden, "", "localhost")
		}
		c.assertDebugPages("127.0.0.1:8404", http.StatusForbidden, "rebound.test", "localhost.rebound.test:8404")
		code, _ := c.status("127.0.0.1:8404", "", "/debug/vars")
		assert.Equal(c, http.StatusOK, code)
		stop()
	}
}

const bareConfig = `
apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: bare}
spec:
  haproxyConfig: {template: "frontend web\n  timeout client 5s\n  bind {{ extraContext.binds.http }}\n"}
`
