// Package converge holds the rules that every transport applies bundles by:
// runtime commands where they do, a checked and paced reload where they do not
// or where they fail, and never half a change.
package converge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/store"
)

const (
	// refusalMemory is how long a bundle that failed a reload is refused unseen.
	// Each failed reload can cost connections.
	refusalMemory = time.Minute
	// fenceLapse is how long a leader's epoch outlives its last word. Epochs
	// go back if etcd is restored, which must not lock every leader out.
	fenceLapse = 2 * time.Minute
)

// A Driver carries out the steps for one HAProxy.
type Driver interface {
	// Target describes the HAProxy, and what the driver can do to it.
	Target() plan.Target
	// Run carries out a plan that needs no reload.
	Run(ctx context.Context, from *plan.State, p plan.Plan) *OpError
	// Check makes sure that a reload with the deployment will succeed.
	Check(ctx context.Context, d dataplane.Deployment) error
	// Reload loads a checked bundle. If HAProxy refuses it, the files are as
	// they were and the error is a ValidationError. If HAProxy was never asked,
	// the error wraps ErrNotReloaded. A timeout of 0 is none.
	Reload(ctx context.Context, b bundle.Bundle, timeout time.Duration) error
}

// ErrNotReloaded marks a reload that failed before it touched the worker.
var ErrNotReloaded = errors.New("no reload was tried")

// An OpError is the failure of a runtime operation.
type OpError struct {
	// Op is nil if the failure belongs to no one operation.
	Op *plan.Op
	// Harmless means that the worker routes exactly as it did before the plan.
	Harmless bool
	Err      error
}

func (e *OpError) Error() string {
	if e.Op == nil {
		return e.Err.Error()
	}
	return fmt.Sprintf("%s: %v", e.Op, e.Err)
}

// A Machine tracks one HAProxy. It is not safe for concurrent use.
type Machine struct {
	Driver Driver
	// ConfigName is the path of haproxy.cfg, which no other file may have.
	ConfigName string
	// Running is what the worker serves, or nil if that is unknown.
	Running *plan.State
	// Doubt, unless empty, says why the worker may not be what Running says.
	// Only a reload clears it.
	Doubt string

	epoch      int64
	epochHeard time.Time
	lastReload time.Time
	// reloadTimeout is that of the last request.
	reloadTimeout time.Duration
	// wary is set from a refusal until a check passes. Meanwhile runtime
	// changes are checked first, for undoing one costs a reload.
	wary    bool
	refused struct {
		bundle bundle.Bundle
		err    error
		at     time.Time
	}
}

// Fence admits an epoch, and reports whether it is a new one.
func (m *Machine) Fence(epoch int64) (changed bool, err error) {
	if epoch < m.epoch && time.Since(m.epochHeard) < fenceLapse {
		return false, fmt.Errorf("%w (epoch %d, ours is %d)", dataplane.ErrFenced, m.epoch, epoch)
	}
	changed = epoch != m.epoch
	m.epoch, m.epochHeard = epoch, time.Now()
	return changed, nil
}

// Apply makes the worker serve the request's bundle, and adds to result.
func (m *Machine) Apply(ctx context.Context, request dataplane.Request, result *dataplane.Result) error {
	m.reloadTimeout = request.ReloadTimeout
	err := m.apply(ctx, request, result)
	if _, refused := errors.AsType[*dataplane.ValidationError](err); refused {
		result.Mode = dataplane.ModeRejected
	}
	return err
}

