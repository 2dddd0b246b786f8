package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/fetchdecl"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// sensitivePrefix marks the keys of currentFiles that templates see in currentSensitiveFiles.
const sensitivePrefix = "sensitive-file/"

func (r *runner) global() merge.ValidationTest { return r.spec.ValidationTests[merge.GlobalTest] }

func (t *trial) buildInput() (render.Input, error) {
	in := render.Input{
		Stores:       map[string]k8sstore.Reader{},
		Capabilities: capabilities.For(t.HAProxy.Version()),
		ExtraContext: t.contextOver(t.spec.TemplatingSettings.TestExtraContext),
		Now:          time.Now(),
	}
	for _, fixtures := range []map[string][]map[string]any{t.global().Fixtures, t.test.Fixtures} {
		for _, alias := range value.SortedKeys(fixtures) {
			if _, ok := t.spec.WatchedResources[alias]; !ok && alias != merge.HAProxyPodsFixture {
				return in, fmt.Errorf("fixtures: %q is not in watchedResources%s", alias, spelling.Hint(alias, maps.Keys(t.spec.WatchedResources)))
			}
		}
	}
	var err error
	for _, alias := range value.SortedKeys(t.spec.WatchedResources) {
		opts := t.spec.StoreOptions(alias)
		opts.LabelSelector, opts.FieldSelector = "", ""
		if !t.test.UseDeploymentWatchScopes {
			opts.Namespaces = nil
		}
		watch := t.spec.WatchedResources[alias]
		if in.Stores[alias], err = t.store(alias, opts, watch.APIVersion, t.kindOf(watch)); err != nil {
			return in, err
		}
	}
	if in.HAProxyPods, err = t.store(merge.HAProxyPodsFixture, k8sstore.Options{}, "v1", "Pod"); err != nil {
		return in, err
	}
	for _, name := range value.SortedKeys(t.test.CurrentFiles) {
		file := bundle.File{Path: name, Kind: bundle.General, Content: bundle.NewText(t.test.CurrentFiles[name])}
		if rest, ok := strings.CutPrefix(name, sensitivePrefix); ok {
			file.Path, file.Kind = rest, bundle.Secret
		}
		in.CurrentFiles = append(in.CurrentFiles, file)
	}
	slices.SortFunc(in.CurrentFiles, byPath)
	in.CurrentConfig, err = t.currentServers()
	return in, err
}

// contextOver lays the extraContext of _global and of the test over base.
func (t *trial) contextOver(base map[string]any) map[string]any {
	return merge.LayerContext(merge.LayerContext(base, t.global().ExtraContext), t.test.ExtraContext)
}

func (t *trial) store(alias string, opts k8sstore.Options, apiVersion, kind string) (k8sstore.Reader, error) {
	store, err := k8sstore.New(opts)
	if err != nil {
		return nil, fmt.Errorf("watchedResources.%s: %w", alias, err)
	}
	// A later object replaces one with its namespace and name, so _global goes first.
	for _, layer := range []struct {
		field    string
		fixtures []map[string]any
	}{
		{merge.GlobalTest + ".fixtures." + alias, t.global().Fixtures[alias]},
		{"fixtures." + alias, t.test.Fixtures[alias]},
	} {
		for i, fixture := range layer.fixtures {
			object, err := newObject(fixture, apiVersion, kind)
			if err == nil {
				_, err = store.Keys(object)
			}
			if err == nil && object.Name() == "" && store.Get(object.ID()) != nil {
				err = errors.New("it needs a metadata.name, to be told from the others")
			}
			if err != nil {
				return nil, fmt.Errorf("%s[%d]: %w", layer.field, i, err)
			}
			t.warnOfUnknownFields(fmt.Sprintf("%s[%d]", layer.field, i), object, apiVersion, kind)
			store = store.With(object)
		}
	}
	return store, nil
}

// warnOfUnknownFields catches a misspelt field, which templates would take for an absent one.
func (t *trial) warnOfUnknownFields(fixture string, object *k8sstore.Object, apiVersion, kind string) {
	known := t.Resources.ByKind(apiVersion, kind)
	if known == nil {
		return
	}
	_, faults := known.Admit(object.JSON())
	for _, f := range faults {
		if f.IsUnknownField() {
			t.result.Warnings = append(t.result.Warnings, fmt.Sprintf("%s: %s: %s", fixture, f.Field(), f.Message))
		}
	}
}

func newObject(fixture map[string]any, apiVersion, kind string) (*k8sstore.Object, error) {
	filled := map[string]any{"apiVersion": apiVersion, "kind": kind}
	maps.Copy(filled, fixture)
	data, err := json.Marshal(filled)
	if err != nil {
		return nil, err
	}
	return k8sstore.NewObject(data)
}

func (r *runner) kindOf(watch merge.Watch) string {
	plural := watch.Resources
	if known := r.Resources.ByPlural(watch.APIVersion, plural); known != nil {
		return known.Kind
	}
	for _, ending := range [][2]string{{"ies", "y"}, {"sses", "ss"}, {"xes", "x"}, {"ches", "ch"}, {"shes", "sh"}, {"s", ""}} {
		if stem, ok := strings.CutSuffix(plural, ending[0]); ok {
			return value.GoName(stem + ending[1])
		}
	}
	return value.GoName(plural)
}

func (t *trial) currentServers() (bundle.Servers, error) {
	switch {
	case t.test.CurrentServers != nil && t.test.CurrentConfig != "":
		return nil, errors.New("give currentServers or currentConfig, not both")
	case t.test.CurrentConfig != "":
		return serversIn(t.test.CurrentConfig), nil
	case t.test.CurrentServers == nil:
		return nil, nil
	}
	index := bundle.ServerIndex{}
	for backend, servers := range t.test.CurrentServers {
		index[backend] = map[string]bundle.Server{}
		for name, server := range servers {
			index[backend][name] = bundle.Server(server)
		}
	}
	return index, nil
}

// A fetcher serves http.Fetch for one render, from the test's httpResources.
type fetcher struct {
	resources map[string]merge.HTTPResource
	mu        sync.Mutex
	declared  fetchdecl.Set
}

func (t *trial) newFetcher() *fetcher {
	f := &fetcher{resources: map[string]merge.HTTPResource{}, declared: fetchdecl.Set{}}
	for _, resource := range slices.Concat(t.global().HTTPResources, t.test.HTTPResources) {
		f.resources[resource.URL] = resource
	}
	return f
}

func (f *fetcher) Fetch(_ context.Context, url string, options, auth map[string]any) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.declared.Add(url, options, auth); err != nil {
		return "", err
	}
	switch resource, ok := f.resources[url]; {
	case !ok:
		return "", fmt.Errorf("%w: %s is not among the test's httpResources", fetchdecl.ErrFatal, fetchdecl.Redact(url))
	case resource.Pending:
		return "", nil
	default:
		return resource.Content, nil
	}
}

func (f *fetcher) Pending(url string) bool { return f.resources[url].Pending }
