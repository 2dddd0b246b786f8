package k8sstore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/fieldpath"
)

// Options say which objects a store holds, and how they are found. Paths are
// kubectl JSONPath without braces, such as `metadata.labels.example\.org/tier`.
type Options struct {
	// IndexBy gives the keys of Fetch; by default namespace and name. An object
	// that lacks one of these fields is left out.
	IndexBy []string
	// LabelSelector is a Kubernetes label selector.
	LabelSelector string
	// FieldSelector is one "path=value" condition.
	FieldSelector string
	// Namespaces, if any, are the only ones held. IndexBy must then start with
	// metadata.namespace, and a lookup elsewhere is a [ScopeError].
	Namespaces []string
	// NamespacesSetting is the setting that a ScopeError tells the user to change.
	NamespacesSetting string
	// IgnoreFields are cut from each object. They may not include an indexed field.
	IgnoreFields []string
	// KeysOnly keeps the index keys of each object, and in its place a stub with
	// just its name, namespace, uid and resourceVersion. It is the index of a
	// Reader that reads bodies on demand.
	KeysOnly bool
}

// OptionError is a fault in one of the [Options].
type OptionError struct {
	// Option is spelt as in a watch: "indexBy[1]", "labelSelector".
	Option string
	Err    error
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Err.Error() }
func (e *OptionError) Unwrap() error { return e.Err }

// ScopeError reports a lookup in a namespace that the store does not watch.
type ScopeError struct {
	Namespace string
	Watched   []string
	Setting   string
}

func (e *ScopeError) Error() string {
	text := fmt.Sprintf("namespace %q is not watched (only %s)", e.Namespace, strings.Join(e.Watched, ", "))
	if e.Setting != "" {
		text += "; add it to " + e.Setting
	}
	return text
}

// rules are compiled Options, shared by all the snapshots of a store.
type rules struct {
	index, ignore     []fieldpath.Path
	labels            labelSelector
	field             *fieldSelector
	namespaces        []string
	namespacesSetting string
	keysOnly          bool
}

func compile(opts Options) (*rules, error) {
	r := &rules{namespaces: slices.Clone(opts.Namespaces), namespacesSetting: opts.NamespacesSetting, keysOnly: opts.KeysOnly}
	var errs []error
	note := func(option string, err error) {
		if err != nil {
			errs = append(errs, &OptionError{option, err})
		}
	}
	if len(opts.IndexBy) == 0 {
		opts.IndexBy = []string{"metadata.namespace", "metadata.name"}
	}
	for i, text := range opts.IndexBy {
		path, err := fieldpath.Parse(text)
		if err == nil && i == 0 && len(opts.Namespaces) > 0 && !path.Is("metadata.namespace") {
			err = errors.New("must be metadata.namespace, since namespaces is set")
		}
		note(fmt.Sprintf("indexBy[%d]", i), err)
		r.index = append(r.index, path)
	}
	for i, text := range opts.IgnoreFields {
		path, err := fieldpath.Parse(text)
		if err == nil {
			err = r.checkIgnorable(path)
		}
		note(fmt.Sprintf("ignoreFields[%d]", i), err)
		r.ignore = append(r.ignore, path)
	}
	var err error
	r.labels, err = parseLabelSelector(opts.LabelSelector)
	note("labelSelector", err)
	r.field, err = parseFieldSelector(opts.FieldSelector)
	note("fieldSelector", err)
	return r, errors.Join(errs...)
}

func (r *rules) checkIgnorable(path fieldpath.Path) error {
	if i := slices.IndexFunc(r.index, path.Covers); i >= 0 {
		return fmt.Errorf("%s would cut the indexed field %s", path, r.index[i])
	}
	const identity = `{"metadata":{"name":"","namespace":""}}`
	if fieldpath.Cut(identity, []fieldpath.Path{path}) != identity {
		return fmt.Errorf("%s would cut the object's identity", path)
	}
	return nil
}

func (r *rules) watches(namespace string) bool {
	return len(r.namespaces) == 0 || slices.Contains(r.namespaces, namespace)
}

// admit returns what the store holds for o, or nil if o does not belong there.
func (r *rules) admit(o *Object) *entry {
	if !r.watches(o.id.Namespace) || !r.labels.matches(o) || !r.field.matches(o) {
		return nil
	}
	return r.indexed(r.trim(o))
}

func (r *rules) trim(o *Object) *Object {
	if trimmed := fieldpath.Cut(o.json, r.ignore); len(trimmed) != len(o.json) {
		return newObject(trimmed)
	}
	return o
}

// indexed returns the entry for o, or nil if o lacks an indexed field.
func (r *rules) indexed(o *Object) *entry {
	keys, err := r.keys(o)
	if err != nil {
		return nil
	}
	if r.keysOnly {
		for i, key := range keys {
			keys[i] = strings.Clone(key) // a substring would keep the whole body alive
		}
		o = newObject(strings.Clone(gjson.Get(o.json, `{"metadata":metadata.{name,namespace,uid,resourceVersion}}`).Raw))
	}
	return newEntry(o, keys)
}

func (r *rules) keys(o *Object) ([]string, error) {
	keys := make([]string, len(r.index))
	for i, path := range r.index {
		var found bool
		if keys[i], found = path.First(o.json); !found {
			return nil, fmt.Errorf("%s lacks the indexed field %s", o.id, path)
		}
	}
	return keys, nil
}

// same reports whether templates could tell two entries apart by anything but
// resourceVersion. A stub has nothing else to show that its body changed.
func (r *rules) same(a, b *entry) bool {
	x, y := a.object[0].json, b.object[0].json
	if r.keysOnly {
		return x == y && slices.Equal(a.keys, b.keys)
	}
	if x == y {
		return true
	}
	xBefore, xAfter := aroundResourceVersion(x)
	yBefore, yAfter := aroundResourceVersion(y)
	return xBefore == yBefore && xAfter == yAfter
}

func aroundResourceVersion(json string) (before, after string) {
	v := gjson.Get(json, "metadata.resourceVersion")
	return json[:v.Index], json[v.Index+len(v.Raw):]
}

func (r *rules) checkLookup(keys []string) error {
	if r == nil {
		return errors.New("the snapshot was not made by New")
	}
	if len(keys) == 0 || len(keys) > len(r.index) {
		return fmt.Errorf("got %d keys, but the store takes from 1 to %d: %v", len(keys), len(r.index), r.index)
	}
	if !r.watches(keys[0]) {
		return &ScopeError{keys[0], r.namespaces, r.namespacesSetting}
	}
	return nil
}
