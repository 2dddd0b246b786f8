package serve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/savedtest"
)

// childEnv makes the test binary a server that a test can kill.
const childEnv = "PLATEN_TEST_SERVE"

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) == "" {
		goleak.VerifyTestMain(m)
		return
	}
	a := os.Args[1:]
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	fmt.Println(Run(ctx, Options{Paths: a[:1], HAProxy: a[1], StateDir: a[2], Addresses: Addresses{a[3], a[4], a[5]}}))
}

func TestManifestsBecomeTraffic(t *testing.T) {
	for _, haproxy := range []haproxytest.Binary{haproxytest.Oldest(t), haproxytest.Newest(t)} {
		t.Run(haproxy.Version.Series(), func(t *testing.T) {
			t.Parallel()
			testTraffic(t, newSite(t, haproxy))
		})
	}
}

func testTraffic(t *testing.T, s *site) {
	blue, green := backend(t, "blue"), backend(t, "green")
	s.write("web.yaml", service("web", blue)).write("shop.yaml", ingress("shop", "web", "")).serve()
	assert.Equal(t, "200 blue", s.get("http://shop.test/"), "it was ready too soon")
	assert.Equal(t, "200 blue", s.get("https://shop.test/"))
	_, worker := s.pids()
	require.NotZero(t, worker)

	// An endpoint moves, and a route to a known Service comes and goes.
	s.write(".web.yaml.swp", "\x00").write("web.yaml~", "[").write("web.yaml", savedtest.Forms(service("web", green))["UTF-16LE, CRLF"])
	s.await("http://shop.test/", "200 green")
	s.awaitAdmin("/debug/vars/renderProfile", "endpoint")
	s.write("blog.yaml", ingress("blog", "web", ""))
	s.await("http://blog.test/", "200 green")
	s.remove("blog.yaml")
	s.await("http://blog.test/", "404")
	_, sameWorker := s.pids()
	assert.Equal(t, worker, sameWorker, "HAProxy was reloaded")

	// A route is edited to lead to a new Service, and gets a certificate.
	cert, key := haproxytest.Certificate(t, "shop", "shop.test")
	s.write("shop.yaml", ingress("shop", "api", "")+"\n  tls: [{hosts: [shop.test], secretName: shop}]", service("api", blue),
		fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: shop}, stringData: {tls.crt: %q, tls.key: %q}}`, cert, key))
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AppendCertsFromPEM([]byte(cert))
	s.eventually("the certificate", func() bool { return s.request("https://shop.test/", s.opts.HTTPS, trusting) == "200 blue" })

	// A broken file keeps its content, and holds up no other.
	s.write("shop.yaml", "kind: Ingress\nspec: [unclosed")
	s.awaitLog(`shop\.yaml:\d+`)
	s.write("blog.yaml", ingress("blog", "web", ""))
	s.await("http://blog.test/", "200 green")
	assert.Equal(t, "200 blue", s.get("https://shop.test/"))
	assert.Regexp(t, `(?s)^200.*shop\.yaml`, s.admin("/healthz"))

	// The first config of one's own breaks every route, and so is not used.
	s.write("config.yaml", `{apiVersion: haproxy-haptic.org/v1alpha1, kind: HAProxyTemplateConfig, metadata: {name: mine}, spec: {
  libraryRefs: [{name: base, revision: bundled}, {name: ssl, revision: bundled}, {name: ingress, revision: bundled}],
  templateSnippets: {backend-directives-900-mine: {template: "no-such-keyword\n"}}}}`)
	s.awaitLog(`new configuration is not used.*\n.*no-such-keyword`)
	s.write("web.yaml", service("web", blue))
	s.await("http://blog.test/", "200 blue")

	s.awaitAdmin("/metrics", "platen_haproxy_fleet_converged 1")
	assert.Regexp(t, `platen_render_duration_seconds_count [1-9]`, s.admin("/metrics"))
	assert.Contains(t, s.admin("/debug/explain?line=1"), `"template": "haproxy.cfg"`)
	assert.Regexp(t, `shop\.test/ BACKEND:.* <- map-path-prefix-500-ingress:`, s.admin("/debug/explain?format=text&object=Ingress/default/shop"))
	everything := s.admin("/debug/vars/all") + s.log.String()
	assert.Contains(t, everything, "shop.test")
	assert.NotContains(t, everything, strings.Split(key, "\n")[1])

	s.stop()
	assert.False(t, s.listening(), "HAProxy outlived serve")
}

func TestFaultyConfigurationsLeaveTheLastGoodOne(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	good := handWritten("first")
	s := newSite(t, haproxytest.Oldest(t)).write("config.yaml", good).write("a.yaml", ingress("a", "none", "")).serve()

	for i, fault := range []struct{ config, report string }{
		{good + "  colour: blue\n", `config\.yaml:21.*colour`},
		{strings.Replace(good, "i.metadata.name ", "i.metadata.nmae ", 1), `haproxy\.cfg:10:\d+: .*nmae.*\n(.*\n)*.*\^`},
		{good + `      {{ fail("not today") }}`, `haproxy\.cfg:12:\d+: .*not today`},
		{good + "        no-such-keyword\n", `no-such-keyword.*\n  that line comes from haproxy\.cfg:12:`},
		{good + "        bind " + taken.Addr().String() + "\n", taken.Addr().String()},
		{good + "  validationTests: {greets: {assertions: [{type: contains, pattern: absent}]}}", `test greets: `},
	} {
		s.write("config.yaml", fault.config)
		s.awaitLog(fault.report)
		host := fmt.Sprint("b", i)
		s.write("b.yaml", ingress(host, "none", ""))
		s.await("http://"+host+".test/", "200 first")
	}

	s.write("config.yaml", handWritten("second")+"  logging: {level: debug}")
	s.await("http://a.test/", "200 second")
	s.awaitAdmin("/metrics", `platen_config_validated{reason="ValidationSucceeded",status="True"} 1`)
	s.remove("b.yaml")
	s.awaitLog(`level=DEBUG msg=Rendered`)
}

func TestLibraryAmongTheFilesIsFollowed(t *testing.T) {
	t.Parallel()
	library := func(revision, word string) string {
		return `{apiVersion: haproxy-haptic.org/v1alpha1, kind: HAProxyTemplateLibrary, metadata: {name: words},
 spec: {revision: "` + revision + `", templateSnippets: {word: {template: ` + word + `}}}}`
	}
	s := newSite(t, haproxytest.Newest(t)).write("a.yaml", ingress("a", "none", "")).write("library.yaml", library("1", "one")).
		write("config.yaml", handWritten(`{{ render "word" }}`)+`  libraryRefs: [{name: words, revision: "1"}]`).serve()
	s.write("library.yaml", library("1", "two"))
	s.await("http://a.test/", "200 two")
	s.write("library.yaml", library("2", "three"))
	s.awaitLog(`revision`)
	assert.Equal(t, "200 two", s.get("http://a.test/"))
}

func TestBadObjectHurtsOnlyItself(t *testing.T) {
	t.Parallel()
	const bad = "line: no-such-keyword"
	s := newSite(t, haproxytest.Oldest(t)).write("config.yaml", handWritten("hello")).
		write("routes.yaml", ingress("a", "none", ""), ingress("b", "none", bad)).serve()
	assert.Equal(t, "200 hello", s.get("http://a.test/"))
	assert.Regexp(t, "^503", s.get("http://b.test/"))
	s.awaitLog(`msg="Input rejected" resource=ingresses namespace=default name=b .*no-such-keyword`)

	s.write("routes.yaml", ingress("a", "none", bad), ingress("b", "none", bad), ingress("c", "none", ""))
	s.await("http://c.test/", "200 hello")
	assert.Equal(t, "200 hello", s.get("http://a.test/"))
	s.awaitAdmin("/metrics", `platen_rejected_watched_inputs{name="a",namespace="default",resource_type="ingresses"} 1`)
	s.awaitAdmin("/debug/vars/inputRejections", "its last good revision stays in force")

	// A new configuration takes over the revision that was being served.
	s.write("config.yaml", handWritten("again"))
	s.await("http://a.test/", "200 again")

	// Nor is it blamed for an object that goes bad in the same save.
	s.write("config.yaml", handWritten("together"), ingress("d", "none", ""))
	s.await("http://d.test/", "200 together")
	s.write("config.yaml", handWritten("again"), ingress("d", "none", bad))
	s.await("http://d.test/", "200 again")

	s.write("config.yaml", handWritten("again")).write("routes.yaml", ingress("a", "none", ""), ingress("b", "none", ""))
	s.await("http://b.test/", "200 again")
	s.awaitAdmin("/debug/vars/inputRejections", "200 []")
}

func TestFaultAtTheStartIsAnError(t *testing.T) {
	t.Parallel()
	good := handWritten("hello")
	for want, files := range map[string][2]string{
		`other\.yaml:\d+`:     {good, "a: [unclosed"},
		`haproxy\.cfg:12:\d+`: {good + "      {{ missing }}"},
		`no-such-keyword`:     {good + "        no-such-keyword"},
	} {
		s := newSite(t, haproxytest.Oldest(t)).write("config.yaml", files[0]).write("other.yaml", files[1])
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := Run(ctx, s.opts)
		cancel()
		require.Error(t, err, want)
		assert.Regexp(t, want, Describe(err))
	}

	first := newSite(t, haproxytest.Oldest(t)).write("config.yaml", good).serve()
	second := newSite(t, haproxytest.Oldest(t)).write("config.yaml", good)
	second.opts.HTTP = first.opts.HTTP
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	assert.ErrorContains(t, Run(ctx, second.opts), first.opts.HTTP, "two servers shared a port")
}

func TestKilledHAProxyComesBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, haproxytest.Newest(t)).write("config.yaml", handWritten("hello")).write("a.yaml", ingress("a", "none", "")).serve()
	master, _ := s.pids()
	require.NotZero(t, master)
	require.NoError(t, syscall.Kill(master, syscall.SIGKILL))
	s.eventually("a new master", func() bool {
		revived, _ := s.pids()
		return revived != 0 && revived != master
	})
	s.await("http://a.test/", "200 hello")
	s.write("b.yaml", ingress("b", "none", ""))
	s.await("http://b.test/", "200 hello")
}

func TestAnEmptiedStateFolderHeals(t *testing.T) {
	t.Parallel()
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		t.Parallel()
		s := newSite(t, binary).write("config.yaml", handWritten("hello")).write("a.yaml", ingress("a", "none", "")).serve()
		master, _ := s.pids()
		entries, err := os.ReadDir(s.opts.StateDir)
		require.NoError(t, err)
		for _, entry := range entries {
			s.eventually("a deletion", func() bool { return os.RemoveAll(filepath.Join(s.opts.StateDir, entry.Name())) == nil })
		}
		s.write("b.yaml", ingress("b", "none", ""))
		s.eventually("the new route", func() bool {
			assert.Equal(t, "200 hello", s.get("http://a.test/"))
			return s.get("http://b.test/") == "200 hello"
		})
		s.eventually("the same master on a new socket", func() bool {
			now, _ := s.pids()
			return now == master
		})
	})
}

func TestHealthTellsOfAFailingDeployment(t *testing.T) {
	t.Parallel()
	s := newSite(t, haproxytest.Newest(t)).write("config.yaml", handWritten("hello")).write("a.yaml", ingress("a", "none", "")).serve()
	// Every write starts in this folder.
	private := filepath.Join(s.opts.StateDir, ".platen")
	s.eventually("a file in the folder's place", func() bool { return os.RemoveAll(private) == nil && os.WriteFile(private, nil, 0o600) == nil })
	s.write("b.yaml", ingress("b", "none", ""))
	s.awaitAdmin("/healthz", "writing the files")
	require.NoError(t, os.Remove(private))
	s.await("http://b.test/", "200 hello")
	s.eventually("health without a fault", func() bool { return !strings.Contains(s.admin("/healthz"), `"error"`) })
}

func TestHAProxyEndsWhenServeIsKilled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tie a process's life to its parent's")
	}
	t.Parallel()
	s := newSite(t, haproxytest.Oldest(t)).write("config.yaml", handWritten("hello")).write("a.yaml", ingress("a", "none", ""))
	child := exec.CommandContext(t.Context(), os.Args[0], s.dir, s.opts.HAProxy, s.opts.StateDir, s.opts.HTTP, s.opts.HTTPS, s.opts.Admin)
	child.Env = append(os.Environ(), childEnv+"=1", "TMPDIR="+haproxytest.Dir(t))
	require.NoError(t, child.Start())
	s.eventually("readiness", s.ready)
	require.True(t, s.listening())

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	s.eventually("the end of HAProxy", func() bool { return !s.listening() })

	// What the crash left in the state folder is no obstacle.
	assert.Equal(t, "200 hello", s.serve().get("http://a.test/"))
}

func TestQuickstart(t *testing.T) {
	t.Parallel()
	s := newSite(t, haproxytest.Oldest(t))
	ports := strings.NewReplacer("9001", fmt.Sprint(backend(t, "web")), "9002", fmt.Sprint(backend(t, "api")))
	for _, name := range []string{"ingress.yaml", "web.yaml", "api.yaml"} {
		manifest, err := os.ReadFile(filepath.Join("../../examples/quickstart", name))
		require.NoError(t, err)
		s.write(name, ports.Replace(string(manifest)))
	}
	s.serve()
	assert.Equal(t, "200 web", s.get("http://shop.test/"))
	assert.Equal(t, "200 api", s.get("http://shop.test/api/orders"))
	assert.Equal(t, "200 web", s.get("https://shop.test/"))

	// With a state folder, the self-signed certificate lasts.
	certificate := func() []byte {
		conn, err := tls.Dial("tcp", s.opts.HTTPS, &tls.Config{InsecureSkipVerify: true})
		require.NoError(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Raw
	}
	before := certificate()
	s.stop()
	s.serve()
	assert.Equal(t, before, certificate())
}
