package operator

import (
	"context"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
)

// refusalTTL outlasts the gap between a watch's attempts. Nothing says that one
// has succeeded, so a watch counts as refused until the refusals stop.
const refusalTTL = 10 * time.Second

type watchKey struct {
	account string
	kube.Selection
}

// A topic selects among the objects of a watch: by namespace and name, by
// namespace, by their instance's UID or, if it is zero, all.
type topic struct {
	name
	owner string
}

type interest struct {
	watchKey
	topic
}

// A hub runs one watch, of metadata alone, for each selection that somebody is
// interested in, and keeps none of the objects.
//
// A subscriber adds its interest before it reads. If the watch is running by
// then, it will see every later change; if not, its first list wakes the subscriber.
type hub struct {
	ctx  context.Context
	wg   *sync.WaitGroup
	wake func(name)

	mu        sync.Mutex
	watches   map[watchKey]*watch
	interests map[name]map[interest]bool
}

func newHub(ctx context.Context, wg *sync.WaitGroup, wake func(name)) *hub {
	return &hub{ctx: ctx, wg: wg, wake: wake, watches: map[watchKey]*watch{}, interests: map[name]map[interest]bool{}}
}

// A watch is guarded by its hub's mutex.
type watch struct {
	hub         *hub
	stop        context.CancelFunc
	subscribers map[topic]map[name]bool
	listed      bool
	refusal     error
	refusedAt   time.Time
}

func (h *hub) add(subscriber name, client *kube.Client, i interest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.watches[i.watchKey]
	if w == nil {
		ctx, stop := context.WithCancel(h.ctx)
		w = &watch{hub: h, stop: stop, subscribers: map[topic]map[name]bool{}}
		h.watches[i.watchKey] = w
		sel := i.Selection
		sel.MetadataOnly = true
		h.wg.Go(func() { kube.Follow(ctx, client, sel, w) })
	}
	if w.subscribers[i.topic] == nil {
		w.subscribers[i.topic] = map[name]bool{}
	}
	if h.interests[subscriber] == nil {
		h.interests[subscriber] = map[interest]bool{}
	}
	w.subscribers[i.topic][subscriber], h.interests[subscriber][i] = true, true
}

// retain drops a subscriber's interests but for those in keep, and ends the watches that nobody needs.
func (h *hub) retain(subscriber name, keep func(interest) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.interests[subscriber] {
		if keep != nil && keep(i) {
			continue
		}
		delete(h.interests[subscriber], i)
		w := h.watches[i.watchKey]
		if delete(w.subscribers[i.topic], subscriber); len(w.subscribers[i.topic]) == 0 {
			delete(w.subscribers, i.topic)
		}
		if len(w.subscribers) == 0 {
			w.stop()
			delete(h.watches, i.watchKey)
		}
	}
	if len(h.interests[subscriber]) == 0 {
		delete(h.interests, subscriber)
	}
}

// health says whether the watches behind some interests are all running. If
// several are refused, it gives the same one each time.
func (h *hub) health(interests map[interest]bool) (running bool, refusal error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	running = true
	for i := range interests {
		w := h.watches[i.watchKey]
		running = running && w.listed
		if w.refused() && (refusal == nil || w.refusal.Error() < refusal.Error()) {
			refusal = w.refusal
		}
	}
	return running, refusal
}

func (w *watch) refused() bool { return time.Since(w.refusedAt) < refusalTTL }

func (w *watch) Decode(object []byte) (topic, error) {
	return topic{nameOf(object), gjson.GetBytes(object, "metadata.labels."+gjson.Escape(api.LabelInstanceUID)).Str}, nil
}

func (w *watch) Put(object topic) {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	for _, t := range []topic{{name: object.name}, {name: name{Namespace: object.Namespace}}, {owner: object.owner}, {}} {
		for subscriber := range w.subscribers[t] {
			w.hub.wake(subscriber)
		}
	}
}

func (w *watch) Delete(object topic) { w.Put(object) }

func (w *watch) Replace([]topic) {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	if w.listed = true; !w.refused() { // a list without a watch repeats every few seconds
		w.wakeAll()
	}
}

func (w *watch) Failed(err error) {
	if !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err) {
		return // an outage mends itself
	}
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	if !w.refused() {
		w.refusal = err
		w.wakeAll()
	}
	w.refusedAt = time.Now()
}

func (w *watch) wakeAll() {
	for _, subscribers := range w.subscribers {
		for subscriber := range subscribers {
			w.hub.wake(subscriber)
		}
	}
}
