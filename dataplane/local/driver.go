package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/alert"
	"github.com/platen-ingress/platen/dataplane/internal/converge"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/dataplane/internal/store"
	"github.com/platen-ingress/platen/dataplane/internal/worker"
)

// driver is a Pod as a [converge.Driver]. Its methods run with the turn held.
type driver Pod

func (d *driver) Target() plan.Target { return plan.Target{Version: d.worker.Version} }

func (d *driver) Run(ctx context.Context, from *plan.State, p plan.Plan) *converge.OpError {
	if !d.ahead {
		// Without the mark, a successor would take the files for the worker's state.
		if err := d.store.SetAhead(true); err != nil {
			d.options.Logger.Warn("Cannot mark the files as being behind the worker", "error", err)
		}
		d.ahead = true
	}
	if p.NeedsCheck {
		d.changes++
	}
	(*Pod)(d).markDirty()
	return d.worker.Run(context.WithoutCancel(ctx), from, p)
}

func (d *driver) Check(ctx context.Context, deployment dataplane.Deployment) error {
	if !(*Pod)(d).checked(deployment) {
		if err := d.checker.Check(ctx, deployment.Bundle); err != nil {
			return err
		}
	}
	var current bundle.Text
	switch {
	case d.starts():
	case d.machine.Running != nil:
		current = d.machine.Running.Bundle.Config
	default:
		d.disk.Lock()
		current = d.store.Config()
		d.disk.Unlock()
	}
	return testPorts(current, deployment.Bundle.Config, !d.starts())
}

// starts reports whether loading a bundle means starting HAProxy.
func (d *driver) starts() bool {
	return d.options.Supervise && (d.process == nil || d.process.exited())
}

func (d *driver) Reload(ctx context.Context, b bundle.Bundle, timeout time.Duration) error {
	if timeout <= 0 || timeout > d.options.ReloadTimeout {
		timeout = d.options.ReloadTimeout
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	d.disk.Lock()
	defer d.disk.Unlock()
	change, err := d.place(b)
	if err != nil {
		return fmt.Errorf("%w: writing the files: %w", converge.ErrNotReloaded, err)
	}

	loaded, err := d.load(ctx)
	if refused, ok := errors.AsType[*socket.ReloadError](err); ok {
		if err := errors.Join(d.store.Rollback(), d.store.SetAhead(d.ahead || d.machine.Running == nil)); err != nil {
			return fmt.Errorf("restoring the files after a failed reload: %w", err)
		}
		message, file, line := alert.Summarize(refused.Log, d.options.Dir, b)
		if refused.Log == "" {
			message = refused.Error() + "; its log says why"
		}
		return &dataplane.ValidationError{Phase: dataplane.PhaseReload, Message: message, File: file, Line: line}
	}
	// The files passed the check, so they stay even if HAProxy did not answer:
	// they may be what it needs in order to start.
	d.reloads++
	(*Pod)(d).commit(change, loaded.ID)
	d.ahead, d.checkedUpTo = false, d.changes
	if err != nil {
		return err
	}
	d.worker, d.restarted = worker.New(d.master, d.options.Dir, loaded, d.options.Retired), false
	return d.store.SetAhead(false)
}

// place puts a bundle in the folder. Only what differs from the last one is
// written, so the rest must first be what it is taken for.
func (d *driver) place(b bundle.Bundle) (*store.Change, error) {
	if err := (*Pod)(d).repair(); err != nil {
		return nil, err
	}
	// Until the commit, neither the old files nor the new are known to be the worker's.
	if err := d.store.SetAhead(true); err != nil {
		return nil, err
	}
	return d.store.Begin(b)
}

func (d *driver) load(ctx context.Context) (loaded socket.Worker, err error) {
	if !d.starts() {
		if d.process != nil {
			// Nobody else would start it again, so there is no use in waiting.
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(d.process.life, cancel)()
		}
		return d.master.Reload(ctx)
	}
	process, loaded, err := start(ctx, d.options, d.master)
	if err == nil {
		d.process = process
	}
	return loaded, err
}
