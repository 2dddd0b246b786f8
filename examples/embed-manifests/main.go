// Command embed-manifests is the heart of a controller in one page: it loads an
// HAProxyTemplateConfig, renders typed Kubernetes objects, and after a change renders again
// and prints only the difference. The objects could come from an informer.
//
//	go run ./examples/embed-manifests
package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

//go:embed config.yaml
var configYAML []byte

// load merges the config with its libraries, of which it has none, and finds the schemas.
func load() (*merge.Resolution, error) {
	config, err := merge.DecodeConfig("config.yaml", configYAML)
	if err != nil {
		return nil, err
	}
	if config, _, err = merge.Assemble(config, nil); err != nil {
		return nil, err
	}
	schemas := schema.Embedded()
	return merge.Resolve(&config.Spec, func(apiVersion, plural string) (*schema.Schema, bool, error) {
		if resource := schemas.ByPlural(apiVersion, plural); resource != nil {
			return resource.Schema(), true, nil
		}
		return nil, false, nil
	})
}

func endpointSlice(name, address string) (*k8sstore.Object, error) {
	return k8sstore.NewObject(fmt.Appendf(nil, `{
		"metadata": {"namespace": "shop", "name": %q},
		"ports": [{"port": 8080}],
		"endpoints": [{"addresses": [%q]}]
	}`, name, address))
}

func run(ctx context.Context, out io.Writer) error {
	loaded, err := load()
	if err != nil {
		return err
	}
	renderer, err := render.New(loaded.Spec, render.Options{Schemas: loaded.Schemas})
	if err != nil {
		return err
	}
	slices, err := k8sstore.New(loaded.Spec.StoreOptions("slices"))
	if err != nil {
		return err
	}

	session, previous := renderer.NewSession(), &render.Output{}
	for _, event := range [][2]string{{"api", "192.0.2.1"}, {"web", "192.0.2.2"}, {"api", "192.0.2.9"}} {
		object, err := endpointSlice(event[0], event[1])
		if err != nil {
			return err
		}
		slices = slices.With(object) // a new snapshot; the old one stays as it was
		output, err := session.Render(ctx, render.Input{Stores: map[string]k8sstore.Reader{"slices": slices}})
		if err != nil {
			return err
		}
		for _, edit := range output.Config.EditsFrom(previous.Config) {
			fmt.Fprintf(out, "%s changed: %q becomes %q\n", object.ID(), previous.Config.Slice(edit.From, edit.To), edit.New)
		}
		previous = output
	}
	_, err = previous.Config.WriteTo(out)
	return err
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, templating.Describe(err))
		os.Exit(1)
	}
}
