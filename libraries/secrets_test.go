package libraries_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/shown"
)

// A plain file that needed masking would be published as a Secret, and so be out of sight.
func TestPlainFilesHoldNoSecret(t *testing.T) {
	in, err := defaults()
	require.NoError(t, err)
	var s site
	s.t, s.ns, s.host = t, "n", "a.test"
	s.add(serviceObject("n", "a"))
	s.certificate("site", s.host)
	s.secret("users", "auth", "ann:$6$salt$"+filler(86))
	withTLS(s.ingress(nginx("auth-type", "basic", "auth-secret", "users", "auth-tls-secret", "site", "auth-url", "http://gate.test/")), "site", s.host)
	var secrets shown.Secrets
	input := inputFor(t, append(s.objects, gateway("edge", httpListener), httpRoute("b", "{%s}", to("a"))), nil)
	input.Stores = secrets.Observe(in.Spec, input.Stores)
	out, err := typedRenderer(t).Render(t.Context(), input)
	require.NoError(t, err)
	assert.Contains(t, secrets.Mask(out.Config.String()), "user ann password <redacted>")
	for _, f := range out.Files {
		if text := f.Content.String(); !f.Kind.Sensitive() && f.Kind != bundle.CAFile { // those are Secrets anyway
			assert.Equal(t, text, secrets.Mask(text), f.Path)
		}
	}
}
