package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = time.Minute
	// Lines for haproxy.cfg.
	badLine  = "no-such-keyword"
	denyLine = "http-request deny"
)

type spec = map[string]any

// A harness runs a pipeline with the real renderer and the real `haproxy -c`. Its
// one pod only records what it is given; package serve tests with a running one.
type harness struct {
	t      testing.TB
	ctx    context.Context
	cfg    Config
	p      *Pipeline
	pause  string // while this file exists, checks wait
	stores map[string]Store
	stop   func()

	mu      sync.Mutex
	seen    []events.Event
	applied []string // each bundle, as text
	refuse  string   // the pod refuses bundles that hold this
}

func newHarness(t testing.TB, edits ...func(*merge.Spec)) *harness {
	data, err := os.ReadFile("testdata/config.yaml")
	require.NoError(t, err)
	config, err := merge.DecodeConfig("config.yaml", data)
	require.NoError(t, err)
	for _, edit := range edits {
		edit(&config.Spec)
	}
	config, _, err = merge.Assemble(config, nil)
	require.NoError(t, err)
	renderer, err := render.New(&config.Spec, render.Options{})
	require.NoError(t, err)

	haproxy, dir := haproxytest.Oldest(t), t.TempDir()
	h := &harness{t: t, pause: filepath.Join(dir, "pause"), stores: map[string]Store{}}
	h.cfg = Config{Spec: &config.Spec, Renderer: renderer, Bus: events.NewBus(), Binary: pausable(t, haproxy.Path, h.pause), BinaryVersion: haproxy.Version}
	for alias := range config.Spec.WatchedResources {
		empty, err := k8sstore.New(config.Spec.StoreOptions(alias))
		require.NoError(t, err)
		h.stores[alias] = Store{Snapshot: empty}
	}
	return h
}

// pausable links to testdata/haproxy.sh. A script written here could be busy
// when it is run, if another test were forking just then.
func pausable(t testing.TB, haproxy, pause string) string {
	script, err := filepath.Abs("testdata/haproxy.sh")
	require.NoError(t, err)
	dir := filepath.Dir(pause)
	require.NoError(t, os.Symlink(haproxy, filepath.Join(dir, "real")))
	require.NoError(t, os.Symlink(script, filepath.Join(dir, "haproxy")))
	return filepath.Join(dir, "haproxy")
}

// follow starts the pipeline on the objects put so far, without leading.
func (h *harness) follow() *harness {
	var err error
	h.p, err = New(h.cfg)
	require.NoError(h.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	var running sync.WaitGroup
	h.ctx, h.stop = ctx, func() { cancel(); running.Wait() }
	h.t.Cleanup(h.stop)

	all := events.Subscribe[events.Event](h.cfg.Bus, "test", events.Every)
	h.cfg.Bus.Start()
	running.Go(func() { h.p.Run(ctx) })
	running.Go(func() {
		all.Each(ctx, func(e events.Event) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.seen = append(h.seen, e)
		})
	})
	h.p.Update(h.stores)
	return h
}

func (h *harness) lead(pods ...dataplane.Transport) (resign func()) {
	fleet := dataplane.NewFleet(FleetOptions(h.cfg.Spec, h.cfg.Bus))
	for i, pod := range pods {
		fleet.Add(fmt.Sprint("pod", i), pod)
	}
	ctx, cancel := context.WithCancel(h.ctx)
	var leading sync.WaitGroup
	leading.Go(func() { h.p.Lead(ctx, fleet, 1) })
	resign = func() { cancel(); leading.Wait(); fleet.Close() }
	h.t.Cleanup(resign)
	return resign
}

// start runs the pipeline as the leader, and waits for its first deployment.
func (h *harness) start() *harness {
	h.t.Helper()
	h.follow().lead(h)
	require.NoError(h.t, h.p.Warm(h.ctx))
	h.eventually("the first deployment", func() bool { return len(seen[events.Deployed](h)) > 0 })
	return h
}

func (h *harness) Version(context.Context) (capabilities.Version, error) {
	return h.cfg.BinaryVersion, nil
}
func (h *harness) Close() error { return nil }

