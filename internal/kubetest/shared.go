package kubetest

import (
	"context"
	"sync"
	"testing"
)

// A Shared is one cluster for all the tests of a package. The first that needs it launches it.
type Shared struct {
	*Cluster
	// Manifests are applied at the launch.
	Manifests string

	once sync.Once
	err  error
}

// Require ends the test unless the cluster runs.
func (s *Shared) Require(t testing.TB) {
	t.Helper()
	s.once.Do(func() {
		ctx := context.Background() // it outlives the test
		if s.Cluster, s.err = Launch(ctx, Options{}); s.err == nil && s.Manifests != "" {
			_, s.err = s.Kubectl(ctx, s.Manifests, "apply", "--server-side", "-f", "-")
		}
	})
	Require(t, s.err)
}

// Main is the body of TestMain: it runs the tests, and then stops the cluster.
func (s *Shared) Main(m *testing.M) {
	m.Run()
	if s.Cluster != nil {
		s.Stop()
	}
}
