package pipeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/merge"
)

func TestBadChangesAreHeldAndTheRestFlows(t *testing.T) {
	for name, bad := range map[string]spec{"template": {"fail": "no way"}, "haproxy": {"line": badLine}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t).put("routes", "old", spec{"line": "retries 1"}).start()
			h.put("routes", "old", bad).put("routes", "new", bad).put("routes", "good", spec{}).send()
			h.awaitHeld("routes/new", "routes/old")
			h.awaitServing("backend good")
			assert.Contains(t, h.serving(), "retries 1")
			assert.NotContains(t, h.serving(), "backend new")
			all := await(h, func(e events.InputsRejected) bool { return len(e.All) == 2 }).All
			assert.Regexp(t, "no way|"+badLine, all[0].Reason)
			assert.Equal(t, []string{"it is inactive", "its last good revision stays in force"}, []string{all[0].Effect, all[1].Effect})

			h.put("endpoints", "old", spec{"port": 2000}).send()
			h.awaitServing("s2000")
			h.put("routes", "old", spec{"line": "retries 2"}).remove("routes", "new").send()
			h.awaitServing("retries 2")
			h.awaitHeld()
			assert.False(t, h.everServed(badLine))
			assert.Empty(t, seen[events.RenderFailed](h))
		})
	}
}

func TestDeletionIsHeldUntilNothingNeedsTheObject(t *testing.T) {
	h := newHarness(t).put("routes", "a", spec{}).put("policies", "uses-a", spec{"line": "default_backend a"}).start()
	h.remove("routes", "a").send()
	h.awaitHeld("routes/a")
	assert.Contains(t, h.serving(), "backend a\n")
	h.remove("policies", "uses-a").send()
	h.awaitHeld()
	h.awaitGone("backend a")
}

func TestChangesThatNeedEachOtherSurviveABadOne(t *testing.T) {
	h := newHarness(t).start()
	h.put("routes", "a", spec{"line": "server x 127.0.0.1:1 check\n  server y 127.0.0.1:1 track c/x"}).
		put("routes", "b", spec{"line": badLine}).
		put("routes", "c", spec{"line": "server x 127.0.0.1:1 check\n  server y 127.0.0.1:1 track a/x"}).send()
	h.awaitServing("track a/x")
	h.awaitHeld("routes/b")
}

func TestColdStartIsolatesInFewTrials(t *testing.T) {
	h := newHarness(t).routes(256).put("routes", "r00100", spec{"line": badLine}).put("routes", "r00200", spec{"fail": "no"}).start()
	h.awaitHeld("routes/r00100", "routes/r00200")
	assert.Equal(t, 254, strings.Count(h.serving(), "backend "))
	assert.LessOrEqual(t, h.checks(events.Isolation), 2*8+2)
}

func TestTemplateFaultIsNotMistakenForBadObjects(t *testing.T) {
	for name, edit := range map[string]func(*merge.Spec){
		"always": func(s *merge.Spec) { s.HAProxyConfig.Template += badLine + "\n" },
		"for each route": func(s *merge.Spec) {
			s.HAProxyConfig.Template = strings.Replace(s.HAProxyConfig.Template, "balance", badLine, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, edit).routes(2).follow()
			h.lead(h)
			require.ErrorContains(t, h.p.Warm(h.ctx), badLine)
			assert.Nil(t, await(h, anyOne[events.RenderFailed]).LastGood.Output)
			assert.Empty(t, h.serving())
		})
	}
}

func TestColdStartKeepsAnObjectThatTheTemplatesInsistOn(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) {
		s.HAProxyConfig.Template += `{% if len(resources.patterns.List()) == 0 %}{{ fail("no pattern") }}{% end %}`
	}).routes(1).put("patterns", "p", spec{"regexp": "x"}).put("routes", "bad", spec{"fail": "no"}).start()
	h.awaitHeld("routes/bad")
	assert.Contains(t, h.serving(), "backend r00000")
}

func TestBadSecretNeverOpensItsRoute(t *testing.T) {
	h := newHarness(t).routes(1).put("routes", "private", spec{}).put("secrets", "private", spec{"line": denyLine}).start()
	h.put("secrets", "private", spec{"line": badLine}).send()
	h.awaitHeld("secrets/private")
	assert.Contains(t, h.serving(), denyLine)

	// After a restart the good revision is gone, so the route must go.
	restarted := newHarness(t)
	restarted.stores = h.stores
	restarted.start().awaitHeld("routes/private")
	assert.Contains(t, restarted.serving(), "backend r00000")
	assert.False(t, restarted.everServed("backend private"))

	restarted.put("secrets", "private", spec{"line": denyLine}).send()
	restarted.awaitServing("backend private")
	assert.Contains(t, restarted.serving(), denyLine)
}

func TestSecretThatFailsByItselfTakesItsRoutesAlongAtAColdStart(t *testing.T) {
	listSecrets := func(s *merge.Spec) {
		s.HAProxyConfig.Template += "backend all\n{% for _, s := range resources.secrets.List() %}\n  {{ s.spec.line }}\n{% end %}\n"
	}
	objects := func(h *harness) *harness {
		return h.routes(3).put("routes", "private", spec{}).put("secrets", "private", spec{"line": badLine})
	}
	first := objects(newHarness(t, listSecrets)).start()
	assert.Equal(t, "it is inactive, and so is routes ns/private", await(first, anyOne[events.InputsRejected]).All[0].Effect)

	h := objects(newHarness(t, listSecrets))
	h.cfg.Previous = first.p
	h.start().put("secrets", "private", spec{"line": "still-wrong"}).send()
	await(h, func(e events.InputsRejected) bool {
		return len(e.All) == 1 && strings.Contains(e.All[0].Reason, "still-wrong")
	})
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")
	assert.False(t, first.everServed("backend private") || h.everServed("backend private"))

	h.put("secrets", "private", spec{"line": denyLine}).send()
	h.awaitServing("backend private")
	assert.Regexp(t, `backend private\s+balance roundrobin\s+`+denyLine, h.serving())
}

