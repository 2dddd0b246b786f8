package playground

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/savedtest"
)

func newHandler(files ...File) http.Handler {
	return Handler(Options{Token: "key", Version: capabilities.Version{Major: 3, Minor: 4}, Files: files})
}

// post sends a call as the page does, except for the headers given.
func post(t *testing.T, h http.Handler, path string, c call, headers ...string) *httptest.ResponseRecorder {
	body, err := json.Marshal(c)
	require.NoError(t, err)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1:8484/api/"+path, strings.NewReader(string(body)))
	r.Header.Set("Authorization", "Bearer key")
	r.Header.Set("Origin", "http://127.0.0.1:8484")
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func renderConfig(t *testing.T, text string) (r rendered) {
	w := post(t, newHandler(), "render", call{Files: []File{{"config.yaml", text}}})
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &r), w.Body.String())
	return r
}

func TestOnlyThePageItselfIsServed(t *testing.T) {
	for _, tt := range []struct {
		headers []string
		status  int
	}{
		{nil, http.StatusOK},
		{[]string{"Host", "localhost:9000", "Origin", "http://localhost:9000"}, http.StatusOK},
		{[]string{"Origin", "http://other.example"}, http.StatusForbidden},
		{[]string{"Origin", "http://127.0.0.1:9000"}, http.StatusForbidden},
		{[]string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
		{[]string{"Host", "other.example:8484", "Origin", "http://other.example:8484"}, http.StatusForbidden},
		{[]string{"Authorization", "Bearer guess"}, http.StatusUnauthorized},
	} {
		assert.Equal(t, tt.status, post(t, newHandler(), "examples", call{}, tt.headers...).Code, tt.headers)
	}
	huge := call{Files: []File{{"a.yaml", strings.Repeat("#", MaxInput+1)}}}
	assert.Equal(t, http.StatusRequestEntityTooLarge, post(t, newHandler(), "render", huge).Code)
}

func TestFetchIsOff(t *testing.T) {
	var asked atomic.Bool
	source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer source.Close()
	r := renderConfig(t, fmt.Sprintf("haproxyConfig:\n  template: |\n    {{ http.Fetch(%q) }}\n", source.URL))
	require.Len(t, r.Problems, 1)
	assert.Contains(t, r.Problems[0].Message, "turned off")
	assert.False(t, asked.Load())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"haproxyConfig:\n  template: |\n    global\n    {{ 1 }}\n", "haproxyConfig:\n  template: |\n\n    a {{ nope }}\n"} {
		want := renderConfig(t, text)
		for _, form := range []string{"CRLF", "byte-order mark"} { // a page sends UTF-8
			got := renderConfig(t, savedtest.Forms(text)[form])
			assert.Equal(t, want.Problems, got.Problems, form)
			assert.Equal(t, want.Outputs, got.Outputs, form)
		}
	}
}

func TestProblemsAreAtTheirLines(t *testing.T) {
	for text, want := range map[string][][2]int{
		"haproxyConfig:\n  template: | # main\n\n    global\n      {{ one }}\n    {{ two }}\n": {{5, 10}, {6, 8}},
		"\nhaproxyConfig: {template: \"global\\n{{ one }}\"}\n":                                {{2, 0}},
		"haproxyConfig: {template: a}\nmaps: []\nfils: {}\n":                                   {{2, 0}, {3, 0}},
		"haproxyConfig: {template: a}\n\tmaps: {}\n":                                           {{2, 0}},
	} {
		r := renderConfig(t, text)
		var got [][2]int
		for _, p := range r.Problems {
			assert.Equal(t, "config.yaml", p.At.File)
			got = append(got, [2]int{p.At.Line, p.At.Column})
		}
		assert.Equal(t, want, got, text)
		assert.Nil(t, r.Outputs)
	}
}

func TestOutputsHoldNoSecret(t *testing.T) {
	r := renderConfig(t, `{haproxyConfig: {template: "user ann password hunter2"}, sslCertificates: {a.pem: {template: hunter2}}}`)
	require.Len(t, r.Outputs, 2)
	assert.NotContains(t, fmt.Sprint(r), "hunter2")
}

func TestProblemsHoldNoSecret(t *testing.T) {
	for _, use := range []string{`fail("with " + pin)`, `recordEvent(secret, "Seen", "with " + pin)`} {
		r := renderConfig(t, `apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: c}
spec:
  watchedResources: {secrets: {apiVersion: v1, resources: secrets, indexBy: [metadata.name]}}
  haproxyConfig:
    template: |
      {% secret := resources.secrets.GetSingle("s") %}{% pin, _ := b64decode(secret.data["pin"]) %}{{ `+use+` }}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: Zq7x}}`)
		require.Len(t, r.Problems, 1, use)
		assert.Contains(t, r.Problems[0].Message, "with <redacted>")
	}
}

func TestTheUsersFilesOpenFirstAndRender(t *testing.T) {
	h := newHandler(File{"web.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web}}"})
	var all []example
	require.NoError(t, json.Unmarshal(post(t, h, "examples", call{}).Body.Bytes(), &all))
	require.Greater(t, len(all), 2)
	assert.Equal(t, []string{"Your files", "From scratch"}, []string{all[0].Title, all[1].Title})

	c := call{Files: append(all[0].Templates, all[0].Manifests...)}
	assert.Contains(t, post(t, h, "render", c).Body.String(), "frontend http")
	assert.Contains(t, post(t, h, "check", c).Body.String(), "needs HAProxy")
}
