package informer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
)

// BenchmarkList measures what a first list costs beyond reading it.
func BenchmarkList(b *testing.B) {
	objects := make([][]byte, 1000)
	for i := range objects {
		objects[i] = fmt.Appendf(nil, `{"kind":"EndpointSlice","apiVersion":"discovery.k8s.io/v1","metadata":{"name":"web-%d","namespace":"shop",`+
			`"resourceVersion":"%[1]d","labels":{"kubernetes.io/service-name":"web-%[1]d"},"managedFields":[{"fieldsV1":{%s"f:ports":{}}}]},`+
			`"addressType":"IPv4","endpoints":[{"addresses":["10.0.0.1"],"conditions":{"ready":true}}],"ports":[{"name":"http","port":8080}]}`,
			i, strings.Repeat(`"f:field":{},`, 25))
	}
	b.ReportAllocs()
	for b.Loop() {
		store, err := new(Cluster).NewStore(Resource{}, Options{Options: k8sstore.Options{
			IndexBy:      []string{"metadata.namespace", `metadata.labels.kubernetes\.io/service-name`},
			IgnoreFields: []string{"metadata.managedFields"},
		}})
		require.NoError(b, err)
		feed, listed := sink{Store: store}, make([]k8sstore.Change, len(objects))
		for i, object := range objects {
			listed[i], _ = feed.Decode(object)
		}
		feed.Replace(listed)
		require.Equal(b, len(objects), store.Snapshot().Len())
	}
}
