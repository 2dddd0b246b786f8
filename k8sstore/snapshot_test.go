package k8sstore_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/k8sstore"
)

// object makes "namespace/name", with more members for its metadata and its top level.
func object(t testing.TB, id, metadata, body string) *k8sstore.Object {
	t.Helper()
	namespace, name, _ := strings.Cut(id, "/")
	o, err := k8sstore.NewObject(fmt.Appendf(nil, `{"metadata": {"name": %q, "namespace": %q%s}%s}`, name, namespace, metadata, body))
	require.NoError(t, err)
	return o
}

func empty(t testing.TB, opts k8sstore.Options) *k8sstore.Snapshot {
	t.Helper()
	s, err := k8sstore.New(opts)
	require.NoError(t, err)
	return s
}

func ids(objects []*k8sstore.Object, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, o := range objects {
		names = append(names, o.ID().String())
	}
	return strings.Join(names, " ")
}

func TestNewObjectRefusesAllButObjects(t *testing.T) {
	for _, text := range []string{"", "[]", "null", `{"a":`} {
		_, err := k8sstore.NewObject([]byte(text))
		assert.Error(t, err, text)
	}
}

func TestLookups(t *testing.T) {
	ctx := t.Context()
	s := empty(t, k8sstore.Options{IndexBy: []string{"group", "member"}}).With(
		object(t, "b/1", "", `,"group":"a","member":"x"`),
		object(t, "a/2", "", `,"group":"a","member":"z"`),
		object(t, "a/1", "", `,"group":"a","member":"z"`),
		object(t, "c/1", "", `,"group":"ab","member":"x"`),
		object(t, "d/1", "", `,"group":"a/x","member":""`),
		object(t, "e/1", "", `,"group":"a"`),
	)
	assert.Equal(t, "a/1 a/2 b/1 c/1 d/1", ids(s.List(ctx)))
	assert.Equal(t, "a/1 a/2 b/1", ids(s.Fetch(ctx, "a")))
	assert.Equal(t, "a/1 a/2", ids(s.Fetch(ctx, "a", "z")))
	assert.Equal(t, "d/1", ids(s.Fetch(ctx, "a/x", "")))
	assert.Empty(t, ids(s.Fetch(ctx, "a", "")))
	assert.Contains(t, ids(s.Fetch(ctx)), "got 0 keys")
	assert.Equal(t, "got 3 keys, but the store takes from 1 to 2: [group member]", ids(s.Fetch(ctx, "a", "b", "c")))

	one, err := s.GetSingle(ctx, "ab")
	require.NoError(t, err)
	assert.Same(t, s.Get(k8sstore.ID{Namespace: "c", Name: "1"}), one)
	none, err := s.GetSingle(ctx, "absent")
	require.NoError(t, err)
	assert.Nil(t, none)
	_, err = s.GetSingle(ctx, "a", "z")
	assert.ErrorContains(t, err, "2 objects match")
	_, err = s.Keys(object(t, "e/1", "", `,"group":"a"`))
	assert.EqualError(t, err, "e/1 lacks the indexed field member")
}

func TestWhatDidNotChangeKeepsItsIdentity(t *testing.T) {
	version := func(rv, body string) *k8sstore.Object { return object(t, "a/x", `,"resourceVersion":"`+rv+`"`, body) }
	s := empty(t, k8sstore.Options{IgnoreFields: []string{"status"}}).With(version("9", `,"spec":1,"status":1`))
	assert.NotContains(t, s.Get(k8sstore.ID{Namespace: "a", Name: "x"}).JSON(), "status")

	assert.Same(t, s, s.With(version("10", `,"spec":1,"status":2`)))
	assert.Same(t, s, s.Replace(version("11", `,"spec":1`)))
	assert.Same(t, s, s.Without(k8sstore.ID{Name: "absent"}))
	assert.NotSame(t, s, s.With(version("9", `,"spec":2`)))
	assert.Zero(t, s.Replace().Len())

	first, _ := s.List(t.Context())
	again, _ := s.List(t.Context())
	assert.Same(t, &first[0], &again[0])
}

func TestNamespaceScope(t *testing.T) {
	s := empty(t, k8sstore.Options{Namespaces: []string{"a"}, NamespacesSetting: "rbac.namespaces"}).With(object(t, "a/x", "", ""), object(t, "b/x", "", ""))
	assert.Equal(t, "a/x", ids(s.List(t.Context())))
	_, err := s.Fetch(t.Context(), "b", "x")
	assert.ErrorAs(t, err, new(*k8sstore.ScopeError))
	assert.EqualError(t, err, `namespace "b" is not watched (only a); add it to rbac.namespaces`)
}

func TestKeysOnly(t *testing.T) {
	version := func(rv string) *k8sstore.Object {
		return object(t, "a/x", `,"resourceVersion":"`+rv+`"`, `,"type":"tls","data":"secret"`)
	}
	none := empty(t, k8sstore.Options{IndexBy: []string{"type"}, KeysOnly: true})
	s := none.With(version("1"))
	stub, err := none.Apply(s.Changes(nil)...).GetSingle(t.Context(), "tls")
	require.NoError(t, err)
	assert.JSONEq(t, `{"metadata":{"name":"x","namespace":"a","resourceVersion":"1"}}`, stub.JSON())
	assert.Same(t, s, s.With(version("1")))
	assert.NotSame(t, s, s.With(version("2")))
}

