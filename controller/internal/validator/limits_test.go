package validator

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/validator/validatortest"
	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/merge"
)

// Limit: A validator's request or answer
func TestFrameLimit(t *testing.T) {
	limittest.Heavy(t)
	var padding atomic.Int64
	server := validatortest.Start(t, func(string) string { return validatortest.Valid + strings.Repeat(" ", int(padding.Load())) })
	set := newSet(t, server.Socket, 60000)
	limittest.Between(t, 8<<20-200, 8<<20, "over the limit", func(n int) error {
		_, err := set.Validate(t.Context(), oneFile("general/a", bundle.General, strings.Repeat("x", n)))
		return err
	})
	limittest.At(t, 8<<20, "no verdict.*over the limit", func(n int) error {
		padding.Store(int64(n - len(validatortest.Valid)))
		_, err := set.Validate(t.Context(), plain)
		return err
	})
}

// Limit: Validator requests in flight
func TestRequestsInFlight(t *testing.T) {
	full, requests := make(chan struct{}), new(atomic.Int32)
	server := validatortest.Start(t, func(string) string {
		if requests.Add(1) == 16 {
			close(full)
		}
		<-full
		return validatortest.Valid
	})
	set := New([]merge.Validator{{Name: "v", SocketPath: server.Socket, TimeoutMs: 60000, MaxConnections: 100, Files: []string{"general/*"}}}, "haproxy.cfg")
	defer set.Close()
	var many bundle.Bundle
	for i := range 50 {
		many.Files = append(many.Files, bundle.File{Path: fmt.Sprintf("general/%02d", i)})
	}
	_, err := set.Validate(t.Context(), many)
	require.NoError(t, err)
	assert.EqualValues(t, 16, server.Accepted.Load())
}
