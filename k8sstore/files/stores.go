package files

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
)

// Stores keeps a snapshot for each watch of a Spec in step with a set of files.
// An object goes to every watch that names its group and plural, as an API
// server would have stored it. Stores is not safe for concurrent use.
type Stores struct {
	schemas   *schema.Set
	aliases   map[resource][]string
	snapshots map[string]*k8sstore.Snapshot
	// definitions lists, weakest first, the files' versions of each object.
	definitions map[identity][]definition
	defines     map[string][]identity // by path
}

type resource struct{ group, plural string }

type identity struct {
	resource
	id k8sstore.ID
}

type definition struct {
	file     *File
	manifest *Manifest
	object   *k8sstore.Object
}

// NewStores returns empty stores for the watches of a resolved spec. Nil schemas
// mean the embedded ones.
func NewStores(spec *merge.Spec, schemas *schema.Set) (*Stores, error) {
	if spec == nil {
		return nil, errors.New("there is no spec to make stores for")
	}
	if schemas == nil {
		schemas = schema.Embedded()
	}
	s := &Stores{schemas, map[resource][]string{}, map[string]*k8sstore.Snapshot{}, map[identity][]definition{}, map[string][]identity{}}
	for alias, w := range spec.WatchedResources {
		empty, err := k8sstore.New(spec.StoreOptions(alias))
		if err != nil {
			return nil, fmt.Errorf("watchedResources.%s: %w", alias, err)
		}
		r := resource{schema.Group(w.APIVersion), w.Resources}
		s.aliases[r], s.snapshots[alias] = append(s.aliases[r], alias), empty
	}
	return s, nil
}

// Snapshots returns the present snapshot of each watch, by alias.
func (s *Stores) Snapshots() map[string]*k8sstore.Snapshot { return maps.Clone(s.snapshots) }

// Put replaces the objects of the file at f's path with f's. If one of them does
// not fit its schema it returns every such fault, and changes nothing.
func (s *Stores) Put(f *File) (warnings []error, err error) {
	if f == nil || s.snapshots == nil {
		return nil, errors.New("putting a file needs one, and Stores from NewStores")
	}
	in := intake{Stores: s, file: f}
	for i := range f.Manifests {
		in.admit(&f.Manifests[i])
	}
	if len(in.errs) > 0 {
		return in.warnings, errors.Join(in.errs[:min(len(in.errs), maxFaults)]...)
	}
	gone := s.forget(f.Path)
	for i, id := range in.identities {
		next, versions := in.admitted[i], s.definitions[id]
		at := len(versions)
		for at > 0 && versions[at-1].file.Compare(f) > 0 {
			at--
		}
		if at > 0 {
			in.warnIfHidden(versions[at-1], next)
		}
		if at < len(versions) {
			in.warnIfHidden(next, versions[at])
		}
		s.definitions[id] = slices.Insert(versions, at, next)
	}
	s.defines[f.Path] = in.identities
	s.publish(slices.Concat(gone, in.identities))
	return in.warnings, nil
}

// Remove takes out the objects of the file at path.
func (s *Stores) Remove(path string) { s.publish(s.forget(path)) }

func (s *Stores) forget(path string) []identity {
	identities := s.defines[path]
	delete(s.defines, path)
	for _, id := range identities {
		if left := slices.DeleteFunc(s.definitions[id], func(d definition) bool { return d.file.Path == path }); len(left) > 0 {
			s.definitions[id] = left
		} else {
			delete(s.definitions, id)
		}
	}
	return identities
}

// publish gives the snapshots the winning version of each object.
func (s *Stores) publish(identities []identity) {
	for _, id := range identities {
		versions := s.definitions[id]
		for _, alias := range s.aliases[id.resource] {
			if len(versions) == 0 {
				s.snapshots[alias] = s.snapshots[alias].Without(id.id)
			} else {
				s.snapshots[alias] = s.snapshots[alias].With(versions[len(versions)-1].object)
			}
		}
	}
}
