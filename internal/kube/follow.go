package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// A Sink receives what Follow sees. Replace, Put and Delete are called from
// one goroutine, in the server's order, and Replace comes first.
type Sink[T any] interface {
	// Decode reduces an object to what the sink keeps of it, as soon as it is
	// read. It must not retain the bytes, and may run beside the other methods.
	Decode(object []byte) (T, error)
	// Replace gives all objects: at the start, and after a gap in the watch.
	Replace(all []T)
	Put(T)
	Delete(T)
	// Failed reports why a list or a watch could not be started. Follow retries.
	Failed(error)
}

// Follow keeps sink in step with the selected objects until ctx ends. It is
// an informer without a cache of its own: client-go's reflector lists,
// watches and recovers, and the sink holds the only copy of each object.
func Follow[T any](ctx context.Context, c *Client, sel Selection, sink Sink[T]) {
	f := &follower[T]{client: c, sel: sel, sink: sink}
	logger := klog.FromContext(ctx)
	cache.NewReflectorWithOptions(f, &entry[T]{}, f, cache.ReflectorOptions{
		Name:            sel.Plural,
		TypeDescription: sel.APIVersion + " " + sel.Plural,
		Logger:          &logger,
		// The default waits up to a minute, for which routes would stay stale
		// after the API server has come back.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: 3 * time.Second},
	}).RunWithContext(ctx)
}

// An entry carries a decoded object through the reflector.
type entry[T any] struct {
	resourceVersion string
	value           T
}

func (*entry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[T]) DeepCopyObject() runtime.Object { return new(*e) }
func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{ResourceVersion: e.resourceVersion}
}

type entryList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []runtime.Object
}

func (l *entryList) DeepCopyObject() runtime.Object { return new(*l) }

// A follower is both the source and the store of a reflector.
type follower[T any] struct {
	client *Client
	sel    Selection
	sink   Sink[T]
}

// IsWatchListSemanticsUnSupported makes the reflector use plain lists, which
// are read as streams here and so need no more memory than a watch would.
func (*follower[T]) IsWatchListSemanticsUnSupported() bool { return true }

func (f *follower[T]) List(opts metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), opts)
}

func (f *follower[T]) Watch(opts metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), opts)
}

func (f *follower[T]) ListWithContext(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	// The reflector's first list asks for any version, which a lagging server may
	// answer from before what the last controller has deployed.
	if opts.ResourceVersion == "0" {
		opts.ResourceVersion = ""
	}
	list := new(entryList)
	var err error
	list.ListMeta, err = f.client.listPage(ctx, f.sel, opts, func(object []byte) error {
		value, err := f.sink.Decode(object)
		list.Items = append(list.Items, &entry[T]{value: value})
		return err
	})
	if err != nil {
		f.failed(ctx, err)
		return nil, err
	}
	return list, nil
}

func (f *follower[T]) WatchWithContext(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	body, err := f.client.request(f.sel, opts, "PartialObjectMetadata").
		Param("watch", "true").Param("allowWatchBookmarks", "true").Stream(ctx)
	if err != nil {
		f.failed(ctx, err)
		return nil, err
	}
	events := &eventDecoder[T]{body: body, json: json.NewDecoder(body), sink: f.sink}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), events, reporter), nil
}

func (f *follower[T]) failed(ctx context.Context, err error) {
	// The reflector starts again at once from a version or a page that has expired.
	if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
		f.sink.Failed(err)
	}
}

func (f *follower[T]) Add(e any) error    { f.sink.Put(e.(*entry[T]).value); return nil }
func (f *follower[T]) Update(e any) error { return f.Add(e) }
func (f *follower[T]) Delete(e any) error { f.sink.Delete(e.(*entry[T]).value); return nil }
func (*follower[T]) Resync() error        { return nil }

func (f *follower[T]) Replace(entries []any, _ string) error {
	all := make([]T, len(entries))
	for i, e := range entries {
		all[i] = e.(*entry[T]).value
	}
	f.sink.Replace(all)
	return nil
}

type eventDecoder[T any] struct {
	body  io.Closer
	json  *json.Decoder
	sink  Sink[T]
	event struct { // reused, with its buffer
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
}

func (d *eventDecoder[T]) Close() { _ = d.body.Close() }

func (d *eventDecoder[T]) Decode() (watch.EventType, runtime.Object, error) {
	if err := d.json.Decode(&d.event); err != nil {
		if errors.Is(err, context.Canceled) {
			err = io.EOF // the watch was ended on purpose
		}
		return "", nil, err
	}
	kind, object := d.event.Type, d.event.Object
	if kind == watch.Error {
		status := new(metav1.Status)
		return kind, status, json.Unmarshal(object, status)
	}
	e := &entry[T]{resourceVersion: gjson.GetBytes(object, "metadata.resourceVersion").String()}
	if kind != watch.Bookmark {
		var err error
		if e.value, err = d.sink.Decode(object); err != nil {
			return "", nil, fmt.Errorf("decode watched object: %w", err)
		}
	}
	return kind, e, nil
}
