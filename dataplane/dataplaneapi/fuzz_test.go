package dataplaneapi

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// usualReply is that of a healthy API whose worker runs the test's first bundle.
func usualReply(r *http.Request) string {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/info"):
		return `{"api":{"version":"v3.2.1 abc"},"info":{"version":"3.2.1-1"}}`
	case strings.HasSuffix(path, "/storage/maps") && r.Method == http.MethodPost:
		return `{"file":"/etc/haproxy/maps/m","storage_name":"m"}`
	case strings.HasSuffix(path, "/storage/maps"):
		return `[{"file":"/etc/haproxy/maps/m","storage_name":"m"}]`
	case strings.HasSuffix(path, "/storage/maps/m"):
		return "a 1\n"
	case strings.HasSuffix(path, "/entries"):
		return `[{"key":"a","value":"1"}]`
	case strings.HasSuffix(path, "/servers"):
		return `[{"name":"s","address":"10.0.0.1","port":80,"admin_state":"ready"}]`
	}
	return "[]"
}

// FuzzReplies puts one arbitrary reply among the usual ones of a load, a drift check and a
// change. A refused configuration must not pass for applied, and no reply may do lasting harm.
func FuzzReplies(f *testing.F) {
	for i := range uint8(20) {
		f.Add(i, uint16(200), `[{"file":"/x/m","storage_name":"m","name":"t","port":1,"key":"k"}]`)
		f.Add(i, uint16(400), `{"code":400,"message":"[ALERT] parsing [haproxy.cfg:2]: no"}`)
	}
	request := func(entry string, verify bool) dataplane.Request {
		return dataplane.Request{Verify: verify, Deployment: dataplane.Deployment{Bundle: bundle.Bundle{
			Config: bundle.NewText("backend b\n server s 10.0.0.1:80\n"),
			Files:  []bundle.File{{Path: "maps/m", Kind: bundle.Map, Content: bundle.NewText(entry)}},
		}}}
	}
	f.Fuzz(func(t *testing.T, turn uint8, status uint16, reply string) {
		left, loaded := int(turn%32), false
		c := NewClient(Options{Address: "api.test"})
		c.http.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(usualReply(r)))}
			if left--; left == -1 {
				response.StatusCode, response.Body = 200+int(status+200)%400, io.NopCloser(strings.NewReader(reply))
			}
			loaded = loaded || r.URL.Query().Has("force_reload") && response.StatusCode < 300
			return response, nil
		})
		for _, r := range []dataplane.Request{request("a 1\n", false), request("a 1\n", true), request("a 2\n", false)} {
			_, err := c.Apply(t.Context(), r)
			require.True(t, err != nil || loaded)
		}
		left = -1
		_, err := c.Apply(t.Context(), request("a 3\n", false))
		require.NoError(t, err)
	})
}
