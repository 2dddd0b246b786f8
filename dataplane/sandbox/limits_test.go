package sandbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/merge"
)

// Limit: An `http` assertion
func TestLimits(t *testing.T) {
	limittest.Heavy(t)
	h, err := New(t.Context(), Options{Binary: haproxytest.Newest(t).Path})
	require.NoError(t, err)
	ask := func(lines string) error {
		config := "defaults\n mode http\n timeout client 5m\nfrontend web\n bind :80\n" + lines
		running, err := h.Start(t.Context(), bundle.Bundle{Config: bundle.NewText(config)})
		if err != nil {
			return err
		}
		defer running.Close()
		_, err = running.Do(t.Context(), merge.HTTPRequest{URL: "http://a.test/"})
		return err
	}
	limittest.At(t, 1000, "more than 1000 binds", func(n int) error { return ask(strings.Repeat(" bind :81\n", n-1)) })
	limittest.Between(t, 57, 63, "no response", func(seconds int) error {
		return ask(fmt.Sprintf(" timeout tarpit %ds\n http-request tarpit\n", seconds))
	})
}