func (m *Machine) apply(ctx context.Context, request dataplane.Request, result *dataplane.Result) error {
	if err := m.admit(request.Bundle); err != nil {
		return err
	}
	p := plan.Plan{Reload: []string{"first configuration for this HAProxy"}}
	if m.Running != nil {
		p = m.Running.Plan(request.Bundle, m.Driver.Target())
	}
	if m.Doubt != "" {
		p = plan.Plan{Reload: append([]string{m.Doubt}, p.Reload...)}
	}
	result.Reasons = p.Reasons()

	halfDone := false
	if len(p.Reload) == 0 {
		if m.wary && p.NeedsCheck {
			if err := m.check(ctx, request.Deployment); err != nil {
				return err
			}
		}
		failure := m.run(ctx, p, result)
		if failure == nil {
			result.Mode = modeOf(p)
			return nil
		}
		result.Fallback, result.Reasons = "files", []string{"runtime change failed: " + failure.Error()}
		if failure.Op != nil {
			result.Fallback = failure.Op.Kind.String()
		}
		halfDone = !failure.Harmless
	}

	// Half a change must not stay, so its reload does not wait.
	if wait := request.ReloadInterval - time.Since(m.lastReload); wait > 0 && !halfDone && m.Running != nil {
		m.moveServers(ctx, request.Bundle, result)
		result.Mode, result.RetryAfter = dataplane.ModeScheduled, wait
		return nil
	}
	err := m.Reload(ctx, request.Deployment, result)
	if _, refused := errors.AsType[*dataplane.ValidationError](err); refused && halfDone {
		undo := m.Reload(ctx, dataplane.Deployment{Bundle: m.Running.Bundle}, result)
		if undo != nil {
			// Not a ValidationError, which promises that the old bundle is served.
			return fmt.Errorf("%s; undoing the part that was applied: %s", err.Error(), undo.Error())
		}
		m.wary, result.RolledBack = true, true
	}
	switch {
	case err == nil:
		result.Mode = dataplane.ModeReload
	case errors.Is(err, ErrNotReloaded) && !halfDone && m.Running != nil:
		m.moveServers(ctx, request.Bundle, result)
	}
	return err
}

// moveServers keeps a worker that waits for its reload off endpoints that are gone.
func (m *Machine) moveServers(ctx context.Context, b bundle.Bundle, result *dataplane.Result) {
	if servers := m.Running.PlanServers(b, m.Driver.Target()); len(servers.Ops) > 0 {
		_ = m.run(ctx, servers, result) // the coming reload mends any failure
	}
}

// admit refuses what is known to be unfit, without reading unchanged files.
func (m *Machine) admit(b bundle.Bundle) error {
	if m.refused.err != nil && time.Since(m.refused.at) < refusalMemory && m.refused.bundle.Equal(b) {
		return m.refused.err
	}
	newPaths := m.Running == nil
	if !newPaths {
		for old := range plan.ChangedFiles(m.Running.Bundle, b) {
			newPaths = newPaths || old == nil
		}
	}
	if newPaths {
		if err := store.Validate(b, m.ConfigName); err != nil {
			return &dataplane.ValidationError{Phase: dataplane.PhaseFiles, Message: err.Error()}
		}
	}
	return nil
}

func modeOf(p plan.Plan) dataplane.Mode {
	switch {
	case p.TouchesWorker():
		return dataplane.ModeRuntime
	case p.Changes():
		return dataplane.ModeFiles
	}
	return dataplane.ModeNone
}

func (m *Machine) run(ctx context.Context, p plan.Plan, result *dataplane.Result) *OpError {
	if p.Changes() {
		if failure := m.Driver.Run(ctx, m.Running, p); failure != nil {
			if !failure.Harmless {
				m.Doubt = "runtime change failed: " + failure.Error()
			}
			return failure
		}
	}
	for _, op := range p.Ops {
		if result.Ops == nil {
			result.Ops = map[string]int{}
		}
		if !op.IfLoaded {
			result.Ops[op.Kind.String()]++
		}
	}
	m.Running = p.Next
	return nil
}

func (m *Machine) check(ctx context.Context, d dataplane.Deployment) error {
	err := m.Driver.Check(ctx, d)
	m.wary = m.wary && err != nil
	return err
}

// Reload checks a deployment and loads it, whatever the pace.
func (m *Machine) Reload(ctx context.Context, d dataplane.Deployment, result *dataplane.Result) error {
	if err := m.check(ctx, d); err != nil {
		if _, refused := errors.AsType[*dataplane.ValidationError](err); !refused {
			err = fmt.Errorf("%w: %w", ErrNotReloaded, err)
		}
		return err
	}
	err := m.Driver.Reload(ctx, d.Bundle, m.reloadTimeout)
	refusal, refused := errors.AsType[*dataplane.ValidationError](err)
	switch {
	case err == nil:
		m.Running, m.Doubt, m.lastReload = plan.NewState(d.Bundle), "", time.Now()
		m.refused.bundle, m.refused.err = bundle.Bundle{}, nil
		result.Reloads++
	case errors.Is(err, ErrNotReloaded):
	case !refused:
		m.Doubt = "an earlier reload did not finish"
	case refusal.Phase == dataplane.PhaseReload:
		m.lastReload, result.RolledBack = time.Now(), true
		m.refused.bundle, m.refused.err, m.refused.at = d.Bundle, err, time.Now()
	}
	return err
}
