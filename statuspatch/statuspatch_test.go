package statuspatch_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/statuspatch"
)

func Example() {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	since := statuspatch.TransitionTime(nil, "Ready", "True", now)
	patch, _ := statuspatch.New("shop", "web", "example.com/v1", "Site", map[string]any{
		"deployed": map[string]any{"conditions": []any{statuspatch.Condition("Ready", "True", "Deployed", "", 3, since)}},
	})
	status, _ := json.Marshal(patch.Variants[statuspatch.Deployed])
	fmt.Println(string(status))
	// Output: {"conditions":[{"lastTransitionTime":"2026-01-02T03:04:05Z","message":"","observedGeneration":3,"reason":"Deployed","status":"True","type":"Ready"}]}
}

type object = map[string]any

type unstructured struct{ content object }

func (u *unstructured) UnstructuredContent() map[string]any { return u.content }

func TestResourcesOfEveryShape(t *testing.T) {
	type meta struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		UID       string `json:"uid"`
	}
	type typed struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Meta       meta   `json:"metadata"`
	}
	plain := object{"apiVersion": "v1", "kind": "Service", "metadata": object{"namespace": "ns", "name": "web", "uid": "u"}}
	for _, resource := range []any{plain, &unstructured{plain}, &typed{"v1", "Service", meta{"ns", "web", "u"}}} {
		event, err := statuspatch.NewEvent(resource, "Odd", "so odd")
		require.NoError(t, err)
		assert.Equal(t, "Warning Odd v1 Service ns/web: so odd", event.String())
		assert.Equal(t, "u", event.UID)
		patch, err := statuspatch.For(resource, nil)
		require.NoError(t, err)
		assert.Equal(t, statuspatch.Target{Namespace: "ns", Name: "web", APIVersion: "v1", Kind: "Service"}, patch.Target())
	}
	_, err := statuspatch.NewEvent((*unstructured)(nil), "Odd", "")
	require.ErrorContains(t, err, "has no name")
	_, err = statuspatch.NewEvent(plain, "", "")
	require.ErrorContains(t, err, "reason is empty")
	long, err := statuspatch.NewEvent(plain, "Odd", "a"+strings.Repeat("é", 5000))
	require.NoError(t, err)
	assert.Equal(t, "a"+strings.Repeat("é", 2046)+"…", long.Message)
}

func TestNewRefuses(t *testing.T) {
	cycle := object{}
	cycle["self"] = cycle
	for want, variants := range map[string]object{
		`unknown phase "Deployed"`: {"Deployed": object{}},
		"must be a map":            {"deployed": "yes"},
		"nesting":                  {"deployed": cycle},
	} {
		_, err := statuspatch.New("ns", "web", "v1", "Service", variants)
		require.ErrorContains(t, err, want)
	}
	_, err := statuspatch.New("ns", "web", "v1", "", nil)
	require.ErrorContains(t, err, "has no kind")
}

func TestNewCopies(t *testing.T) {
	status := object{"n": 1}
	patch, err := statuspatch.New("", "web", "v1", "Node", object{"rendered": status})
	require.NoError(t, err)
	status["n"] = 2
	assert.Equal(t, object{"n": 1}, patch.Variants[statuspatch.Rendered])
}

func TestMerge(t *testing.T) {
	patch := func(text string) (p statuspatch.Patch) {
		require.NoError(t, json.Unmarshal([]byte(`{"name":"web","variants":`+text+`}`), &p))
		return p
	}
	const lower = `{"rendered":{"a":1},"deployed":{"m":{"x":1},"list":[1],"conditions":[{"type":"A","status":"False"},{"type":"B"}]}}`
	a := patch(lower)
	b := patch(`{"deployFailed":{},"deployed":{"m":{"y":2},"list":[2],"conditions":[{"type":"C"},{"type":"A","status":"True"}]}}`)
	assert.Equal(t, patch(`{"rendered":{"a":1},"deployFailed":{},
		"deployed":{"m":{"x":1,"y":2},"list":[2],"conditions":[{"type":"A","status":"True"},{"type":"B"},{"type":"C"}]}}`), statuspatch.Merge(a, b))
	assert.Equal(t, patch(lower), a)
}

func TestTransitionTime(t *testing.T) {
	now := time.Date(2026, 1, 1, 1, 0, 0, 0, time.FixedZone("", 3600))
	const fresh = "2026-01-01T00:00:00Z"
	existing := []object{
		{"type": "A", "status": "True", "lastTransitionTime": "then"},
		{"type": "B", "status": "True"},
		{"type": "C", "status": "True", "lastTransitionTime": time.Unix(0, 0)},
	}
	assert.Equal(t, "then", statuspatch.TransitionTime(existing, "A", "True", now))
	assert.Equal(t, fresh, statuspatch.TransitionTime(existing, "A", "False", now))
	assert.Equal(t, fresh, statuspatch.TransitionTime(existing, "B", "True", now))
	assert.Equal(t, "1970-01-01T00:00:00Z", statuspatch.TransitionTime(existing, "C", "True", now))
	assert.Equal(t, fresh, statuspatch.TransitionTime(existing, "D", "True", now))
}
