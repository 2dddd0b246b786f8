package k8sstore_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/platen-ingress/platen/k8sstore"
)

func labelled(t testing.TB) *k8sstore.Object {
	return object(t, "a/x", `,"labels":{"app":"web","example.org/tier":"5","blank":""}`, `,"spec":{"class":"a=b","n":1,"list":[{"k":"v"}]}`)
}

func TestLabelSelectors(t *testing.T) {
	for selector, want := range map[string]bool{
		"": true, "app=web": true, " app == web , blank= ": true, "app=db": false, "absent=": false,
		"app!=db": true, "app!=web": false, "absent!=x": true,
		"app": true, "absent": false, "!absent": true, "! app": false,
		"app in (db, web)": true, "app in (db)": false, "blank in ()": true, "app in(a,b),blank": false,
		"app notin (db)": true, "app notin (db,web)": false, "absent notin (x)": true,
		"example.org/tier>4": true, "example.org/tier<5": false, "app>1": false,
	} {
		assert.Equal(t, want, empty(t, k8sstore.Options{LabelSelector: selector}).With(labelled(t)).Len() == 1, selector)
	}
}

func TestFieldSelectors(t *testing.T) {
	for selector, want := range map[string]bool{
		"spec.class=a=b": true, " spec.n = 1 ": true, "spec.n==1": true, "spec.n=2": false, "spec.n!=2": true,
		"spec.absent=": false, "spec.absent!=x": false, "metadata.labels.blank=": true,
		`metadata.labels['example.org/tier']=5`: true, `spec.list[?(@.k=="v")].k=v`: true,
	} {
		assert.Equal(t, want, empty(t, k8sstore.Options{FieldSelector: selector}).With(labelled(t)).Len() == 1, selector)
	}
}

func TestCeasingToMatchIsARemoval(t *testing.T) {
	s := empty(t, k8sstore.Options{LabelSelector: "app"}).With(labelled(t))
	require.Equal(t, 1, s.Len())
	assert.Zero(t, s.With(object(t, "a/x", "", "")).Len())
}

func TestBadOptions(t *testing.T) {
	for _, selector := range []string{"a=b,", ",", "a b", "a in b", "a in (b", "!a=b", "=b", "a=b=c", "a>x", "-a", "A.b/c", "a/b/c", "a=b c", "a in (b c)"} {
		_, err := k8sstore.New(k8sstore.Options{LabelSelector: selector})
		assert.ErrorContains(t, err, "labelSelector: ", selector)
	}
	_, err := k8sstore.New(k8sstore.Options{
		IndexBy: []string{"spec.key", "a["}, Namespaces: []string{"a"}, IgnoreFields: []string{"spec", "metadata.name"}, FieldSelector: "x",
	})
	assert.EqualError(t, err, `indexBy[0]: must be metadata.namespace, since namespaces is set
indexBy[1]: invalid path "a[" at character 3: expected an index or a quoted key
ignoreFields[0]: spec would cut the indexed field spec.key
ignoreFields[1]: metadata.name would cut the object's identity
fieldSelector: must be path=value or path!=value`)
}

// FuzzSelectors requires that a label selector means what it does to the API server.
func FuzzSelectors(f *testing.F) {
	f.Add("app in (a,b),!c,d>1", "spec.list[0].k!=v")
	f.Add("app=web, blank==, example.org/tier<7,x notin (a,)", "spec.n=1")
	f.Add("app in (a,\u00a0b)", "")
	o := labelled(f)
	f.Fuzz(func(t *testing.T, label, field string) {
		if s, err := k8sstore.New(k8sstore.Options{FieldSelector: field}); err == nil {
			once := s.With(o)
			require.Same(t, once, once.With(o))
		}
		want, refused := labels.Parse(label)
		s, err := k8sstore.New(k8sstore.Options{LabelSelector: label})
		if strings.Contains(label, "\x00") { // it ends the text for Kubernetes
			return
		}
		require.Equal(t, refused == nil, err == nil, "Kubernetes: %v; here: %v", refused, err)
		if err == nil {
			require.Equal(t, want.Matches(labels.Set{"app": "web", "example.org/tier": "5", "blank": ""}), s.With(o).Len() == 1)
		}
	})
}