func TestBadPolicyTakesItsTargetOutOfService(t *testing.T) {
	policy := func(line string) spec {
		return spec{"line": line, "targetRefs": []spec{{"kind": "routes", "name": "r00000"}, {"kind": "routes", "name": "r00001", "namespace": "other"}}}
	}
	for _, cold := range []bool{true, false} {
		h := newHarness(t).routes(2)
		if cold {
			h.put("policies", "p", policy(badLine)).start()
			assert.False(t, h.everServed("backend r00000"))
		} else {
			h.start().put("policies", "p", policy(badLine)).send()
		}
		h.awaitHeld("policies/p")
		h.awaitGone("backend r00000")
		assert.Contains(t, h.serving(), "backend r00001")

		h.put("policies", "p", policy(denyLine)).send()
		h.awaitServing("backend r00000")
		assert.Contains(t, h.serving(), denyLine)
	}
}

func TestChangeThatThePodsRefuseIsHeld(t *testing.T) {
	h := newHarness(t).routes(1)
	h.refuse = "bind 127.0.0.1:2"
	h.start().put("policies", "port", spec{"line": h.refuse}).put("routes", "innocent", spec{"line": denyLine}).send()
	assert.ErrorContains(t, await(h, func(d events.Deployed) bool { return d.Err != nil }).Err, "port is taken")
	h.awaitServing("backend innocent")
	h.awaitHeld("policies/port")
	h.put("endpoints", "r00000", spec{"port": 2000}).send()
	h.awaitServing("s2000")
}

func TestSuccessorInheritsWhatIsInForce(t *testing.T) {
	old := newHarness(t).routes(1).put("routes", "a", spec{"line": denyLine}).start()
	old.put("routes", "a", spec{"line": badLine}).send()
	old.awaitHeld("routes/a")
	old.eventually("the hold to be shared", func() bool { return len(old.p.state.Load().held) == 1 })
	successor := func(from, to string) *harness {
		h := newHarness(t, func(s *merge.Spec) {
			s.HAProxyConfig.Template = strings.Replace(s.HAProxyConfig.Template, from, to, 1)
			s.WatchedResourcesIgnoreFields = []string{"status"} // other stores, of the same objects
		})
		h.cfg.Previous = old.p
		return h.routes(1).put("routes", "a", spec{"line": badLine})
	}

	good := successor("roundrobin", "leastconn").put("routes", "unseen", spec{"line": badLine}).start()
	good.awaitHeld("routes/a", "routes/unseen")
	assert.Regexp(t, `backend a\s+balance leastconn\s+`+denyLine, good.serving())

	// This one fails on an object that has been served so far.
	bad := successor("server s", badLine+" s").follow()
	assert.Error(t, bad.p.Warm(bad.ctx))
}

// However good and bad changes interleave with trials, the pipeline ends with
// the bad objects held, all the others current, and nothing bad ever reloaded.
func TestRandomChangesConverge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	h := newHarness(t).start()
	want := map[string]string{} // by object: the text that it should yield, or "" if it is bad
	for round := range 6 {
		for step := range 12 {
			name, n := fmt.Sprint("r", random.IntN(4)), 1000+round*100+step
			switch random.IntN(8) {
			case 0:
				h.put("routes", name, spec{"line": badLine})
				want["routes/"+name] = ""
			case 1:
				h.put("routes", name, spec{"fail": "no"})
				want["routes/"+name] = ""
			case 2:
				h.put("patterns", name, spec{"regexp": fmt.Sprint("(", n)})
				want["patterns/"+name] = ""
			case 3:
				h.remove("routes", name)
				delete(want, "routes/"+name)
			case 4:
				h.put("patterns", name, spec{"regexp": fmt.Sprint("^/", n)})
				want["patterns/"+name] = fmt.Sprint("^/", n)
			case 5:
				h.put("endpoints", name, spec{"port": n})
			default:
				h.put("routes", name, spec{"line": fmt.Sprint("retries ", n)})
				want["routes/"+name] = fmt.Sprint("retries ", n)
			}
			if random.IntN(2) == 0 {
				h.send()
			}
		}
		h.send()
		h.eventually(fmt.Sprint("round ", round, ": ", want), func() bool {
			var bad []string
			for id, text := range want {
				if text == "" {
					bad = append(bad, id)
				} else if !strings.Contains(h.serving(), text) {
					return false
				}
			}
			slices.Sort(bad)
			s := h.p.state.Load()
			return slices.Equal(h.held(), bad) && !s.busy && len(s.current.inputs["endpoints"].snapshot.Changes(h.stores["endpoints"].Snapshot)) == 0 &&
				h.serving() == textOf(s.current.output.Bundle) && !strings.Contains(h.serving(), "\n(")
		})
	}
	assert.False(t, h.everServed(badLine))
}
