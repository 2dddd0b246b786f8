package pipeline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/validator/validatortest"
	"github.com/platen-ingress/platen/merge"
)

func (h *harness) admit(alias, name string, s spec) ([]string, error) {
	return h.p.Admit(h.ctx, Proposal{APIVersion: "test/v1", Resource: alias, Object: []byte(object(alias, name, s).JSON())})
}

func TestAdmission(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) {
		s.HAProxyConfig.Template += `{% if renderMode == "admission" && admissionSubject["name"] == "who" %}{{ fail(tostring(admissionSubject["store"])) }}{% end %}`
	}).put("routes", "held", spec{"line": badLine}).routes(1).start()
	before := h.p.state.Load().current

	_, err := h.admit("routes", "new", spec{"line": denyLine})
	require.NoError(t, err, "another object's fault counted")
	_, err = h.admit("routes", "held", spec{})
	require.NoError(t, err, "a repair was denied")
	_, err = h.admit("routes", "new", spec{"fail": "just this"})
	require.EqualError(t, err, "just this")
	_, err = h.admit("routes", "who", spec{})
	require.EqualError(t, err, "routes")
	_, err = h.admit("routes", "r00000", spec{"line": badLine})
	require.ErrorContains(t, err, badLine)
	require.NotErrorIs(t, err, ErrNoVerdict)
	_, err = h.admit("secrets", "s", spec{})
	require.ErrorIs(t, err, ErrUnwatched)
	assert.Same(t, before, h.p.state.Load().current)

	// The bad object that has only just come must not count against a good one.
	h.put("routes", "fresh", spec{"line": badLine}).send()
	_, err = h.admit("routes", "new", spec{"line": denyLine})
	require.NoError(t, err)
}

func TestAdmissionWhileNoValidSetExists(t *testing.T) {
	h := newHarness(t, func(s *merge.Spec) { s.HAProxyConfig.Template += badLine + "\n" }).routes(1).follow()
	require.Error(t, h.p.Warm(h.ctx))
	_, err := h.admit("routes", "r00000", spec{"unused": 1})
	require.NoError(t, err, "the output is the same")
	_, err = h.admit("routes", "new", spec{})
	require.ErrorIs(t, err, ErrNoVerdict)
}

func TestAdmissionAsksTheValidators(t *testing.T) {
	server := validatortest.Start(t, func(request string) string {
		if strings.Contains(request, "backend odd") {
			return `{"protocol_version":1,"result":"warning","errors":[],"warnings":[{"path":"haproxy.cfg","message":"odd"}]}`
		}
		return validatortest.Valid
	})
	h := newHarness(t, func(s *merge.Spec) {
		s.Validators = []merge.Validator{{Name: "lint", SocketPath: server.Socket, Files: []string{"*.cfg"}, TimeoutMs: 60000}}
	}).start()
	warnings, err := h.admit("routes", "odd", spec{})
	require.NoError(t, err)
	assert.Equal(t, []string{"validator lint: haproxy.cfg: odd"}, warnings)
	await(h, anyOne[events.AdmissionQueued])

	server.Stop()
	_, err = h.admit("routes", "new", spec{})
	assert.ErrorIs(t, err, ErrNoVerdict)
}
