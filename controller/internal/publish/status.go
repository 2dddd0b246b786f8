package publish

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/statuspatch"
)

const (
	statusWorkers         = 4
	statusWritesPerSecond = 250

	// One object gets a burst of writes, then one in each gap. That bounds the
	// harm when another controller fights over it, or a template never settles.
	objectBurst = 5
	objectGap   = time.Second
)

// Status applies the templates' status patches.
//
// A write is conditional on the status that the render read, so a template
// can share an atomic list with other controllers by copying their entries.
// An object that is no longer patched is left as it is, for the same reason:
// withdrawing from such a list would take the others' entries with it.
type Status struct {
	client  *kube.Client
	log     *slog.Logger
	secrets *shown.Secrets
	queue   queue[target]
	pace    *rate.Limiter

	mu      sync.Mutex
	patches []statuspatch.Patch
	stores  map[string]Store
	phase   statuspatch.Phase // as last shown
	outcome statuspatch.Phase // the last phase other than Rendered
	wanted  map[target]*wantedStatus
}

// A Store is what a render read of one watch.
type Store struct {
	Kind     Kind
	Snapshot *k8sstore.Snapshot
}

// A Kind names a type of object.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type target struct {
	Kind
	k8sstore.ID
}

func targetOf(p *statuspatch.Patch) target {
	return target{Kind{p.APIVersion, p.Kind}, k8sstore.ID{Namespace: p.Namespace, Name: p.Name}}
}

type variants = map[statuspatch.Phase]map[string]any

type wantedStatus struct {
	variants variants
	phase    statuspatch.Phase
	last     *statusWrite // nil before the first; only the target's worker uses it
}

// NewStatus returns a publisher, which writes once it runs.
func NewStatus(client *kube.Client, log *slog.Logger) *Status {
	return &Status{
		client: client, log: log, queue: newQueue[target](),
		pace:    rate.NewLimiter(statusWritesPerSecond, statusWritesPerSecond/5),
		outcome: statuspatch.Deployed, wanted: map[target]*wantedStatus{},
	}
}

// Run writes until ctx ends.
func (s *Status) Run(ctx context.Context) {
	s.queue.run(ctx, statusWorkers, s.log, "Status not written; retrying", s.sync)
}

// Show asks for the status of a render that has reached a phase. The stores,
// by alias, are those that it read. Rendered applies only to the patches that
// have changed: the others have had their outcome already.
func (s *Status) Show(patches []statuspatch.Patch, stores map[string]Store, phase statuspatch.Phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.takePatches(patches, phase)
	s.takeStores(stores)
	switch {
	case phase == s.phase:
	case phase != statuspatch.Rendered:
		s.outcome = phase
		s.moveAllTo(phase)
	case s.phase == statuspatch.RenderFailed: // that failure is over, whatever comes of this render
		s.outcome = statuspatch.Deployed
		s.moveAllTo(phase)
	}
	s.phase = phase
}

// awaiting notes the objects that show Rendered. The function that it returns
// moves them on to Deployed, unless their patches have changed since.
func (s *Status) awaiting() (deployed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	noted := map[target]variants{}
	for t, w := range s.wanted {
		if w.phase == statuspatch.Rendered {
			noted[t] = w.variants
		}
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for t, was := range noted {
			if w := s.wanted[t]; w != nil && w.phase == statuspatch.Rendered && reflect.DeepEqual(w.variants, was) {
				w.phase = statuspatch.Deployed
				s.queue.Add(t)
			}
		}
	}
}

func (s *Status) takePatches(patches []statuspatch.Patch, phase statuspatch.Phase) {
	gone, come := changedSpan(s.patches, patches, func(a, b *statuspatch.Patch) bool {
		return targetOf(a) == targetOf(b) && identical(a.Variants, b.Variants)
	})
	s.patches = patches
	kept := make(map[target]bool, min(len(gone), len(come)))
	for i := range come {
		t, next := targetOf(&come[i]), come[i].Variants
		w := s.wanted[t]
		if w == nil {
			w = new(wantedStatus)
			s.wanted[t] = w
		} else {
			kept[t] = true
		}
		if !reflect.DeepEqual(w.variants, next) {
			w.phase = phase
			s.queue.Add(t)
		}
		w.variants = next
	}
	for i := range gone {
		if t := targetOf(&gone[i]); !kept[t] {
			delete(s.wanted, t)
		}
	}
}

func identical(a, b variants) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// takeStores looks again at each patched object that has changed: it may have
// been made anew, or have had its status overwritten.
func (s *Status) takeStores(stores map[string]Store) {
	for alias, store := range stores {
		old, ok := s.stores[alias]
		if !ok {
			continue
		}
		for _, c := range store.Snapshot.Changes(old.Snapshot) {
			if t := (target{store.Kind, c.ID}); s.wanted[t] != nil {
				s.queue.Add(t)
			}
		}
	}
	s.stores = stores
}

func (s *Status) moveAllTo(phase statuspatch.Phase) {
	for t, w := range s.wanted {
		if w.phase != phase {
			w.phase = phase
			s.queue.Add(t)
		}
	}
}

// A statusJob is what a worker needs to know about one object.
type statusJob struct {
	target
	variants       variants
	secrets        *shown.Secrets
	phase, outcome statuspatch.Phase
	read           *k8sstore.Object   // as the render saw it; nil if it is in no store
	store          *k8sstore.Snapshot // the store of read
}

func (s *Status) job(t target) (*wantedStatus, statusJob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.wanted[t]
	if w == nil {
		return nil, statusJob{}
	}
	job := statusJob{target: t, secrets: s.secrets, variants: w.variants, phase: w.phase, outcome: s.outcome}
	for _, alias := range slices.Sorted(maps.Keys(s.stores)) {
		store := s.stores[alias]
		if store.Kind != t.Kind {
			continue
		}
		// Where several watches hold the object, one that keeps its status knows most.
		if o := store.Snapshot.Get(t.ID); o != nil && (job.read == nil || statusOf(job.read) == "") {
			job.read, job.store = o, store.Snapshot
		}
	}
	return w, job
}