func (h *harness) Apply(_ context.Context, r dataplane.Request) (dataplane.Result, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	text := textOf(r.Bundle)
	if h.refuse != "" && strings.Contains(text, h.refuse) {
		return dataplane.Result{Mode: dataplane.ModeRejected}, &dataplane.ValidationError{Phase: dataplane.PhasePorts, Message: "port is taken"}
	}
	h.applied = append(h.applied, text)
	return dataplane.Result{Mode: dataplane.ModeRuntime}, nil
}

func textOf(b bundle.Bundle) string {
	text := b.Config.String()
	for _, f := range b.Files {
		text += f.Content.String()
	}
	return text
}

func object(alias, name string, s spec) *k8sstore.Object {
	data, _ := json.Marshal(map[string]any{"apiVersion": "test/v1", "kind": alias, "metadata": spec{"namespace": "ns", "name": name}, "spec": s})
	o, _ := k8sstore.NewObject(data)
	return o
}

// put and remove change the stores, and send passes the changes on as one update.
func (h *harness) put(alias, name string, s spec) *harness {
	store := h.stores[alias]
	store.Snapshot = store.Snapshot.With(object(alias, name, s))
	h.stores[alias] = store
	return h
}

func (h *harness) remove(alias, name string) *harness {
	store := h.stores[alias]
	store.Snapshot = store.Snapshot.Without(k8sstore.ID{Namespace: "ns", Name: name})
	h.stores[alias] = store
	return h
}

func (h *harness) routes(n int) *harness {
	for i := range n {
		name := fmt.Sprintf("r%05d", i)
		h.put("routes", name, spec{}).put("endpoints", name, spec{"port": 1000})
	}
	return h
}

func (h *harness) send() { h.p.Update(h.stores) }

func (h *harness) pauseChecks() (resume func()) {
	require.NoError(h.t, os.WriteFile(h.pause, nil, 0o600))
	return func() { require.NoError(h.t, os.Remove(h.pause)) }
}

func (h *harness) eventually(what string, condition func() bool) {
	h.t.Helper()
	if !assert.Eventually(h.t, condition, patience, 2*time.Millisecond, what) {
		h.t.Fatalf("held: %v\nfailure: %v\nserving:\n%s", h.held(), h.p.Failure(), h.serving())
	}
}

func (h *harness) serving() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.applied) == 0 {
		return ""
	}
	return h.applied[len(h.applied)-1]
}

func (h *harness) everServed(text string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.applied, func(b string) bool { return strings.Contains(b, text) })
}

func (h *harness) awaitServing(text string) {
	h.t.Helper()
	h.eventually("serving "+text, func() bool { return strings.Contains(h.serving(), text) })
}

func (h *harness) awaitGone(text string) {
	h.t.Helper()
	h.eventually("no longer serving "+text, func() bool { return !strings.Contains(h.serving(), text) })
}

// held lists what the last InputsRejected did, as "alias/name".
func (h *harness) held() (names []string) {
	if all := seen[events.InputsRejected](h); len(all) > 0 {
		for _, r := range all[len(all)-1].All {
			names = append(names, r.Alias+"/"+r.Name)
		}
	}
	return names
}

func (h *harness) awaitHeld(names ...string) {
	h.t.Helper()
	h.eventually(fmt.Sprint("holding ", names), func() bool { return slices.Equal(h.held(), names) })
}

func (h *harness) checks(purpose events.Purpose) int {
	return len(slices.DeleteFunc(seen[events.Checked](h), func(c events.Checked) bool { return c.Purpose != purpose }))
}

func seen[T events.Event](h *harness) (all []T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range h.seen {
		if e, ok := e.(T); ok {
			all = append(all, e)
		}
	}
	return all
}

func await[T events.Event](h *harness, match func(T) bool) (found T) {
	h.t.Helper()
	h.eventually("an event "+found.EventName(), func() bool { return slices.ContainsFunc(seen[T](h), match) })
	all := seen[T](h)
	return all[slices.IndexFunc(all, match)]
}

func anyOne[T any](T) bool { return true }

func writeFile(path, content string) error { return os.WriteFile(path, []byte(content), 0o600) }

// forget stands for the time after which verdicts expire.
func (c *checker) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.verdicts)
}
