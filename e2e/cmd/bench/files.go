package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platen-ingress/platen/e2e/rig"
)

const (
	filesName     = "Platen from files"
	routesPerFile = 100
)

// fromFiles measures `platen serve`, at sizes that an API server on the same machine could not hold.
func (b *bench) fromFiles(ctx context.Context) error {
	haproxy, err := rig.HAProxy(b.HAProxy)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "routes")
	if err != nil {
		return err
	}
	const address, admin = "127.0.0.1:8080", "127.0.0.1:8404"
	s := &command{
		Name: filesName, Address: address,
		Command: `exec "$PLATEN" serve -f "$ROUTES" --haproxy "$HAPROXY" --state-dir "$STATE_DIR" --http ` + address + " --admin " + admin,
		env:     []string{"PLATEN=" + rig.Program("platen"), "ROUTES=" + dir, "HAPROXY=" + haproxy},
	}
	for _, routes := range b.FileRoutes {
		log.Printf("%s: starting at %d routes", filesName, routes)
		// The first route has a file to itself, so that a change rewrites no other.
		first := newRoute(routeName(0))
		if err := writeList(dir, 0, first); err != nil {
			return err
		}
		for from := 1; from < routes; from += routesPerFile {
			var objects []object
			for i := from; i < min(routes, from+routesPerFile); i++ {
				objects = append(objects, newRoute(routeName(i))...)
			}
			if err := writeList(dir, from, objects); err != nil {
				return err
			}
		}

		in, took, err := serve(ctx, s, routes)
		if err != nil {
			return explain(s, err)
		}
		in.metrics = admin
		row := b.results.add(filesName, routes)
		row.FirstStartMs = ms(took)
		if err := errors.Join(in.noteColdRender(ctx, row), b.measureIdle(ctx, in, row)); err != nil {
			return explain(s, err)
		}
		row.Changes[endpointChange], err = b.measureChanges(ctx, in, func() change {
			address := newAddress()
			first[1] = newSlice(routeName(0), "a", address)
			return change{write: func(context.Context) error { return writeList(dir, 0, first) }, host: hostOf(routeName(0)), address: address}
		})
		if err != nil {
			return explain(s, err)
		}
		_, row.PeakMiB = memory(in.processes().controller)
		if err := stop(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// writeList replaces a file in one step, as an editor does.
func writeList(dir string, number int, objects []object) error {
	items := make([]runtime.Object, len(objects))
	for i, o := range objects {
		items[i] = o.body
	}
	data, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	if err != nil {
		return err
	}
	next := filepath.Join(dir, ".next")
	if err := os.WriteFile(next, data, 0o644); err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(dir, strconv.Itoa(number)+".json"))
}
