package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
)

func service(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: %s\n", name)
	}
	return text.String()
}

func write(t testing.TB, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func names(files ...*File) (found []string) {
	for _, f := range files {
		for _, m := range f.Manifests {
			found = append(found, m.Object.Name())
		}
	}
	return found
}

func TestReadFindsManifests(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"d/a.yaml", "d/sub/b.YML", "d/c.json", "elsewhere/e.yaml", "given.txt"} {
		write(t, path, service(filepath.Base(path)))
	}
	for _, path := range []string{"d/.a.yaml.swp", "d/.#a.yaml", "d/#a.yaml#", "d/a.yaml~", "d/.git/x.yaml", "d/README.md"} {
		write(t, path, "\x00")
	}
	require.NoError(t, os.Symlink("../elsewhere", "d/link"))
	require.NoError(t, os.Symlink("..", "d/sub/loop"))

	read, err := Read(t.Context(), []string{"given.txt", "-", "d/", "./d/a.yaml"}, strings.NewReader(service("piped")))
	require.NoError(t, err)
	assert.Equal(t, []string{"given.txt", "piped", "c.json", "e.yaml", "b.YML", "a.yaml"}, names(read...))
}

func TestReadReportsEveryFile(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "d/broken.yaml", "a: b: c")
	write(t, "d/huge.yaml", "")
	require.NoError(t, os.Truncate("d/huge.yaml", maxFileBytes+1))
	require.NoError(t, os.Symlink("nowhere", "d/link.yaml"))
	_, err := Read(t.Context(), []string{"d", "absent"}, nil)
	assert.EqualError(t, err, `absent: no such file or directory
d/broken.yaml:1: invalid YAML: mapping values are not allowed in this context
d/huge.yaml: larger than 128 MiB; split it into several files
d/link.yaml: no such file or directory`)
}

func TestParseLists(t *testing.T) {
	f, err := Parse("f", []byte(`
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Service, metadata: {name: a}}]}]}
---
{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: b}}]}
---
{apiVersion: v1, kind: List, items: null}
---
- {apiVersion: example.org/v1, kind: AllowList, metadata: {name: c}}
`))
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, names(f))
	assert.Equal(t, `{"apiVersion":"v1","kind":"Service","metadata":{"name":"b"}}`, f.Manifests[1].Object.JSON())
	assert.Equal(t, 4, f.Manifests[1].Line())

	_, err = Parse("f", []byte("text\n---\napiVersion: v1\n---\nkind: Service\n---\nreplicas: 1\n---\nhaproxyConfig: {tmplate: x}\n---\nkind: service"))
	assert.EqualError(t, err, `f:1: expected a Kubernetes object, found a string
f:3: the object has no kind
f:5: the object has no apiVersion
f:7: not a Kubernetes object: it has no apiVersion and no kind
f:9: spec.haproxyConfig: unknown field "tmplate"; did you mean "template"?
f:11: "service" is not a kind: one starts with a capital and has only ASCII letters and digits`)
}

func newStores(t testing.TB) *Stores {
	t.Helper()
	s, err := NewStores(&merge.Spec{WatchedResources: map[string]merge.Watch{
		"all":       {APIVersion: "v1", Resources: "services"},
		"labelled":  {APIVersion: "v1", Resources: "services", LabelSelector: "from"},
		"ingresses": {APIVersion: "networking.k8s.io/v1", Resources: "ingresses"},
		"policies":  {APIVersion: "example.org/v1", Resources: "policies"},
	}}, schema.Embedded())
	require.NoError(t, err)
	return s
}

func put(t *testing.T, s *Stores, path, text string) (warnings, err error) {
	t.Helper()
	f, err := Parse(path, []byte(text))
	require.NoError(t, err)
	list, err := s.Put(f)
	return errors.Join(list...), err
}

func TestStoresRouteByGroupAndPlural(t *testing.T) {
	s := newStores(t)
	warnings, err := put(t, s, "f", service("a")+`---
{apiVersion: example.org/v2, kind: Policy, metadata: {name: p}}
---
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: other}}
---
{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}
---
{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: old}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingres, metadata: {name: typo}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
`)
	require.NoError(t, err)
	assert.EqualError(t, warnings, `f:13: Ingress old: skipped, since nothing watches this kind in extensions/v1beta1; the nearest watch is on ingresses.networking.k8s.io
f:15: Ingres typo: skipped, since nothing watches this kind in networking.k8s.io/v1; the nearest watch is on ingresses.networking.k8s.io`)
	for alias, want := range map[string]int{"all": 1, "labelled": 0, "ingresses": 0, "policies": 1} {
		assert.Equal(t, want, s.Snapshots()[alias].Len(), alias)
	}
}

func TestTheLaterFileWinsWhicheverComesFirst(t *testing.T) {
	s := newStores(t)
	web := k8sstore.ID{Namespace: "default", Name: "web"}
	put(t, s, "b", service("web")+"  labels: {from: b}")
	warnings, err := put(t, s, "a", service("web"))
	require.NoError(t, err)
	assert.EqualError(t, warnings, "b:2: Service web: replaces the one at a:2")
	assert.NotNil(t, s.Snapshots()["labelled"].Get(web))

	s.Remove("b")
	assert.Nil(t, s.Snapshots()["labelled"].Get(web))
	assert.NotNil(t, s.Snapshots()["all"].Get(web))
	put(t, s, "a", "")
	assert.Nil(t, s.Snapshots()["all"].Get(web))
	assert.Empty(t, s.definitions)
}

func TestAFaultyFileChangesNothing(t *testing.T) {
	s := newStores(t)
	put(t, s, "f", service("a", "b"))
	before := s.Snapshots()["all"]
	_, err := put(t, s, "f", service("a")+"spec:\n  ports:\n  - name: http\n    port: http\n"+service(""))
	assert.EqualError(t, err, "f:9: Service a: spec.ports[0].port: must be of type integer, not string\nf:14: Service: metadata.name: is required")
	_, err = put(t, s, "f", service(`"a\nb"`)+strings.Replace(service("a"), "Service", "SERVICE", 1))
	assert.EqualError(t, err, `f:5: Service: metadata.name: "a\nb" is not a name that a cluster accepts
f:8: SERVICE a: kind: must be spelt Service`)
	assert.Same(t, before, s.Snapshots()["all"])

	put(t, s, "f", "# reordered\n"+service("b", "a"))
	assert.Same(t, before, s.Snapshots()["all"])
}

func FuzzParse(f *testing.F) {
	f.Add(service("a") + "spec: {ports: [{port: 1}]}\n---\n{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: b}}]}")
	f.Add("haproxyConfig: {template: x}\nwatchedResources: {a: {indexBy: [b]}}\nvalidationTests: {_global: {fixtures: {a: [{}]}}}")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("f", []byte(text))
		if err != nil {
			return
		}
		for _, c := range file.Configs {
			merge.Assemble(c, file.Libraries)
		}
		s := newStores(t)
		s.Put(file)
		s.Remove("f")
		require.Zero(t, s.Snapshots()["all"].Len())
	})
}
