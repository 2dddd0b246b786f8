package input

import (
	"context"
	"errors"
	"fmt"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

// loadSchemas returns the embedded schemas with those in dir, if dir is not empty.
// Documents of other sorts are skipped: CRDs are often shipped among them.
func loadSchemas(ctx context.Context, dir string) (*schema.Set, error) {
	set := schema.Embedded()
	if dir == "" {
		return set, nil
	}
	var errs []error
	var add func(path string, n document.Node)
	add = func(path string, n document.Node) {
		if n.Kind == document.List {
			for _, item := range n.Items {
				add(path, item)
			}
			return
		}
		if items := n.Get("items"); items.Kind == document.List {
			add(path, items)
		}
		if err := set.Add(n.AppendJSON(nil)); err != nil && !errors.Is(err, schema.ErrNoSchema) {
			errs = append(errs, &document.Error{File: path, Line: n.Line, Message: err.Error()})
		}
	}
	err := files.Walk(ctx, dir, func(path string, data []byte) {
		for n, err := range document.Parse(path, data) {
			if errs = append(errs, err); err == nil {
				add(path, n)
			}
		}
	})
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, fmt.Errorf("--schema-dir: %w", err)
	}
	return set, nil
}
