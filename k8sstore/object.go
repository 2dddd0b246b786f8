// Package k8sstore keeps Kubernetes objects as JSON in indexed, immutable
// snapshots. It knows no resource kind and needs no cluster.
package k8sstore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/slot"
)

// Object is one immutable Kubernetes object. Two equal pointers have the same
// content, which lets callers skip work by comparing pointers.
type Object struct {
	json string
	id   ID // substrings of json, unless they hold escapes

	decoded //nolint:unused // reached through slot.Of
}

// decoded is where the template engine keeps its form of an object.
type decoded = slot.Slot //nolint:unused // likewise

// ID identifies an object within a store.
type ID struct{ Namespace, Name string }

// String returns "namespace/name", or just the name if there is no namespace.
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// NewObject copies a JSON object into an Object.
func NewObject(data []byte) (*Object, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return nil, fmt.Errorf("object is not valid JSON: %w", err)
	}
	if compact.Bytes()[0] != '{' {
		return nil, errors.New("object is not a JSON object")
	}
	return newObject(compact.String()), nil
}

func newObject(compact string) *Object {
	meta := gjson.Get(compact, "metadata")
	return &Object{json: compact, id: ID{meta.Get("namespace").Str, meta.Get("name").Str}}
}

// JSON returns the object as compact JSON.
func (o *Object) JSON() string { return o.json }

// Namespace returns metadata.namespace.
func (o *Object) Namespace() string { return o.id.Namespace }

// Name returns metadata.name.
func (o *Object) Name() string { return o.id.Name }

// ID returns the namespace and the name.
func (o *Object) ID() ID { return o.id }

// Reader is a store as templates read it. Results are ordered by namespace, then
// name, and are read-only. A Reader is safe for concurrent use.
type Reader interface {
	// List returns every object.
	List(ctx context.Context) ([]*Object, error)
	// Fetch returns the objects whose index keys start with keys. No match is an
	// empty result; a wrong number of keys, or a namespace that is not watched,
	// is an error.
	Fetch(ctx context.Context, keys ...string) ([]*Object, error)
}

// Differ is a Reader that can say cheaply how it differs from an earlier one.
type Differ interface {
	// ChangedKeys returns the full index keys, old and new, of each object that
	// differs from old's. If ok is false the difference is unknown.
	ChangedKeys(old Reader) (keys [][]string, ok bool)
}
