package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating"
)

// Effects are what an object led to.
type Effects struct {
	Object Object `json:"object"`
	// Stores names the watches that hold it.
	Stores []string `json:"stores"`
	// Lines leaves out blank lines, and has only the first of a secret file.
	Lines  []*Line             `json:"lines"`
	Events []statuspatch.Event `json:"events"`
}

// ParseObject reads KIND/NAMESPACE/NAME, or KIND/NAME.
func ParseObject(text string) (Object, error) {
	parts := strings.Split(text, "/")
	switch {
	case len(parts) == 2 && parts[0] != "" && parts[1] != "":
		return Object{Kind: parts[0], Name: parts[1]}, nil
	case len(parts) == 3 && parts[0] != "" && parts[2] != "":
		return Object{parts[0], parts[1], parts[2]}, nil
	}
	return Object{}, errors.New("want KIND/NAMESPACE/NAME, such as Ingress/default/shop")
}

// Object lists what an object led to. Its kind may be in any case, or a plural
// or a watch's alias. Without a namespace it is cluster-wide, or in "default".
func (e *Explainer) Object(ctx context.Context, wanted Object) (*Effects, error) {
	effects, id, err := e.find(ctx, wanted)
	if err != nil {
		return nil, err
	}
	isIt := func(o templating.Object) bool { return o.ID() == id && slices.Contains(effects.Stores, o.Store) }
	for _, f := range e.Files {
		for i, origin := range e.Origins(f) {
			if !slices.ContainsFunc(origin.Objects, isIt) {
				continue
			}
			if l := e.line(f, i+1); strings.TrimSpace(l.Text) != "" {
				effects.Lines = append(effects.Lines, l)
			}
			if f.Secret {
				break
			}
		}
	}
	effects.Events = e.events(effects.Object)
	return effects, nil
}

func (e *Explainer) find(ctx context.Context, wanted Object) (*Effects, k8sstore.ID, error) {
	effects := &Effects{Lines: []*Line{}}
	ids := []k8sstore.ID{{Namespace: wanted.Namespace, Name: wanted.Name}}
	if wanted.Namespace == "" {
		ids = append(ids, k8sstore.ID{Namespace: "default", Name: wanted.Name})
	}
	var id k8sstore.ID
	var others, namesakes []string
	kind, _, _ := strings.Cut(wanted.Kind, ".") // kubectl prints KIND.GROUP/NAME
	for _, alias := range slices.Sorted(maps.Keys(e.Input.Stores)) {
		watch := e.Spec.WatchedResources[alias]
		named := strings.EqualFold(kind, watch.Resources) || wanted.Kind == alias
		objects, err := e.candidates(ctx, alias, ids)
		if err != nil {
			return nil, id, fmt.Errorf("reading the store %s: %w", alias, err)
		}
		for _, o := range objects {
			object := objectOf(templating.Object{Store: alias, Object: o})
			ofKind := named || strings.EqualFold(kind, object.Kind)
			if ofKind && slices.Contains(ids, o.ID()) {
				effects.Object, effects.Stores, id = object, append(effects.Stores, alias), o.ID()
			} else if slices.Contains(ids, o.ID()) {
				namesakes = append(namesakes, object.String())
			} else if ofKind || o.Name() == wanted.Name {
				others = append(others, object.String())
			}
		}
	}
	if effects.Stores == nil && namesakes != nil {
		slices.Sort(namesakes)
		return nil, id, fmt.Errorf("no watch holds %s; that name belongs to %s", wanted, strings.Join(slices.Compact(namesakes), " and "))
	}
	if effects.Stores == nil {
		return nil, id, fmt.Errorf("no watch holds %s%s", wanted, cmp.Or(spelling.Hint(wanted.String(), slices.Values(others)),
			": it does not exist, its kind is not watched, or a selector leaves it out"))
	}
	return effects, id, nil
}

// candidates lists a store, unless that would ask the API server for all its
// objects. Of such a store it gives those with one of the IDs that the render read.
func (e *Explainer) candidates(ctx context.Context, alias string, ids []k8sstore.ID) ([]*k8sstore.Object, error) {
	store := e.Input.Stores[alias]
	if _, inMemory := store.(*k8sstore.Snapshot); inMemory || e.Spec.WatchedResources[alias].Store != "on-demand" {
		return store.List(ctx)
	}
	for _, origins := range e.trace.Lines {
		for _, origin := range origins {
			for _, o := range origin.Objects {
				if o.Store == alias && slices.Contains(ids, o.ID()) {
					return []*k8sstore.Object{o.Object}, nil
				}
			}
		}
	}
	return nil, nil
}

// events returns the Events about these objects.
func (e *Explainer) events(objects ...Object) []statuspatch.Event {
	events := []statuspatch.Event{}
	for _, event := range e.Output.Events {
		if slices.Contains(objects, Object{event.Kind, event.Namespace, event.Name}) {
			event.Message = e.secrets.Mask(event.Message)
			events = append(events, event)
		}
	}
	return events
}
