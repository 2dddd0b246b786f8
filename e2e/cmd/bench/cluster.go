package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

// patience bounds a start, a stop or a change.
const patience = 5 * time.Minute

type bench struct {
	*settings
	results *results
}

// onCluster grows one cluster through the sizes, and at each runs every controller in turn, alone.
func (b *bench) onCluster(ctx context.Context) error {
	r, err := rig.Start(ctx, rig.StandardImages())
	if err != nil {
		return err
	}
	defer r.Stop()
	var subjects []subject
	if b.controllers != "" {
		if subjects, err = readCommands(b.controllers, r); err != nil {
			return err
		}
	}
	if b.platen {
		subjects = append([]subject{&platen{settings: b.settings, rig: r}}, subjects...)
	}
	w, err := newWorkload(ctx, r.API)
	if err != nil {
		return err
	}
	for i, routes := range b.Routes {
		log.Printf("writing %d routes", routes)
		if err := w.grow(ctx, routes); err != nil {
			return err
		}
		if err := b.floor(ctx, w); err != nil {
			return fmt.Errorf("the floor: %w", err)
		}
		for _, s := range subjects {
			if err := b.measure(ctx, s, w, i == len(b.Routes)-1); err != nil {
				return explain(s, err)
			}
			// Each controller brings its own class.
			if _, err := r.Kubectl(ctx, "", "delete", "ingressclass", class, "--ignore-not-found"); err != nil {
				return err
			}
			if err := b.results.save(b.out); err != nil {
				return err
			}
		}
	}
	return nil
}

// serve starts a subject and returns how long it took until the first and the last route answered.
func serve(ctx context.Context, s subject, routes int) (*instance, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	in, err := s.start(ctx)
	if err != nil {
		return nil, 0, err
	}
	client := harness.NewClient(false)
	for _, i := range []int{routes - 1, 0} {
		if err := awaitAnswer(ctx, client, in, hostOf(routeName(i)), ""); err != nil {
			return nil, 0, err
		}
	}
	return in, time.Since(in.began), nil
}

func stop(ctx context.Context, s subject) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.stop(ctx)
}

func (b *bench) measure(ctx context.Context, s subject, w *workload, largest bool) error {
	log.Printf("%s: starting at %d routes", s.name(), w.routes)
	row := b.results.add(s.name(), w.routes)
	in, took, err := serve(ctx, s, w.routes)
	if err != nil {
		return err
	}
	row.FirstStartMs = ms(took)
	if err := in.noteColdRender(ctx, row); err != nil {
		return err
	}
	// A first start writes the status of every Ingress; a restart finds it written.
	if err := b.awaitQuiet(ctx, in); err != nil {
		return err
	}
	if b.wants("restart") {
		_, row.PeakMiB = memory(in.processes().controller)
		if err := stop(ctx, s); err != nil {
			return err
		}
		if in, took, err = serve(ctx, s, w.routes); err != nil {
			return err
		}
		row.RestartMs = ms(took)
		if err := in.noteColdRender(ctx, row); err != nil {
			return err
		}
	}
	own, _ := s.(*platen)
	if err := b.measureIdle(ctx, in, row); err != nil {
		return err
	}
	own.saveProfile(ctx, "heap", fmt.Sprint("heap-", w.routes))

	if b.wants("changes") {
		for _, kind := range changeKinds {
			log.Printf("%s: %s", s.name(), kind)
			var profiling sync.WaitGroup
			profiling.Go(func() {
				file := fmt.Sprint(strings.NewReplacer(",", "", " ", "-").Replace(kind), "-", w.routes)
				own.saveProfile(ctx, fmt.Sprint("profile?seconds=", 1+int(b.Gap.Seconds()*float64(b.Samples))), file)
			})
			var created []object
			row.Changes[kind], err = b.measureChanges(ctx, in, func() change {
				c := w.newChange(kind)
				created = append(created, c.created...)
				return c
			})
			profiling.Wait()
			if err != nil {
				return fmt.Errorf("%s: %w", kind, err)
			}
			if err := w.delete(ctx, created); err != nil {
				return err
			}
			if len(created) > 0 {
				sleep(ctx, b.ReloadGap)
			}
		}
	}
	if b.wants("churn") && largest {
		log.Printf("%s: churn for %s", s.name(), b.Churn)
		var profiling sync.WaitGroup
		profiling.Go(func() { own.saveProfile(ctx, fmt.Sprint("profile?seconds=", int(min(b.Churn.Seconds(), 30))), "churn") })
		row.Churn, err = b.churn(ctx, in, w)
		profiling.Wait()
		if err != nil {
			return fmt.Errorf("churn: %w", err)
		}
	}
	_, peak := memory(in.processes().controller)
	row.PeakMiB = max(row.PeakMiB, peak)
	if own != nil {
		check, reload, err := own.timeHAProxy(ctx)
		if err != nil {
			return err
		}
		row.HAProxyCheckMs, row.HAProxyReloadMs = ms(check), ms(reload)
	}
	if err := stop(ctx, s); err != nil || own == nil {
		return err
	}
	return own.uninstall(ctx)
}

// awaitQuiet waits for a second in which the controller uses under a twentieth of a core.
func (b *bench) awaitQuiet(ctx context.Context, in *instance) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return rig.Poll(ctx, func() error {
		procs := in.processes()
		before := procs.cpu()
		sleep(ctx, time.Second)
		if used := procs.cpu() - before; used > time.Second/20 {
			return fmt.Errorf("still busy: %s of CPU a second", used)
		}
		return nil
	})
}

func (b *bench) measureIdle(ctx context.Context, in *instance, row *row) error {
	if err := b.awaitQuiet(ctx, in); err != nil {
		return err
	}
	sleep(ctx, b.Idle)
	procs := in.processes()
	row.IdleMiB, _ = memory(procs.controller)
	row.AgentMiB, _ = memory(procs.agent)
	row.HAProxyMiB, _ = memory(procs.haproxy)
	return nil
}

// noteColdRender must follow a start. The first render is the only full one, and dwarfs any since.
func (in *instance) noteColdRender(ctx context.Context, row *row) error {
	rendering, err := in.renderTime(ctx)
	row.ColdRenderMs = ms(rendering)
	return err
}

// renderTime returns how long Platen has spent on renders so far.
func (in *instance) renderTime(ctx context.Context) (time.Duration, error) {
	if in.metrics == "" {
		return 0, nil
	}
	metrics, err := harness.Scrape(ctx, in.metrics)
	return time.Duration(metrics.Sum("platen_render_duration_seconds_sum") * float64(time.Second)), err
}
