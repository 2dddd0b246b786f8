package loadgate

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/merge"
)

const listener = "defaults\n  timeout client 1s\nfrontend f\n  bind 127.0.0.1:1\n"

func TestCheck(t *testing.T) {
	bus := events.NewBus()
	gate := New(bus)
	outcomes := events.Subscribe[events.ConfigChecked](bus, "test", events.Every)
	bus.Start()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { gate.Run(ctx) })
	defer running.Wait()
	defer stop()

	for name, tt := range map[string]struct {
		edit       func(*Candidate)
		err        string
		rejectedBy []string
	}{
		"valid":     {edit: func(*Candidate) {}},
		"no tests":  {edit: func(c *Candidate) { c.Spec.ValidationTests, c.Binary = nil, "/nonexistent" }},
		"template":  {func(c *Candidate) { c.Spec.HAProxyConfig.Template = "{{ missing }}" }, "haproxy.cfg:1:4", []string{"template"}},
		"refused":   {func(c *Candidate) { c.Spec.HAProxyConfig.Template += "nonsense\n" }, "test valid: ", []string{"validationtests"}},
		"no binary": {edit: func(c *Candidate) { c.Binary = "/nonexistent" }, err: ErrInconclusive.Error()},
		"skipped": {edit: func(c *Candidate) {
			c.Spec.HAProxyConfig.Template += "nonsense\n"
			c.SkipTest = func(name string) bool { return name == "valid" }
		}},
		"several": {func(c *Candidate) {
			c.Spec.Dataplane.DriftPreventionInterval = "0"
			c.Spec.ValidationTests["valid"].Assertions[0] = merge.Assertion{Type: "jsonpath", JSONPath: "{.a[}"}
		}, "assertions[0].jsonpath", []string{"basic", "jsonpath", "validationtests"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := Candidate{Binary: haproxytest.Oldest(t).Path, Spec: (&merge.Spec{
				HAProxyConfig:   merge.Template{Template: listener},
				ValidationTests: map[string]merge.ValidationTest{"valid": {Assertions: []merge.Assertion{{Type: "haproxy_valid"}}}},
			}).WithDefaults()}
			tt.edit(&c)
			renderer, err := gate.Check(ctx, c)
			if tt.err == "" {
				require.NoError(t, err)
				assert.NotNil(t, renderer)
			} else {
				require.ErrorContains(t, err, tt.err)
			}
			outcome, err := outcomes.Next(ctx)
			require.NoError(t, err)
			assert.Equal(t, tt.rejectedBy, outcome.RejectedBy)
		})
	}
}

func TestSilenceIsInconclusive(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_, err := New(events.NewBus()).Check(ctx, Candidate{})
	assert.ErrorIs(t, err, ErrInconclusive)
}
