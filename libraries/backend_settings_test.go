package libraries_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// silentService adds the Service "silent", whose endpoint answers no attempt to connect.
func (s *site) silentService() {
	l := listen(s.t, "127.0.0.1:0")
	socket, err := l.(*net.TCPListener).SyscallConn()
	require.NoError(s.t, err)
	require.NoError(s.t, socket.Control(func(fd uintptr) { assert.NoError(s.t, syscall.Listen(int(fd), 0)) }))
	// With its backlog full, the kernel drops what else comes.
	filler, err := net.Dial("tcp", l.Addr().String())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = filler.Close() })
	s.service("silent", addressOf(l.Addr()))
}

func connectTimeout(annotations notes) scenario {
	return func(s *site) func() {
		s.silentService()
		s.ingress(annotations, prefix("/", "silent"))
		return func() {
			entry := s.get("/").logged()
			assert.Equal(s.t, "sC", entry["termination"])
			assert.Less(s.t, entry["duration_ms"], 19_000.0, "by default, four tries take 20 s")
		}
	}
}

// stallingPair adds the Service "pair". A request with X-Stall hangs on the app that it names.
func (s *site) stallingPair() (stalled <-chan string) {
	arrived := make(chan string, 16)
	app := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if on := r.Header.Get("X-Stall"); on == name || on == "any" {
				arrived <- name
				<-r.Context().Done()
			}
			echo(name)(w, r)
		}
	}
	s.service("pair", serve(s.t, app("one")), serve(s.t, app("two")))
	return arrived
}

// inBackground sends r n times at once, until stop. It gives the apps that answer.
func (r request) inBackground(n int) (answers <-chan string, stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	apps := make(chan string, n)
	var all sync.WaitGroup
	for range n {
		all.Go(func() {
			if res, err := r.try(ctx); err == nil {
				apps <- res.Seen.App
			}
		})
	}
	return apps, func() { cancel(); all.Wait() }
}

func (s *site) await(apps <-chan string) string {
	select {
	case app := <-apps:
		return app
	case <-time.After(haproxytest.Patience):
		require.FailNow(s.t, "no app got the request")
		return ""
	}
}

// backendScenarios show the settings of a backend that need a busy, slow or silent endpoint.
var backendScenarios = map[string]scenario{
	"nginx connect timeout":           connectTimeout(nginx("proxy-connect-timeout", "100ms")),
	"haproxytech connect timeout":     connectTimeout(haproxytech("timeout-connect", "100")),
	"haproxy-ingress connect timeout": connectTimeout(haproxyIngress("timeout-connect", "100ms")),
	"ewma avoids a busy endpoint": func(s *site) func() {
		stalled := s.stallingPair()
		s.ingress(nginx("load-balance", "ewma"), prefix("/", "pair"))
		return func() {
			_, stop := s.get("/").header("X-Stall", "any").inBackground(1)
			defer stop()
			busy := s.await(stalled)
			assert.Less(s.t, s.get("/").tally(20)[busy], 8, "in turns it would get 10")
		}
	},
	"a full queue overflows": func(s *site) func() {
		s.stallingPair()
		s.ingress(haproxyIngress("affinity", "cookie", "maxconn-server", "1", "maxqueue-server", "1", "timeout-queue", "5m"), prefix("/", "pair"))
		return func() {
			first := s.get("/").send()
			// One is served and one waits. The others have to leave their endpoint.
			answers, stop := s.get("/").header("Cookie", first.Cookies()[0].Name+"="+first.Cookies()[0].Value).
				header("X-Stall", first.Seen.App).inBackground(8)
			defer stop()
			assert.Equal(s.t, map[string]string{"one": "two", "two": "one"}[first.Seen.App], s.await(answers))
		}
	},
	"a check may outlast its interval": func(s *site) func() {
		var host atomic.Value
		s.service("sluggish", serve(s.t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			select {
			case <-time.After(time.Second):
				host.Store(r.Host)
			case <-r.Context().Done():
			}
		})))
		s.ingress(haproxytech("check", "true", "check-http", `GET / HTTP/1.1\r\nHost:\ app.test`, "check-interval", "500ms", "timeout-check", "20s"), prefix("/", "sluggish"))
		return func() {
			eventually(s.t, "a check has waited for its answer", func() bool { return host.Load() == "app.test" })
		}
	},
	"ciphers before TLS 1.3": func(s *site) func() {
		cert, key := s.certificate("server", "secure.test")
		config := &tls.Config{Certificates: []tls.Certificate{keyPair(s.t, cert, key)}, MaxVersion: tls.VersionTLS12}
		s.service("old", serveOn(s.t, listen(s.t, "127.0.0.1:0"), config, echo("old")))
		s.ingress(haproxyIngress("secure-backends", "true", "ssl-ciphers-backend", "ECDHE-ECDSA-AES256-GCM-SHA384:!aNULL"), prefix("/", "old"))
		return func() {
			assert.Equal(s.t, "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", s.get("/").reaches("old").Seen.Cipher)
		}
	},
}
