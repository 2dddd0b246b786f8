package k8sstore

import (
	"context"
	"errors"
	"slices"
)

// Overlay returns base as it would be if objects were applied to it, and leaves
// base alone. The store's opts make each object an addition, an update, a
// removal or nothing. It suits any Reader; for a Snapshot, With is cheaper.
func Overlay(base Reader, opts Options, objects ...*Object) (Reader, error) {
	if base == nil || slices.Contains(objects, nil) {
		return nil, errors.New("the store to overlay or one of the objects is nil")
	}
	opts.KeysOnly = false
	empty, err := New(opts)
	if err != nil {
		return nil, err
	}
	hidden := make(map[ID]bool, len(objects))
	for _, o := range objects {
		hidden[o.id] = true
	}
	return &overlay{base, empty.With(objects...), hidden}, nil
}

type overlay struct {
	base, top Reader
	hidden    map[ID]bool // in base
}

func (o *overlay) List(ctx context.Context) ([]*Object, error) {
	return o.read(func(r Reader) ([]*Object, error) { return r.List(ctx) })
}

func (o *overlay) Fetch(ctx context.Context, keys ...string) ([]*Object, error) {
	return o.read(func(r Reader) ([]*Object, error) { return r.Fetch(ctx, keys...) })
}

func (o *overlay) read(from func(Reader) ([]*Object, error)) ([]*Object, error) {
	below, err := from(o.base)
	if err != nil {
		return nil, err
	}
	above, err := from(o.top)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(slices.Clone(below), func(object *Object) bool { return o.hidden[object.id] })
	found = append(found, above...)
	slices.SortFunc(found, compareObjects)
	return found, nil
}
