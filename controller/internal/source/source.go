// Package source follows a HAProxyTemplateConfig, its libraries and the CRDs
// that its watches name, and writes the verdict on them back.
package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
)

// A Source is the configuration of one controller, as the cluster has it.
type Source struct {
	client    *kube.Client
	log       *slog.Logger
	ref       kube.Ref
	configs   *kube.Mirror[decoded[merge.Config]]
	libraries *kube.Mirror[decoded[merge.Library]]
	crds      *kube.Mirror[struct{}]

	changed    chan struct{}
	written    chan struct{} // the config or a library was written, or the verdict has changed
	crdChanges atomic.Int64
	verdict    atomic.Pointer[Verdict]
}

// A decoded is one object, or what is wrong with it.
type decoded[T any] struct {
	meta   metav1.ObjectMeta
	status api.ConfigStatus
	value  *T
	err    error
}

func decoder[T any](decode func(file string, data []byte) (*T, error)) func([]byte) (decoded[T], error) {
	return func(data []byte) (decoded[T], error) {
		var envelope struct {
			Kind     string
			Metadata metav1.ObjectMeta
			Status   api.ConfigStatus
		}
		if err := json.Unmarshal(data, &envelope); err != nil {
			return decoded[T]{}, err
		}
		envelope.Metadata.ManagedFields, envelope.Metadata.Annotations = nil, nil // as large as the spec, at times
		value, err := decode(envelope.Kind+"/"+envelope.Metadata.Name, data)
		return decoded[T]{envelope.Metadata, envelope.Status, value, err}, nil
	}
}

