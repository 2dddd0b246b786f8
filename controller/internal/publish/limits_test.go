package publish

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/statuspatch"
)

// Limit: Status writes
func TestStatusRate(t *testing.T) {
	limittest.Heavy(t)
	s := newStatusScene(t, nil, "a")
	s.show(statuspatch.Deployed, s.patch("a", states("1"))) // by now the client knows the resource
	// A real server would be slower than the limit, so the writes go nowhere.
	s.cutOff.Store(true)
	var patches []statuspatch.Patch
	for i := range 800 {
		patches = append(patches, s.patch(fmt.Sprint("r", i), states("1")))
	}
	start := time.Now()
	s.status.Show(patches, s.stores(), statuspatch.Deployed)
	for i := range patches {
		require.ErrorContains(t, s.status.sync(t.Context(), targetOf(&patches[i])), "cut off")
	}
	assert.InDelta(t, 3.2, time.Since(start).Seconds(), 0.5)
}

// Limit: Events
func TestEventLimits(t *testing.T) {
	limittest.Heavy(t)
	s := newScene(t)
	e := NewEvents(s.client, "test", quiet)
	for i := range 1001 {
		e.Emit(s.owner.Warning(fmt.Sprint("R", i), strings.Repeat("x", 1024+i%2)))
	}
	start := time.Now()
	drain(s, e.queue, e.sync)
	assert.Greater(t, time.Since(start), (1000-26)*time.Second/25)
	messages := s.list(kube.Events, "message")
	assert.Len(t, messages, 1000)
	for _, message := range messages {
		require.Len(t, message, 1024)
	}
}

// Limit: One published file
func TestFileSizeLimit(t *testing.T) {
	limittest.Heavy(t)
	s := newScene(t)
	sets := s.newSets()
	publish := func(content string) error {
		if err := sets.sync(t.Context(), s.outputState(sampleBundle(content))); err != nil {
			return err
		}
		_, err := Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
		require.NoError(t, err, "what is published can be read")
		return nil
	}
	limittest.At(t, 64<<20, "larger than 64 MiB", func(n int) error { return publish(strings.Repeat("x", n)) })
	limittest.Between(t, 1000<<10, 1200<<10, "too large", func(n int) error {
		noise := make([]byte, n)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		return publish(string(noise))
	})
}

// Limit: Files listed by a HAProxyCfg
// Cap: 3072 MiB
func TestFileCountLimit(t *testing.T) {
	limittest.Heavy(t)
	s := newScene(t)
	sets := s.newSets()
	for _, n := range []int{5500, 6500} {
		b := &bundle.Bundle{Config: bundle.NewText("global\n")}
		for i := range n {
			// A name as long as those that the bundled libraries make.
			b.Files = append(b.Files, bundle.File{Path: fmt.Sprintf("ssl/some-team-namespace_some-application-name-%05d-tls_0123456789ab.pem", i), Kind: bundle.Cert})
		}
		require.NoError(t, sets.sync(t.Context(), s.outputState(b)))
		listed := s.field(s.ref(api.Cfgs, api.CfgName(s.owner.Name)), "status.auxiliaryFiles.sslCertificates.#")
		assert.Equal(t, map[int]string{5500: "5500"}[n], listed)
		loaded, err := Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
		require.NoError(t, err)
		assert.Equal(t, n, len(loaded.Files))
	}
}
