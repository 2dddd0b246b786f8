package cli

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/savedtest"
)

const savedConfig = `haproxyConfig:
  template: |
    {% for site in resources.sites.List() %}
    {{ site.metadata.name }} {{ site.spec.host }} {{ site.spec.port + 1 }}
    {% end %}
watchedResources:
  sites: {apiVersion: example.test/v1, resources: sites, indexBy: [metadata.name]}
`

const savedSites = `apiVersion: example.test/v1
kind: Site
metadata: {name: a}
spec: {host: é.test}
---
apiVersion: example.test/v1
kind: Site
metadata: {name: b}
spec: {host: é.test, port: 8}
`

const savedCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
  - name: v1
    served: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {host: {type: string}, port: {type: integer, default: 80}}}}}}
`

// savedForms adds to the encodings of a YAML text the other ways in which it comes.
func savedForms(text string) map[string]string {
	forms := savedtest.Forms(text)
	forms["clean"] = text
	forms["no last line break"] = strings.TrimSuffix(text, "\n")
	forms["empty documents"] = "---\n# nothing\n---\n" + text + "---\n\n---\nnull\n...\n"
	forms["files with byte-order marks, joined"] = "\ufeff# first\n---\n\ufeff" + strings.ReplaceAll(text, "---\n", "\ufeff---\n")
	return forms
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	sites := savedForms(savedSites)
	sites["anchors and merge keys"] = `{apiVersion: v1, kind: List, items: [&a {apiVersion: example.test/v1, kind: Site, metadata: {name: a}, spec: &spec {host: é.test}},
  {<<: *a, metadata: {name: b}, spec: {<<: [*spec], port: 8}}]}`
	sites["JSON with tabs"] = "[\n\t{\"apiVersion\":\t\"example.test/v1\", \"kind\": \"Site\", \"metadata\": {\"name\": \"a\"}, \"spec\": {\"host\": \"\\u00e9.test\"}},\r\n" +
		"\t{\"apiVersion\":\"example.test\\/v1\", \"kind\": \"Site\", \"metadata\": {\"name\": \"b\"}, \"spec\": {\"host\": \"é.test\", \"port\": 8.0}}\n]"
	configs, crds := savedForms(savedConfig), savedForms(savedCRD)
	sites["a bare list"], crds["a bare list"] = savedSites, "- "+strings.ReplaceAll(savedCRD, "\n", "\n  ")
	for form, text := range sites {
		t.Run(form, func(t *testing.T) {
			inputs, schemas := t.TempDir(), t.TempDir()
			for dir, forms := range map[string]map[string]string{inputs: configs, schemas: crds} {
				saved, ok := forms[form]
				if !ok {
					saved = forms["clean"]
				}
				require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(saved), 0o600))
				for _, litter := range []string{".a.yaml.swp", "a.yaml~", "#a.yaml#", "a.yaml.bak", "a.yaml.orig", "._a.yaml", "a.yaml___jb_tmp___", "4913"} {
					require.NoError(t, os.WriteFile(filepath.Join(dir, litter), []byte("\x00: ["), 0o600))
				}
				require.NoError(t, os.Symlink("ann@host.1234", filepath.Join(dir, ".#a.yaml")))
			}
			stdout, stderr, status := runPlaten(t, text, "render", "-f", inputs, "-f", "-", "--schema-dir", schemas, "--haproxy-version", "3.2")
			require.Zero(t, status, stderr)
			assert.Contains(t, stdout, "a é.test 81\nb é.test 9\n")
		})
	}
}

// A custom resource gets such templates from a tool that reads them from files.
func TestTemplatesAsPeopleSaveThem(t *testing.T) {
	rendered := func(save func(string) string) string {
		_, stdout := renderJSON(t, bareConfig(save("global\n  {% if true %}\n  {{ render \"s\" }}\n  {% end %}\n"), fmt.Sprintf(`
templateSnippets: {s: {template: %q}}
maps: {m.map: {template: %q, postProcessing: [{type: template, params: {source: %q}}]}}
files: {400.http: {template: "HTTP/1.0 400 Bad\r\n  {%% if true %%}\r\n\r\n{%% end %%}\r\n"}}`, save("maxconn 1\n"), save("a b\n"), save("{{ input }}c d\n"))), "--haproxy-version", "3.2")
		return stdout
	}
	want := rendered(strings.Clone)
	assert.Contains(t, want, `400 Bad\r\n\r\n`)
	for _, form := range []string{"CRLF", "byte-order mark"} {
		assert.Equal(t, want, rendered(func(text string) string { return savedtest.Forms(text)[form] }), form)
	}
}

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	cert, key := haproxytest.Certificate(t, "shop.test", "shop.test")
	const users = "ann:$6$salt$" + "0123456789012345678901234567890123456789012345678901234567890123456789012345678901234." + "\n"
	rendered := func(save func(string) string) map[string]string {
		data := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(save(text))) }
		out := t.TempDir()
		_, stderr, status := runPlaten(t, fmt.Sprintf(`
{apiVersion: haproxy-haptic.org/v1alpha1, kind: HAProxyTemplateConfig, metadata: {name: c}, spec: {libraryRefs: [
  {name: base, revision: bundled}, {name: ssl, revision: bundled}, {name: ingress, revision: bundled}, {name: nginx-ingress, revision: bundled}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {nginx.ingress.kubernetes.io/auth-type: basic, nginx.ingress.kubernetes.io/auth-secret: shop}}
spec:
  tls: [{hosts: [shop.test], secretName: shop}]
  rules: [{host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: shop}, type: kubernetes.io/tls, data: {tls.crt: %q, tls.key: %q, auth: %q}}
`, data(cert), data(key), data(users)), "render", "-f", "-", "--haproxy-version", "3.2", "--out", out)
		require.Zero(t, status, stderr)
		found := map[string]string{}
		paths, _ := filepath.Glob(filepath.Join(out, "ssl", "*shop*"))
		for _, path := range append(paths, filepath.Join(out, "haproxy.cfg")) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			found[filepath.Base(path)] = strings.ReplaceAll(string(text), out, "")
		}
		return found
	}
	want := rendered(strings.Clone)
	require.Len(t, want, 2)
	require.Contains(t, want["haproxy.cfg"], "user ann password")
	assert.Equal(t, want, rendered(func(text string) string { return savedtest.Forms(text)["UTF-16LE, CRLF"] }))
}
