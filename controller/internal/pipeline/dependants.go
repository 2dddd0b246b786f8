package pipeline

import (
	"context"
	"errors"
	"maps"

	"github.com/platen-ingress/platen/k8sstore"
)

// findDependants notes the objects that look up a rejected Secret.
//
// At a cold start a bad Secret has no good revision to fall back to. It would look
// missing, and a template may take that for "no protection wanted". So the
// lookup is made a fault, and a second search finds whose it is.
func (s *search) findDependants(ctx context.Context) error {
	secrets := map[string][]change{}
	for _, h := range s.rejected {
		if s.cfg.Spec.WatchedResources[h.alias].Resources == "secrets" {
			secrets[h.alias] = append(secrets[h.alias], h.change)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	all := maps.Clone(s.inputs)
	for alias, changes := range secrets {
		plain, rejected := all[alias], s.inputs.emptied(everyAlias).with(changes)[alias].snapshot
		all[alias] = source{view: func(snapshot *k8sstore.Snapshot) k8sstore.Reader {
			return tripwire{plain.at(snapshot).reader, alias, rejected}
		}}.at(plain.snapshot)
	}

	second := &search{Pipeline: s.Pipeline, after: s.after, view: s.view, usage: s.usage}
	second.inputs = all.emptied(func(alias string) bool { return s.usage.listed(alias) && secrets[alias] == nil })
	if err := second.try(ctx, nil); isRefusal(err) {
		return nil // the templates themselves look it up, for no object in particular
	} else if err != nil {
		return err
	}
	if err := second.run(ctx, all.changesFrom(second.inputs), nil); err != nil {
		return err
	}
	for _, dependant := range second.rejected {
		needs, ok := errors.AsType[needsError](dependant.err)
		for i, h := range s.rejected {
			if ok && h.key() == needs.key {
				s.rejected[i].dependants = append(h.dependants, dependant.key())
			}
		}
	}
	return nil
}

// A tripwire fails each lookup that would have found a rejected object.
type tripwire struct {
	k8sstore.Reader
	alias    string
	rejected *k8sstore.Snapshot
}

func (t tripwire) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	if found, _ := t.rejected.Fetch(ctx, keys...); len(found) > 0 { // bad keys fail below
		return nil, needsError{key{t.alias, found[0].ID()}}
	}
	return t.Reader.Fetch(ctx, keys...)
}

type needsError struct{ key key }

func (e needsError) Error() string { return "it needs " + e.key.String() + ", which is rejected" }
