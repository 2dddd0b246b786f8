package dataplane_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestChecker(t *testing.T) {
	t.Parallel()
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		checker := dataplane.Checker{Binary: binary.Path}
		refusalOf := func(b bundle.Bundle) *dataplane.ValidationError {
			var refusal *dataplane.ValidationError
			require.ErrorAs(t, checker.Check(t.Context(), b), &refusal)
			assert.NotContains(t, refusal.Message, "platen-", "the scratch folder")
			return refusal
		}

		// The base folder need not exist here, and paths into it may be absolute.
		s := newSite(t)
		s.global = `default-path origin "/no such/base"`
		s.served = []string{"certs/default.pem a.test"}
		require.NoError(t, checker.Check(t.Context(), s.bundle()))
		s.global, s.served = "default-path origin /no/base", []string{"/no/base/certs/default.pem a.test"}
		s.frontend = "http-request deny if { path -f /no/base/maps/denied.map }"
		require.NoError(t, checker.Check(t.Context(), s.bundle()))

		s.frontend = "http-request explode"
		refusal := refusalOf(s.bundle())
		assert.Equal(t, []any{dataplane.PhaseCheck, "haproxy.cfg", 20}, []any{refusal.Phase, refusal.File, refusal.Line})
		assert.Contains(t, refusal.Error(), "explode")

		s.frontend = "http-request deny if { src,map_ip(secrets/keys.map) -m found }"
		s.extra = []bundle.File{{Path: "secrets/keys.map", Kind: bundle.SensitiveMap, Content: bundle.NewText("top/secret x\n")}}
		refusal = refusalOf(s.bundle())
		assert.Contains(t, refusal.Message, "secrets/keys.map")
		assert.Contains(t, refusal.Message, "<hidden>")
		assert.NotContains(t, refusal.Message, "top/secret")

		refusal = refusalOf(configOf(idleConfig + "userlist u\n user ann password \"$5$salt$unbalanced\n"))
		assert.NotContains(t, refusal.Message, "$salt$")

		assert.Contains(t, strings.ToLower(refusalOf(configOf("global\n maxconn 1\n")).Message), "listen")
	})
}

func TestCheckerGivesNoVerdictWhenItCannotRun(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range []error{
		dataplane.Checker{Binary: haproxytest.Oldest(t).Path}.Check(cancelled, configOf("nonsense\n")),
		dataplane.Checker{Binary: "no-such-haproxy"}.Check(t.Context(), configOf("nonsense\n")),
	} {
		require.Error(t, err)
		_, verdict := errors.AsType[*dataplane.ValidationError](err)
		assert.False(t, verdict, err)
	}
}
