package libraries_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/dataplaneapi"
	"github.com/platen-ingress/platen/internal/dataplaneapitest"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// The Data Plane API picks each file's folder, and rewrites names that it does not like.
func TestEveryFileFitsTheDataPlaneAPI(t *testing.T) {
	t.Parallel()
	binary := haproxytest.Newest(t)
	h := haproxytest.Start(t, binary, bundle.Bundle{Config: bundle.NewText("frontend idle\n timeout client 1s\n bind unix@idle.sock\n")})
	credentials := func() (string, string) { return "admin", password }
	client := dataplaneapi.NewClient(dataplaneapi.Options{
		Address: dataplaneapitest.Start(t, binary, h, dataplaneapitest.Options{Credentials: credentials}), Credentials: credentials,
	})
	defer client.Close()

	p := newProxy(t, binary, nil) // for its addresses and requests alone
	sites, _ := prepare(t, allScenarios())
	objects := append(objectsOf(sites), serviceObject("n", "a"), sliceObject("n", "a", "a", serve(t, echo("a")), nil), simpleIngress("a", 0, nil, "a"))
	apply := func(objects ...object) dataplane.Mode {
		in := inputFor(t, objects, p.settings)
		in.BaseDir = h.Dir
		out, err := p.session.Render(t.Context(), in)
		noTemplateError(t, err)
		result, err := client.Apply(t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: out.Bundle}})
		require.NoError(t, err)
		t.Logf("%s: %q", result.Mode, result.Reasons)
		return result.Mode
	}
	apply(objects...)
	p.get(t, "a.test", "/").tls().reaches("a")
	assert.Equal(t, dataplane.ModeRuntime, apply(append(objects, simpleIngress("new", 1, nil, "a"))...))
	p.get(t, "new.test", "/").reaches("a")
}
