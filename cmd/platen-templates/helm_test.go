package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/operator/api"
)

// chartArchive packs a chart named web, with some files added or replaced.
func chartArchive(t *testing.T, extra map[string]string) []byte {
	files := map[string]string{
		"Chart.yaml":          "{apiVersion: v2, name: web, version: 1.0.0}",
		"values.yaml":         "{greeting: hello, extra: false, nested: {kept: default, replaced: default}}",
		"templates/NOTES.txt": "Not a manifest.",
		"templates/_h.tpl":    `{{ define "name" }}{{ .Release.Name }}-web{{ end }}`,
		"templates/main.yaml": configMap(`{{ include "name" . }}`, `"{{ .Values.greeting }} {{ .Values.nested.kept }} {{ .Values.nested.replaced }}"`),
		"templates/more.yaml": "{{ if .Values.extra }}\n" + configMap("extra", "x") + "{{ end }}",
		"templates/hook.yaml": configMap("hook, annotations: {helm.sh/hook: pre-install}", "x"),
	}
	maps.Copy(files, extra)
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressor)
	for name, text := range files {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "web/" + name, Size: int64(len(text)), Mode: 0o644}))
		w.Write([]byte(text))
	}
	require.NoError(t, w.Close())
	require.NoError(t, compressor.Close())
	return archive.Bytes()
}

// serveChart offers an archive as version 1.0.0, in an HTTP repository and in an
// OCI registry, both at /charts of the host that it returns. Version 6.6.6 has
// the wrong digest. If there is a password, it is that of user "reader".
func serveChart(t *testing.T, archive []byte, password string) (host string) {
	digest := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	manifest := func(layer string) []byte {
		return fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`,
			manifestType, layer, len(archive))
	}
	files := map[string][]byte{
		"/charts/index.yaml": fmt.Appendf(nil, "entries: {web: [{version: 6.6.6, urls: [web.tgz], digest: %q}, {version: 1.0.0, urls: [web.tgz], digest: %q}]}",
			digest(nil)[7:], digest(archive)[7:]),
		"/charts/web.tgz":                         archive,
		"/v2/charts/web/manifests/1.0.0":          manifest(digest(archive)),
		"/v2/charts/web/manifests/6.6.6":          manifest(digest(nil)),
		"/v2/charts/web/blobs/" + digest(archive): archive,
		"/v2/charts/web/blobs/" + digest(nil):     archive,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, given, _ := r.BasicAuth()
		switch body, found := files[r.URL.Path]; {
		case password != "" && (user != "reader" || given != password):
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"not `+given+`"}]}`, http.StatusUnauthorized)
		case !found:
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
			if strings.Contains(r.URL.Path, "/manifests/") {
				w.Header().Set("Content-Type", manifestType)
			}
			w.Write(body)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// helmSpec gives the spec of a Template. Repository and helm are more of those maps' members.
func helmSpec(scheme, host, version, repository, helm string) string {
	return fmt.Sprintf(`helm: {chart: {repository: {url: "%s://%s/charts", name: web, version: %s, %s}}, %s}, `, scheme, host, version, repository, helm)
}

const withLogin = "auth: {secretRef: {name: login}}"

func login(data string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {" + data + "}}\n"
}

func helmRelease(s *space, scheme string) {
	host := serveChart(s.t, chartArchive(s.t, nil), canary)
	s.apply(login("username: reader, password: " + canary))
	values := "valuesTemplate: " + quote("extra: {{ .parameters.p }}\nnested: {replaced: {{ .instance.namespace }}}")
	spec := revert + anyNamespace + "parameters: [{name: p, type: bool}], "
	s.template("web", spec+helmSpec(scheme, host, "1.0.0", withLogin, values))
	s.awaitCondition("Template", "web", "DryRunRendered", "True RenderSucceeded", "")

	tenant := s.another()
	tenant.instance("shop", s.templateRef("web")+`parameters: [{name: p, value: "true"}]`)
	tenant.ready("shop")
	assert.Equal(s.t, []string{"ConfigMap extra", "ConfigMap shop-web"}, tenant.objects(), "no hook, and no release state")
	assert.Equal(s.t, "hello default "+tenant.name, tenant.value("shop-web"))

	tenant.instance("shop", s.templateRef("web")+`parameters: [{name: p, value: "false"}]`)
	tenant.awaitGone("ConfigMap", "extra")

	// The download is at hand, but not for one who lacks the password.
	tenant.apply(login("username: reader, password: not-" + canary))
	tenant.template("web", helmSpec(scheme, host, "1.0.0", withLogin, ""))
	template := tenant.awaitCondition("Template", "web", "SourceAccessible", "False RepositoryUnreachable", "401")
	assert.Equal(s.t, "Error", template.Get("status.phase").Str)

	s.template("web", spec+helmSpec(scheme, host, "2.0.0", withLogin, values))
	tenant.fails("shop", "Rendered", api.TemplateExecutionFailed, "no such")
	assert.Equal(s.t, "hello default "+tenant.name, tenant.value("shop-web"))
	tenant.delete("TemplateInstance", "shop")
	tenant.awaitGone("ConfigMap", "shop-web")
}

