package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
)

const (
	eventsPerSecond = 25
	maxEventMessage = 1024
	// Beyond this many unwritten Events of Emit, further ones are dropped.
	maxPassingEvents = 1000
)

// Events emits Warning Events, and keeps them fresh while their cause lasts.
// An Event's name follows from its content, so a new leader adds no duplicate.
type Events struct {
	client   *kube.Client
	log      *slog.Logger
	secrets  *shown.Secrets
	instance string
	queue    queue[statuspatch.Event]
	pace     *rate.Limiter
	refusals rate.Sometimes

	mu      sync.Mutex
	sources map[string][]statuspatch.Event
	wanted  map[statuspatch.Event]*wantedEvent
}

type wantedEvent struct {
	holders int       // how often the sources list it; none for one that is emitted once
	count   int64     // as the API server has it; only the worker uses this and sent
	sent    time.Time // zero before the first write
}

// NewEvents returns a publisher, which writes once it runs. Instance names this replica.
func NewEvents(client *kube.Client, instance string, log *slog.Logger) *Events {
	return &Events{
		client: client, log: log, instance: instance, queue: newQueue[statuspatch.Event](),
		refusals: rate.Sometimes{Interval: time.Minute},
		pace:     rate.NewLimiter(eventsPerSecond, eventsPerSecond),
		sources:  map[string][]statuspatch.Event{}, wanted: map[statuspatch.Event]*wantedEvent{},
	}
}

// Run writes until ctx ends.
func (e *Events) Run(ctx context.Context) {
	e.queue.run(ctx, 1, e.log, "Event not written; retrying", e.sync)
}

// Hold replaces the Events that one source has to report.
func (e *Events) Hold(source string, events []statuspatch.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	gone, come := changedSpan(e.sources[source], events, func(a, b *statuspatch.Event) bool { return *a == *b })
	e.sources[source] = events
	for _, event := range come {
		e.want(event).holders++
	}
	for _, event := range gone {
		if w := e.wanted[event]; w.holders > 1 {
			w.holders--
		} else {
			delete(e.wanted, event)
		}
	}
}

// Emit reports something that has happened once.
func (e *Events) Emit(event statuspatch.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.wanted) < maxPassingEvents+e.held() {
		e.want(event)
	}
}

func (e *Events) held() (n int) {
	for _, events := range e.sources {
		n += len(events)
	}
	return n
}

// Warning returns an Event about the config.
func (o Owner) Warning(reason, message string) statuspatch.Event {
	return statuspatch.Event{
		APIVersion: merge.APIVersion, Kind: merge.ConfigKind, Namespace: o.Namespace, Name: o.Name, UID: o.UID,
		Reason: reason, Message: message,
	}
}

func (e *Events) want(event statuspatch.Event) *wantedEvent {
	w := e.wanted[event]
	if w == nil {
		w = new(wantedEvent)
		e.wanted[event] = w
		e.queue.Add(event)
	}
	return w
}

func (e *Events) sync(ctx context.Context, event statuspatch.Event) error {
	e.mu.Lock()
	w := e.wanted[event]
	e.mu.Unlock()
	if w == nil {
		return nil
	}
	if time.Since(w.sent) >= api.EventRefresh {
		if err := e.pace.Wait(ctx); err != nil {
			return err
		}
		stored, err := e.write(ctx, event, w.count)
		if err != nil {
			err = fmt.Errorf("%s on %s %s/%s: %w", event.Reason, event.Kind, event.Namespace, event.Name, err)
		}
		switch {
		case err == nil, apierrors.IsNotFound(err), apierrors.HasStatusCause(err, "NamespaceTerminating"):
			// An object's namespace may be gone, or going, before its Event is written.
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
			// As in client-go. Retries of one namespace's Events, past its quota, would take the turns of all others.
			e.refusals.Do(func() { e.log.Warn("Event refused", "error", err) })
		default:
			return err
		}
		w.count, w.sent = gjson.GetBytes(stored, "count").Int(), time.Now()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if w.holders > 0 {
		e.queue.AddAfter(event, api.EventRefresh-time.Since(w.sent))
	} else if e.wanted[event] == w {
		delete(e.wanted, event)
	}
	return nil
}

// write creates the Event, or renews it if it is there; count is 0 if unknown.
func (e *Events) write(ctx context.Context, event statuspatch.Event, count int64) ([]byte, error) {
	event.Message = e.secrets.Mask(event.Message) // before it goes into the name, as a hash
	ref := kube.Events.Ref(
		cmp.Or(event.Namespace, metav1.NamespaceDefault),
		kube.Name(event.Name, "."+kube.Digest(fmt.Sprintf("%q", event))),
	)
	now := metav1.Now()
	stored, err := e.client.Create(ctx, kube.Events, ref.Namespace, mustJSON(map[string]any{
		"metadata": map[string]string{"name": ref.Name},
		"involvedObject": map[string]string{
			"apiVersion": event.APIVersion, "kind": event.Kind,
			"namespace": event.Namespace, "name": event.Name, "uid": event.UID,
		},
		"type":               "Warning",
		"reason":             event.Reason,
		"message":            clip.To(event.Message, maxEventMessage),
		"source":             map[string]string{"component": api.EventSource},
		"reportingComponent": merge.Group + "/" + api.EventSource,
		"reportingInstance":  e.instance,
		"firstTimestamp":     now,
		"lastTimestamp":      now,
		"count":              count + 1,
	}))
	if !apierrors.IsAlreadyExists(err) {
		return stored, err
	}
	renewal := map[string]any{"lastTimestamp": now}
	if count > 0 {
		renewal["count"] = count + 1
	}
	return e.client.MergePatch(ctx, ref, mustJSON(renewal))
}

// mustJSON encodes a value that this package has built from strings, numbers and times.
func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
