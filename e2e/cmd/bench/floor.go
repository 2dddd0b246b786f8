package main

import (
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

// floor measures the API server alone: each change as a bare watch sees it, and a bare list of everything.
func (b *bench) floor(ctx context.Context, w *workload) error {
	row := b.results.add(floorName, w.routes)
	began := time.Now()
	lists, listing := errgroup.WithContext(ctx)
	for _, resource := range []string{"ingresses", "services", "endpointslices"} {
		lists.Go(func() error {
			body, err := w.request(http.MethodGet, resource).Stream(listing)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(io.Discard, body)
			return err
		})
	}
	err := lists.Wait()
	row.RestartMs = ms(time.Since(began))
	if err != nil || !b.wants("changes") {
		return err
	}

	for _, kind := range changeKinds {
		series := &series{}
		row.Changes[kind] = series
		for range b.Samples {
			c := w.newChange(kind)
			took, err := b.watchChange(ctx, w, c)
			if err != nil {
				return err
			}
			series.add(took)
			if err := w.delete(ctx, c.created); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) watchChange(ctx context.Context, w *workload, c change) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	watch, err := w.request(http.MethodGet, c.last.resource).Param("watch", "true").Param("resourceVersion", "0").
		Param("fieldSelector", "metadata.name="+c.last.name).Watch(ctx)
	if err != nil {
		return 0, err
	}
	defer watch.Stop()
	if len(c.created) == 0 {
		<-watch.ResultChan() // the object as it is
	}
	sleep(ctx, min(b.Gap, 200*time.Millisecond))
	return timeChange(ctx, c, func(context.Context) error {
		if _, ok := <-watch.ResultChan(); !ok {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
}
