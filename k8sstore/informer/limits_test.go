package informer_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/informer"
)

// Limit: Bodies kept by an `on-demand` watch
func TestBodyLimit(t *testing.T) {
	limittest.Heavy(t)
	var reads atomic.Int32
	cluster := connect(t, func(c *rest.Config) {
		c.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if strings.Contains(r.URL.Path, "/configmaps/") {
					reads.Add(1)
				}
				return next.RoundTrip(r)
			})
		})
	})
	var objects []string
	for i := range 257 {
		objects = append(objects, fmt.Sprint("many/m", i, " many x"))
	}
	apply(t, objects...)
	store := run(t, cluster, informer.Options{Options: k8sstore.Options{KeysOnly: true, LabelSelector: "l=many"}, BodyTTL: time.Hour})
	require.Eventually(t, func() bool { return store.Snapshot().Len() == 257 }, patience, poll)
	readsFor := func(n int) int32 {
		for i := range n {
			found, err := store.View(store.Snapshot()).Fetch(t.Context(), "many", fmt.Sprint("m", i))
			require.NoError(t, err)
			require.Len(t, found, 1)
		}
		return reads.Swap(0)
	}
	assert.Equal(t, []int32{256, 0, 1, 1}, []int32{readsFor(256), readsFor(256), readsFor(257), readsFor(1)})
}