func TestApplyDoesNotSelectAgain(t *testing.T) {
	none := empty(t, k8sstore.Options{LabelSelector: "app", IgnoreFields: []string{"metadata.labels"}})
	changes := none.With(object(t, "a/x", `,"labels":{"app":"web"}`, "")).Changes(none)
	assert.Equal(t, 1, none.Apply(changes...).Len())
	assert.Equal(t, 1, none.Apply(k8sstore.Change{ID: changes[0].ID, New: changes[0].New}).Len())
}

func TestOverlay(t *testing.T) {
	opts := k8sstore.Options{IndexBy: []string{"key"}, FieldSelector: "on=true"}
	base := empty(t, opts).With(object(t, "a/moves", "", `,"key":1,"on":true`), object(t, "a/leaves", "", `,"key":1,"on":true`), object(t, "a/stays", "", `,"key":2,"on":true`))
	over, err := k8sstore.Overlay(base, opts,
		object(t, "a/moves", "", `,"key":2,"on":true`), object(t, "a/leaves", "", `,"key":1,"on":false`), object(t, "a/comes", "", `,"key":1,"on":true`))
	require.NoError(t, err)
	assert.Equal(t, "a/comes a/moves a/stays", ids(over.List(t.Context())))
	assert.Equal(t, "a/moves a/stays", ids(over.Fetch(t.Context(), "2")))
	assert.Contains(t, ids(over.Fetch(t.Context())), "got 0 keys")
	assert.Equal(t, "a/leaves a/moves a/stays", ids(base.List(t.Context())))
}

// Random edits branch off any earlier snapshot; each must agree with a plain map.
func TestSnapshotsAgreeWithAModel(t *testing.T) {
	type state struct {
		snapshot *k8sstore.Snapshot
		keyOf    map[string]string
	}
	random := rand.New(rand.NewPCG(1, 2))
	history := []state{{empty(t, k8sstore.Options{IndexBy: []string{"key"}}), map[string]string{}}}
	for range 400 {
		from := history[max(0, len(history)-1-random.IntN(3))]
		next := state{from.snapshot, maps.Clone(from.keyOf)}
		for range random.IntN(6) {
			id := k8sstore.ID{Namespace: fmt.Sprint(random.IntN(5)), Name: fmt.Sprint(random.IntN(10))}
			if key := fmt.Sprint(random.IntN(4)); key == "0" {
				next.snapshot = next.snapshot.Without(id)
				delete(next.keyOf, id.String())
			} else {
				next.snapshot = next.snapshot.With(object(t, id.String(), "", `,"key":`+key))
				next.keyOf[id.String()] = key
			}
		}
		history = append(history, next)

		all := slices.Sorted(maps.Keys(next.keyOf))
		require.Equal(t, len(all), next.snapshot.Len())
		require.Equal(t, strings.Join(all, " "), ids(next.snapshot.List(t.Context())))
		twos := slices.DeleteFunc(all, func(id string) bool { return next.keyOf[id] != "2" })
		require.Equal(t, strings.Join(twos, " "), ids(next.snapshot.Fetch(t.Context(), "2")))

		old := history[random.IntN(len(history))]
		replayed, wantKeys := maps.Clone(old.keyOf), [][]string(nil)
		changes := next.snapshot.Changes(old.snapshot)
		for _, c := range changes {
			require.True(t, c.Old == old.snapshot.Get(c.ID) && c.New == next.snapshot.Get(c.ID) && c.Old != c.New)
			before, after := old.keyOf[c.ID.String()], next.keyOf[c.ID.String()]
			for _, key := range slices.Compact([]string{before, after}) {
				if key != "" {
					wantKeys = append(wantKeys, []string{key})
				}
			}
			if replayed[c.ID.String()] = after; after == "" {
				delete(replayed, c.ID.String())
			}
		}
		require.Equal(t, next.keyOf, replayed)
		keys, ok := next.snapshot.ChangedKeys(old.snapshot)
		require.True(t, ok)
		require.Equal(t, wantKeys, keys)
		require.Equal(t, ids(next.snapshot.Fetch(t.Context(), "2")), ids(old.snapshot.Apply(changes...).Fetch(t.Context(), "2")))
	}
	_, ok := history[1].snapshot.ChangedKeys(empty(t, k8sstore.Options{}))
	assert.False(t, ok, "another store's keys mean something else")
}

func filled(b *testing.B, n int) (s *k8sstore.Snapshot, jsonBytes int) {
	s = empty(b, k8sstore.Options{})
	for i := range n {
		o := object(b, fmt.Sprintf("team-%d/app-%d", i%50, i), "", `,"spec":"`+strings.Repeat("x", 400+i%200)+`"`)
		s, jsonBytes = s.With(o), jsonBytes+len(o.JSON())
	}
	return s, jsonBytes
}

func BenchmarkChangeOneAndDiff(b *testing.B) {
	for _, n := range []int{2_000, 20_000, 200_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s, _ := filled(b, n)
			changed := object(b, "team-7/app-7", "", `,"spec":"new"`)
			for b.Loop() {
				s.With(changed).ChangedKeys(s)
			}
		})
	}
}

func BenchmarkMemoryOf20000Objects(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before := heap()
		s, jsonBytes := filled(b, 20_000)
		b.ReportMetric((heap()-before-float64(jsonBytes))/float64(s.Len()), "B/object-beyond-JSON")
		runtime.KeepAlive(s)
	}
}
