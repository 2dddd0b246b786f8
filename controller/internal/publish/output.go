package publish

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/internal/task"
)

const (
	// outputDelay lets the deployment of a change have the processor first.
	outputDelay = 200 * time.Millisecond
	// outputStatusGap spaces writes that change no content.
	outputStatusGap = time.Second
	flushTimeout    = 5 * time.Second
)

// Output publishes the rendered configuration as a HAProxyCfg and its files.
type Output struct {
	client  *kube.Client
	log     *slog.Logger
	secrets *shown.Secrets
	wake    chan struct{}

	mu    sync.Mutex
	state OutputState
}

// OutputState is what there is to publish. Its slices are replaced, never changed.
type OutputState struct {
	Owner      Owner
	ConfigPath string        // where HAProxy finds haproxy.cfg
	Interval   time.Duration // the least gap between writes of content
	Recheck    time.Duration // how often to look for objects that were deleted or changed
	Threshold  int64         // longer content is compressed

	Bundle     *bundle.Bundle // nil until a render is accepted
	Pods       []Pod
	Conditions []metav1.Condition // their times are filled in on writing
	Failure    *Failure           // nil while renders succeed
}

// A Pod is the state of one HAProxy pod. Its Checksum is filled in on writing.
type Pod struct {
	api.PodDeployment
	Running bundle.Bundle
}

// A Failure is a render that was not deployed.
type Failure struct {
	Bundle  bundle.Bundle // empty if the templates did not finish
	Message string
}

// NewOutput returns a publisher, which writes once it runs.
func NewOutput(client *kube.Client, log *slog.Logger) *Output {
	return &Output{client: client, log: log, wake: make(chan struct{}, 1)}
}

// Update changes what there is to publish.
func (o *Output) Update(change func(*OutputState)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change(&o.state)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *Output) current() OutputState {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state
}

// Run writes until ctx ends. Unless that is because the Lease was lost, it
// then writes what is still waiting, for the next leader to start from.
func (o *Output) Run(ctx context.Context) {
	sets := outputSets{
		valid:   fileSet{client: o.client, secrets: o.secrets},
		invalid: fileSet{client: o.client, secrets: o.secrets, suffix: api.InvalidSuffix},
	}
	var contentDue, statusDue time.Time
	var recheck <-chan time.Time
	retry := firstRetry
	for ctx.Err() == nil {
		select {
		case <-o.wake:
		case <-recheck:
			sets.forget()
			recheck = nil
		case <-ctx.Done():
		}
		if !task.Sleep(ctx, max(outputDelay, time.Until(statusDue))) {
			break
		}
		if sets.contentDiffers(o.current()) && !task.Sleep(ctx, time.Until(contentDue)) {
			break
		}
		state := o.current()
		newContent := sets.contentDiffers(state)
		if err := sets.sync(ctx, state); err != nil {
			if ctx.Err() == nil {
				o.log.Warn("HAProxyCfg not published; retrying", "error", err)
			}
			statusDue, recheck, retry = time.Now().Add(retry), time.After(retry), min(2*retry, lastRetry)
			continue
		}
		retry, statusDue = firstRetry, time.Now().Add(min(outputStatusGap, state.Interval))
		if newContent {
			contentDue = time.Now().Add(state.Interval)
		}
		if recheck == nil && state.Recheck > 0 {
			recheck = time.After(state.Recheck)
		}
	}
	if state := o.current(); !errors.Is(context.Cause(ctx), kube.ErrLeaseLost) && sets.contentDiffers(state) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := sets.sync(ctx, state); err != nil {
			o.log.Warn("The last render was not published", "error", err)
		}
	}
}

// outputSets are the last good render and the last failed one, as published.
type outputSets struct {
	valid, invalid fileSet
	bundle         *bundle.Bundle
	failure        *Failure
}

func (s *outputSets) contentDiffers(state OutputState) bool {
	return state.Bundle != nil && (s.bundle == nil || !state.Bundle.Equal(*s.bundle)) ||
		state.Failure != nil && s.failure != nil && !state.Failure.Bundle.Equal(s.failure.Bundle)
}

func (s *outputSets) forget() { s.valid.stale, s.invalid.stale = true, true }

func (s *outputSets) sync(ctx context.Context, state OutputState) error {
	var errs []error
	if state.Bundle != nil {
		errs = append(errs, s.valid.publish(ctx, state, *state.Bundle, ""))
	}
	if failure := state.Failure; failure != nil {
		state.Pods, state.Conditions = nil, nil
		errs = append(errs, s.invalid.publish(ctx, state, withoutSecrets(failure.Bundle), failure.Message))
	} else if state.Bundle != nil {
		errs = append(errs, s.invalid.withdraw(ctx, state.Owner))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	s.bundle, s.failure = state.Bundle, state.Failure
	return nil
}

// withoutSecrets spares a failed render a second copy of every certificate.
func withoutSecrets(b bundle.Bundle) bundle.Bundle {
	b.Files = slices.DeleteFunc(slices.Clone(b.Files), func(f bundle.File) bool { return resourceOf(f.Kind) == kube.Secrets })
	return b
}