func TestHelmRender(t *testing.T) {
	t.Parallel()
	host := serveChart(t, chartArchive(t, map[string]string{
		"Chart.yaml":                    "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]}",
		"charts/db/Chart.yaml":          "{apiVersion: v2, name: db, version: 1.0.0}",
		"charts/db/templates/main.yaml": configMap("db", "x"),
		"crds/widgets.yaml":             widgetCRD,
		"templates/about.yaml":          configMap("about", `"{{ .Release.Namespace }} {{ .Capabilities.HelmVersion.Version | trunc 2 }}"`),
	}), canary)
	docker := fmt.Sprintf(`{"auths":{"%s":{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("reader:"+canary)))
	for _, c := range []struct {
		helm, about string
		names       []string
	}{
		{"releaseName: fixed", "default v3", []string{"widgets.example.test", "db", "about", "fixed-web"}},
		{`version: v4, valuesTemplate: "db: {enabled: false}"`, "default v4", []string{"widgets.example.test", "about", "app-web"}},
	} {
		r := run(t, login(".dockerconfigjson: "+quote(docker))+templateYAML("app", helmSpec("oci", host, "1.0.0", withLogin, c.helm))+instanceYAML("app", ""),
			"render", "-f", "-", "--plain-http")
		require.Equal(t, 0, r.status, r.stderr)
		assert.Equal(t, c.names, r.names(t))
		assert.Contains(t, r.stdout, "v: "+c.about)
	}
}

func TestHelmFaults(t *testing.T) {
	t.Parallel()
	const endless = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}"
	for _, c := range []struct {
		name, scheme, version, helm, file, text, flag, want string
		deadline                                            time.Duration
	}{
		{name: "a range of versions", version: "^1.0", want: "not an exact version"},
		{name: "a wrong digest", version: "6.6.6", want: "digest"},
		{name: "a wrong digest in a registry", scheme: "oci", version: "6.6.6", want: "digest"},
		{name: "a repository that is not listed", flag: "--chart-repository=http://HOST/chart", want: "do not name this repository"},
		{name: "values that are no map", helm: `valuesTemplate: "[1]"`, want: "must print a YAML map"},
		{name: "Helm's helpers in the values", helm: `valuesTemplate: "{{ toYaml . }}"`, want: `"toYaml" not defined`},
		{name: "a missing key in the values", helm: `valuesTemplate: "{{ .parameters.no }}"`, want: `no entry for key "no"`},
		{name: "a chart that fails on a secret", helm: `valuesTemplate: "greeting: {{ .parameters.p }}"`,
			file: "templates/bad.yaml", text: "{{ fail .Values.greeting }}", want: "web/templates/bad.yaml:1"},
		{name: "a schema that reads a file", file: "values.schema.json", text: `{"$ref":"other.json"}`, want: "nothing outside itself"},
		{name: "a chart that grows", file: "templates/bad.yaml", text: `{{ $s := repeat 600000000 "x" }}` + endless + "{{ len $s }}", want: "more than 512 MiB"},
		{name: "a chart that loops", file: "templates/bad.yaml", text: endless, deadline: time.Second, want: "deadline exceeded"},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := map[string]string{}
			if c.file != "" {
				files[c.file] = c.text
			}
			host := serveChart(t, chartArchive(t, files), "")
			source := "parameters: [{name: p, value: x}]"
			if strings.Contains(c.name, "secret") {
				source = fromP("secretKeyRef: {name: source, key: v}")
			}
			ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(c.deadline, patience))
			defer cancel()
			flag := strings.ReplaceAll(cmp.Or(c.flag, "--chart-repository="+cmp.Or(c.scheme, "http")+"://HOST"), "HOST", host)
			r := runContext(ctx, secret("source", canary)+
				templateYAML("app", withP+helmSpec(cmp.Or(c.scheme, "http"), host, cmp.Or(c.version, "1.0.0"), "", c.helm))+instanceYAML("app", source),
				"render", "-f", "-", "--plain-http", flag)
			assert.Equal(t, 1, r.status)
			assert.Contains(t, r.stderr, c.want)
			assert.NotContains(t, r.stderr, canary)
			assert.Empty(t, r.stdout)
		})
	}
}
