package local

import (
	"context"
	"fmt"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/worker"
)

// identify finds out which worker runs, if any answers. One that we did not
// start is in doubt, unless a predecessor's files say that they describe it.
func (p *Pod) identify(ctx context.Context) (answers bool) {
	if p.options.Supervise && p.process == nil {
		return false
	}
	found, err := p.master.Worker(ctx)
	switch {
	case p.process.exited():
		p.machine.Doubt, p.restarted = "HAProxy ended", true
		return false
	case err != nil || p.worker != nil && p.worker.ID == found.ID:
		return err == nil
	}
	p.worker = worker.New(p.master, p.options.Dir, found, p.options.Retired)
	if p.machine.Running != nil {
		p.machine.Doubt, p.restarted = "HAProxy was restarted or reloaded by somebody else", true
		return true
	}
	p.disk.Lock()
	defer p.disk.Unlock()
	if p.store.Describes(found.ID) {
		p.machine.Running = plan.NewState(p.store.Bundle())
		// This also finds the servers that a predecessor left to be deleted.
		if _, reload, err := p.worker.Verify(ctx, p.machine.Running); err != nil || reload {
			p.machine.Doubt = "the worker differs from its files"
		}
	}
	return true
}

// repair puts the files right before HAProxy reads them. The caller holds disk.
func (p *Pod) repair() error {
	repaired, err := p.store.Repair()
	if len(repaired) > 0 {
		p.options.Logger.Warn("Restored files that somebody else had changed", "count", len(repaired), "first", repaired[0])
	}
	return err
}

func (p *Pod) verifyFiles(result *dataplane.Result) error {
	p.disk.Lock()
	defer p.disk.Unlock()
	repaired, err := p.store.Repair()
	for _, path := range repaired {
		result.Drift = append(result.Drift, dataplane.Drift{Kind: "file", Name: path})
	}
	if err != nil {
		return fmt.Errorf("repairing the files: %w", err)
	}
	return nil
}

// verifyWorker repairs the worker's maps. For anything else it leaves a doubt,
// which the apply that follows clears with a reload.
func (p *Pod) verifyWorker(ctx context.Context, result *dataplane.Result) error {
	if p.machine.Running == nil || p.machine.Doubt != "" {
		return nil
	}
	drift, reload, err := p.worker.Verify(ctx, p.machine.Running)
	result.Drift = append(result.Drift, drift...)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		// Failing here would keep new files from an HAProxy that needs them to start.
		p.machine.Doubt = "the worker cannot be inspected: " + err.Error()
	case reload:
		p.machine.Doubt = fmt.Sprintf("drift: %s %s differs in the worker", drift[0].Kind, drift[0].Name)
	}
	return nil
}