// New returns the source for the config with this name.
func New(client *kube.Client, namespace, name string, log *slog.Logger) *Source {
	s := &Source{
		client: client, log: log, ref: api.Configs.Ref(namespace, name),
		changed: make(chan struct{}, 1), written: make(chan struct{}, 1),
	}
	written := func(_, _ string) { signal(s.changed); signal(s.written) }
	s.configs = kube.NewMirror(decoder(merge.DecodeConfig), written)
	s.libraries = kube.NewMirror(decoder(merge.DecodeLibrary), written)
	s.crds = kube.NewMirror(func([]byte) (struct{}, error) { return struct{}{}, nil }, s.crdChanged)
	return s
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run follows the cluster until ctx ends.
func (s *Source) Run(ctx context.Context) {
	var watches sync.WaitGroup
	watches.Go(func() { s.configs.Run(ctx, s.client, kube.Named(s.ref)) })
	watches.Go(func() {
		s.libraries.Run(ctx, s.client, kube.Selection{Resource: api.Libraries, Namespace: s.ref.Namespace})
	})
	watches.Go(func() { s.crds.Run(ctx, s.client, kube.Selection{Resource: kube.CRDs, MetadataOnly: true}) })
	watches.Wait()
}

// Revision is the config's resourceVersion, or 0 while there is no config.
func (s *Source) Revision() int64 {
	config, _ := s.configs.Get(s.ref.Namespace, s.ref.Name)
	return kube.Revision(config.meta.ResourceVersion)
}

// Changed receives when [Source.Current] may have something new.
func (s *Source) Changed() <-chan struct{} { return s.changed }

func (s *Source) crdChanged(_, name string) {
	config, _ := s.configs.Get(s.ref.Namespace, s.ref.Name)
	if config.value == nil {
		return
	}
	for _, w := range config.value.Spec.WatchedResources {
		for _, apiVersion := range w.Candidates() {
			if crd, _ := kube.CRDName(apiVersion, w.Resources); crd == name {
				s.crdChanges.Add(1)
				signal(s.changed)
				return
			}
		}
	}
}

// A Set is a config and its libraries at one moment.
type Set struct {
	// Version differs between two sets if the spec of one of their objects does.
	// Writes of status and metadata leave it alone.
	Version string
	// CRDChanges counts the changes to CRDs that the config's watches name.
	CRDChanges int64
	Metadata   merge.Metadata

	config    decoded[merge.Config]
	libraries []decoded[merge.Library]
}

// Current returns the newest set, or why there is none.
func (s *Source) Current() (*Set, error) {
	if err := errors.Join(unsynced(s.configs, api.Configs), unsynced(s.libraries, api.Libraries)); err != nil {
		return nil, err
	}
	config, ok := s.configs.Get(s.ref.Namespace, s.ref.Name)
	if !ok {
		return nil, fmt.Errorf("%s does not exist", s.ref)
	}
	set := &Set{
		config: config, CRDChanges: s.crdChanges.Load(),
		Metadata: merge.Metadata{Namespace: s.ref.Namespace, Name: s.ref.Name, UID: string(config.meta.UID), Generation: config.meta.Generation},
	}
	versions := []string{version(config.meta)}
	if config.value != nil {
		for _, ref := range config.value.Spec.LibraryRefs {
			if library, ok := s.libraries.Get(s.ref.Namespace, ref.Name); ok {
				set.libraries = append(set.libraries, library)
				versions = append(versions, version(library.meta))
			}
		}
	}
	set.Version = strings.Join(versions, " ")
	return set, nil
}

func version(m metav1.ObjectMeta) string { return fmt.Sprintf("%s@%d", m.UID, m.Generation) }

// ErrLoading means that the first list has neither arrived nor failed yet.
var ErrLoading = errors.New("still loading")

func unsynced[T any](m *kube.Mirror[T], r kube.Resource) error {
	select {
	case <-m.Synced():
		return nil
	default:
	}
	switch err := m.Err(); {
	case err == nil:
		return fmt.Errorf("%s: %w", r.Plural, ErrLoading)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster has no %s; install them with: platen crds | kubectl apply --server-side -f -", r.Plural)
	default:
		return fmt.Errorf("list %s: %w", r.Plural, err)
	}
}

// Assemble merges the set into one config.
func (s *Set) Assemble() (*merge.Config, []merge.Override, error) {
	errs := []error{s.config.err}
	var libraries []*merge.Library
	for _, library := range s.libraries {
		errs, libraries = append(errs, library.err), append(libraries, library.value)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	config, overrides, err := merge.Assemble(s.config.value, libraries)
	if err == nil {
		err = config.CheckDeployable()
	}
	return config, overrides, err
}

// LeaderElection returns the config's settings, valid or not, with their defaults.
func (s *Set) LeaderElection() merge.LeaderElection {
	spec := new(merge.Spec)
	if s.config.value != nil {
		spec = &s.config.value.Spec
	}
	return spec.WithDefaults().Controller.LeaderElection
}

// adopt makes the config an owner of each library that it refers to, so that
// tools show them together, and of no other, so that a library that is no
// longer used does not go when the config does.
func (s *Source) adopt(ctx context.Context, set *Set) error {
	if set.config.value == nil || set.config.meta.DeletionTimestamp != nil {
		return nil
	}
	uid := set.config.meta.UID
	isOurs := func(o metav1.OwnerReference) bool { return o.UID == uid }
	var errs []error
	for _, library := range s.libraries.List() {
		used := slices.ContainsFunc(set.config.value.Spec.LibraryRefs, func(r merge.LibraryRef) bool { return r.Name == library.meta.Name })
		if used == slices.ContainsFunc(library.meta.OwnerReferences, isOurs) {
			continue
		}
		owners := slices.DeleteFunc(slices.Clone(library.meta.OwnerReferences), isOurs)
		if used {
			owners = append(owners, metav1.OwnerReference{APIVersion: merge.APIVersion, Kind: merge.ConfigKind, Name: s.ref.Name, UID: uid})
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
			"resourceVersion": library.meta.ResourceVersion, "ownerReferences": owners,
		}})
		if err == nil {
			_, err = s.client.MergePatch(ctx, api.Libraries.Ref(s.ref.Namespace, library.meta.Name), patch)
		}
		// After a conflict the watch brings the newer library, and another attempt.
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("set the owners of library %s: %w", library.meta.Name, err))
		}
	}
	return errors.Join(errs...)
}
