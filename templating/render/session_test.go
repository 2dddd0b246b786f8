package render_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/render"
)

var steps = flag.Int("steps", 500, "how many random changes to apply for each seed")

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// changeAtRandom draws certificates and keys from pems, which holds them in pairs.
func (c *cluster) changeAtRandom(r *rand.Rand, pems [][2]string) {
	service, ingress := fmt.Sprint("s", r.IntN(6)), fmt.Sprint("i", r.IntN(16))
	slice := fmt.Sprint(service, "-", r.IntN(2))
	secret := fmt.Sprint("k", r.IntN(3))
	switch n := r.IntN(23); {
	case n >= 20:
		const hash = ":$2y$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy"
		pair := pick(r, pems...)
		c.putSecret(secret, pair[0], pick(r, pair[1], pair[1], pems[0][1]), pick(r, "ann"+hash, "bob"+hash, "ann:plain"))
	case n < 8:
		c.putSlice(slice, service, r.IntN(5) > 0, r.Perm(6)[:r.IntN(4)]...)
	case n < 10:
		c.putService(service, pick(r, 80, 80, 81))
	case n < 17:
		const nginx = `,"annotations":{"nginx.ingress.kubernetes.io/`
		c.putIngress(ingress, pick(r, "a.test", "b.test", "*.a.test", "", "not a host"), pick(r, "/", "/x", "/x/", "/y"),
			pick(r, "Prefix", "Exact"), service, fmt.Sprintf("2026-01-0%dT00:00:00Z", 1+r.IntN(3)),
			pick(r, "", "", "", nginx+`proxy-body-size":"1m"}`, nginx+`proxy-body-size":"lots"}`, nginx+`canary":"true"}`,
				nginx+`proxy-connect-timeout":"7"}`, nginx+`use-regex":"true"}`, nginx+`ssl-passthrough":"true"}`,
				nginx+`whitelist-source-range":"10.0.0.0/8"}`, `,"annotations":{"haproxy.org/load-balance":"leastconn"}`,
				nginx+`auth-tls-secret":"`+secret+`"}`, `,"annotations":{"haproxy-ingress.github.io/auth-secret":"`+secret+`"}`),
			pick(r, nil, []string{fmt.Sprint("k", r.IntN(3))})...)
	default:
		target := pick(r, [2]string{"ingresses", ingress}, [2]string{"services", service}, [2]string{"endpoints", slice}, [2]string{"secrets", secret})
		c.stores[target[0]] = c.stores[target[0]].Without(k8sstore.ID{Namespace: "default", Name: target[1]})
	}
}

// flatten reduces a render to what must be the same however it was made.
func flatten(out *render.Output, err error) []any {
	if err != nil {
		return []any{err.Error()}
	}
	all := []any{out.Config.String(), out.Resources, out.StatusPatches, out.Events, out.Warnings}
	for _, f := range out.Files {
		all = append(all, fmt.Sprint(f.Path, f.Kind, f.Ordered, f.NoReload, "\n", f.Content.String()))
	}
	return all
}

func TestSessionEqualsFullRenderOfBundledLibraries(t *testing.T) {
	pems := make([][2]string, 2)
	for i := range pems {
		pems[i][0], pems[i][1] = haproxytest.Certificate(t, "a.test")
	}
	for seed, name := range []string{"typed", "untyped", "typed again", "governed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, r := newCluster(t, name != "untyped"), rand.New(rand.NewPCG(uint64(seed), 3))
			c.extra["statusAddresses"] = []any{"192.0.2.1"}
			if name == "governed" {
				c.extra["governance"] = map[string]any{"rules": map[string]any{"timeout": map[string]any{
					"path": "$.metadata.annotations['haproxy.org/timeout-server']", "default": "9s",
				}}}
			}
			session := c.renderer.NewSession()
			repaired := 0
			for step := range *steps {
				c.changeAtRandom(r, pems)
				in, run := c.input(), session.Render
				if r.IntN(10) == 0 {
					in.Admission, run = &render.Subject{Stores: []string{"ingresses"}, Namespace: "default", Name: fmt.Sprint("i", r.IntN(16))}, session.Preview
				}
				out, err := run(t.Context(), in)
				require.Equal(t, flatten(c.renderer.Render(t.Context(), in)), flatten(out, err), "step %d", step)
				if in.Admission == nil {
					require.NoError(t, err)
					if out.Profile.Repaired {
						repaired++
					}
				}
			}
			assert.Greater(t, repaired, *steps/5, "changes of endpoints should need only a repair")
		})
	}
}

func TestEndpointChangeLeavesAllElseShared(t *testing.T) {
	c := newCluster(t, true)
	for i := range 300 {
		c.putRoute(i)
	}
	session := c.renderer.NewSession()
	before, err := session.Render(t.Context(), c.input())
	require.NoError(t, err)
	c.putSlice("app7-a", "app7", true, 1<<20)
	after, err := session.Render(t.Context(), c.input())
	require.NoError(t, err)

	assert.True(t, after.Profile.Repaired)
	require.Len(t, after.Profile.Ran, 1)
	assert.Equal(t, 1, after.Profile.Ran[0].Count)
	assert.True(t, after.SharesFiles(before.Bundle))
	edits := after.Config.EditsFrom(before.Config)
	require.Len(t, edits, 1)
	assert.Contains(t, edits[0].New, "10.16.0.0:8080")
}
