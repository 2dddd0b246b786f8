// Command embed-inventory renders haproxy.cfg from a program's own data, with no Kubernetes
// anywhere: the store is a Go slice, and the templates call a function that the program supplies.
//
//	go run ./examples/embed-inventory
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/open2b/scriggo/native"
	"golang.org/x/sync/errgroup"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/render"
)

const config = `# Site {{ extraContext.site }}
{% machines := resources.machines.List() | group_by("service") %}
{% for service, members := range machines %}
backend {{ service }}
  {% for m in members %}
  server {{ m.name }} {{ m.address }}:80 weight {{ weight(m.cores) }}{% if m.site != extraContext.site %} backup{% end %}
  {% end %}
{% end %}
`

type machine struct {
	Name    string `json:"name"`
	Service string `json:"service"`
	Site    string `json:"site"`
	Address string `json:"address"`
	Cores   int    `json:"cores"`
}

// An inventory is a k8sstore.Reader, indexed by service. It could as well ask a database.
type inventory []machine

func (inv inventory) List(context.Context) ([]*k8sstore.Object, error) {
	return inv.where(func(machine) bool { return true })
}

func (inv inventory) Fetch(_ context.Context, keys ...string) ([]*k8sstore.Object, error) {
	if len(keys) != 1 {
		return nil, errors.New("machines have one key, the service")
	}
	return inv.where(func(m machine) bool { return m.Service == keys[0] })
}

func (inv inventory) where(keep func(machine) bool) ([]*k8sstore.Object, error) {
	var objects []*k8sstore.Object
	for _, m := range inv {
		if !keep(m) {
			continue
		}
		data, err := json.Marshal(m)
		if err != nil {
			return nil, err
		}
		object, err := k8sstore.NewObject(data)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func run(ctx context.Context, out io.Writer) error {
	renderer, err := render.New(&merge.Spec{
		WatchedResources: map[string]merge.Watch{"machines": {}},
		HAProxyConfig:    merge.Template{Template: config},
	}, render.Options{
		Declarations: native.Declarations{"weight": templating.Pure(func(cores int) int { return min(4*cores, 256) })},
	})
	if err != nil {
		return err
	}
	machines := inventory{
		{"api-1", "api", "east", "192.0.2.1", 8},
		{"api-2", "api", "west", "192.0.2.2", 96},
		{"web-1", "web", "east", "192.0.2.3", 2},
	}

	// One Renderer serves any number of renders at once.
	sites := []string{"east", "west"}
	outputs := make([]*render.Output, len(sites))
	group, ctx := errgroup.WithContext(ctx)
	for i, site := range sites {
		group.Go(func() (err error) {
			outputs[i], err = renderer.Render(ctx, render.Input{
				Stores:       map[string]k8sstore.Reader{"machines": machines},
				ExtraContext: map[string]any{"site": site},
			})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, output := range outputs {
		if _, err := output.Config.WriteTo(out); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, templating.Describe(err))
		os.Exit(1)
	}
}
