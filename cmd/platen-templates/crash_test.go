package main

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/operator/api"
)

// The operator is killed after every single write, before it hears the answer.
// It has only the rights that the chart grants by default.
func TestKilledHalfWay(t *testing.T) {
	in := install(t, "{}")
	s := in.newSpace(t)
	var kill atomic.Pointer[func()]
	g := in.newGateway(t, func(path string) {
		if f := kill.Load(); f != nil && strings.Contains(path, "/"+s.name+"/") && !strings.Contains(path, "/templates/") {
			(*f)()
		}
	})
	limp := func(done func() bool) (lives int) {
		for ; !done(); lives++ {
			if lives > 20 {
				t.Fatalf("the operator makes no progress:\n%s", g.writes.String())
			}
			started := make(chan *process, 1)
			kill.Store(new(func() {
				p := <-started
				p.signal(syscall.SIGKILL)
				started <- p
			}))
			p := g.start(t, "controller")
			started <- p
			s.until("the operator has written", func() bool { return p.life.Err() != nil })
		}
		return lives
	}
	settled := func() bool {
		instance := s.get("TemplateInstance", "app")
		ready, _ := condition(instance, "Ready")
		return ready == "True Reconciled" &&
			instance.Get("status.resolvedTemplateRef.generation").Int() == s.get("Template", "app").Get("metadata.generation").Int()
	}
	exists := func(kind, name string) func() bool { return func() bool { return s.get(kind, name).Exists() } }

	s.template("app", revert, configMap("a", "one"), configMap("b", "one"))
	s.instance("app", "")
	assert.Equal(t, 5, limp(settled), "the finalizer, the tracked kinds, two objects and the status")
	assert.Equal(t, []string{"ConfigMap a", "ConfigMap b"}, s.objects())

	// A Secret is made, and is dropped from the Template before the inventory has it.
	s.template("app", revert, configMap("a", "one"), configMap("b", "one"), secret("unlisted", "x"))
	limp(exists("Secret", "unlisted"))
	s.template("app", revert, configMap("a", "two"))
	limp(settled)
	assert.Equal(t, []string{"ConfigMap a"}, s.objects())
	assert.Equal(t, "two", s.value("a"))

	s.patch("ConfigMap", "a", "data: {v: drifted}")
	limp(func() bool { return s.value("a") == "two" })

	// The same, but the instance is deleted.
	s.template("app", revert, configMap("a", "two"), secret("unlisted", "x"))
	limp(exists("Secret", "unlisted"))
	s.delete("TemplateInstance", "app")
	limp(func() bool { return !exists("TemplateInstance", "app")() })
	assert.Empty(t, s.objects())

	// An operator that is left to live.
	kill.Store(nil)
	s.template("app", "sync: {mode: strict}", configMap("a", "one"), secret("b", "one"))
	s.instance("app", "")
	s.instance("other", "templateRef: {name: app}, serviceAccountRef: {name: deployer}")
	s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	s.template("service", "", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
	s.instance("service", "")
	p := g.start(t, "controller")
	s.ready("app")
	s.fails("other", "ParametersValid", api.ImpersonationNotPermitted, "cannot impersonate")
	s.fails("service", "Applied", api.ApplyFailed, `cannot get resource "services"`)
	s.awaitCondition("Template", "app", "EnforcementActive", "False WebhookInactive", "")
	p.signal(syscall.SIGTERM)
	assert.Equal(t, 0, p.cmd.ProcessState.ExitCode())

	before := g.writes.String()
	g.start(t, "controller")
	s.settle("app")
	assert.NotRegexp(t, "configmaps|secrets", strings.TrimPrefix(g.writes.String(), before), "a restart rewrites no object")
	for _, name := range []string{"app", "other", "service"} {
		s.delete("TemplateInstance", name)
		s.awaitGone("TemplateInstance", name)
	}
}
