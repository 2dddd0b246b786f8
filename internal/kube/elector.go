package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrLeaseLost is the cause of a term that ended because its Lease could not be renewed.
var ErrLeaseLost = errors.New("the leader's Lease could not be renewed")

// releaseTimeout bounds the last write of a leader that is stopping.
const releaseTimeout = 10 * time.Second

// Timing paces an election. LeaseDuration > RenewDeadline > RetryPeriod > 0.
type Timing struct {
	LeaseDuration time.Duration // how long others wait on a Lease that does not change
	RenewDeadline time.Duration // how long the leader goes on without a renewal
	RetryPeriod   time.Duration // the gap between attempts
}

// An Elector takes part in a leader election on a Lease.
//
// It follows the protocol of client-go's leaderelection package, which is not
// used because it links every typed client: 15 MiB more in each process. As
// there, expiry is judged by the local clock alone, from when the Lease was
// last seen to change, so the replicas' clocks need not agree.
type Elector struct {
	client   *Client
	ref      Ref
	identity string
	log      *slog.Logger
	timing   atomic.Pointer[Timing]

	epoch, handovers atomic.Int64

	seen   Lease // as last read or written
	seenAt time.Time
}

// A Lease is a coordination.k8s.io/v1 Lease.
type Lease struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		HolderIdentity       string           `json:"holderIdentity"`
		LeaseDurationSeconds int              `json:"leaseDurationSeconds"`
		AcquireTime          metav1.MicroTime `json:"acquireTime"`
		RenewTime            metav1.MicroTime `json:"renewTime"`
		LeaseTransitions     int              `json:"leaseTransitions"`
	} `json:"spec"`
}

// holder returns who holds the Lease, or "" if it is free or, by this
// machine's clock, has run out. It is for reports; an Elector trusts no clock but its own.
func (l *Lease) holder() string {
	if time.Since(l.Spec.RenewTime.Time) > time.Duration(l.Spec.LeaseDurationSeconds)*time.Second {
		return ""
	}
	return l.Spec.HolderIdentity
}

// Leader returns the holder of a Lease, or "" if there is none.
func (c *Client) Leader(ctx context.Context, namespace, leaseName string) (string, error) {
	var lease Lease
	data, err := c.Get(ctx, Leases.Ref(namespace, leaseName))
	if err == nil {
		err = json.Unmarshal(data, &lease)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("read Lease %s: %w", leaseName, err)
	}
	return lease.holder(), nil
}

// NewElector returns a candidate. Identity must be unique among running processes.
func NewElector(c *Client, namespace, leaseName, identity string, timing Timing, log *slog.Logger) *Elector {
	e := &Elector{client: c, ref: Leases.Ref(namespace, leaseName), identity: identity, log: log}
	e.SetTiming(timing)
	return e
}

// SetTiming changes the pace from the next attempt on, without ending a term.
func (e *Elector) SetTiming(t Timing) { e.timing.Store(&t) }

// Epoch is the resourceVersion of this candidate's last write as the holder. It
// is above that of every former leader, even one of a Lease that had another
// name or was deleted, and it rises only while the Lease is held.
func (e *Elector) Epoch() int64 { return e.epoch.Load() }

// Handovers counts how often the Lease had changed hands when the current term began.
func (e *Elector) Handovers() int64 { return e.handovers.Load() }

// Revision reads a resourceVersion as a number, or as 0 if it is none.
func Revision(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64)
	return revision
}

// Run campaigns until ctx ends, and calls lead for each term that it wins.
// Lead must return once its context ends: because the Lease is lost, with
// cause ErrLeaseLost, or because ctx has. The Lease is renewed for as long as
// lead is winding down, and is released when it has returned.
func (e *Elector) Run(ctx context.Context, lead func(term context.Context)) {
	for ctx.Err() == nil {
		start := time.Now()
		if e.attempt(ctx, start.Add(e.timing.Load().RenewDeadline)) {
			e.hold(ctx, start, lead)
		}
		select {
		case <-ctx.Done():
		case <-time.After(e.timing.Load().RetryPeriod):
		}
	}
}

func (e *Elector) hold(ctx context.Context, renewed time.Time, lead func(context.Context)) {
	term, end := context.WithCancelCause(ctx)
	defer end(nil)
	e.handovers.Store(int64(e.seen.Spec.LeaseTransitions))
	done := make(chan struct{})
	go func() {
		defer close(done)
		lead(term)
	}()

	ctx = context.WithoutCancel(ctx)
	for {
		timing := e.timing.Load()
		deadline := renewed.Add(timing.RenewDeadline)
		select {
		case <-done:
			e.release(ctx)
			return
		case <-time.After(min(timing.RetryPeriod, time.Until(deadline))):
		}
		start := time.Now()
		if start.Before(deadline) && e.attempt(ctx, deadline) {
			renewed = start
		} else if e.seen.Spec.HolderIdentity != e.identity || !time.Now().Before(deadline) {
			end(ErrLeaseLost)
			<-done
			return
		}
	}
}

// attempt takes or renews the Lease, and reports whether it is now held.
func (e *Elector) attempt(ctx context.Context, deadline time.Time) bool {
	// As in client-go, one request that hangs must leave time for another.
	patience := max(time.Second, e.timing.Load().RenewDeadline/2)
	limited, cancel := context.WithTimeout(ctx, min(patience, time.Until(deadline)))
	defer cancel()
	held, err := e.claim(limited)
	lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	if err != nil && !lostRace && ctx.Err() == nil {
		e.log.Warn("Leader election attempt failed", "lease", e.ref.Name, "error", err)
	}
	return held
}

func (e *Elector) claim(ctx context.Context) (bool, error) {
	err := e.observe(e.client.Get(ctx, e.ref))
	missing := apierrors.IsNotFound(err)
	if err != nil && !missing {
		return false, err
	}
	// A deleted Lease counts as it was last seen: its holder is still at work.
	next := e.seen
	now := metav1.NowMicro()
	if holder := next.Spec.HolderIdentity; holder != e.identity {
		if holder != "" && time.Since(e.seenAt) < time.Duration(next.Spec.LeaseDurationSeconds)*time.Second {
			return false, nil
		}
		next.Spec.HolderIdentity, next.Spec.AcquireTime = e.identity, now
		if !missing {
			next.Spec.LeaseTransitions++
		}
	}
	next.Spec.RenewTime = now
	next.Spec.LeaseDurationSeconds = int(math.Ceil(e.timing.Load().LeaseDuration.Seconds()))
	if missing {
		next.Metadata = metav1.ObjectMeta{Namespace: e.ref.Namespace, Name: e.ref.Name}
	}
	if err := e.write(ctx, next); err != nil {
		return false, err
	}
	e.epoch.Store(Revision(e.seen.Metadata.ResourceVersion))
	return true, nil
}

func (e *Elector) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	next := e.seen
	next.Spec.HolderIdentity, next.Spec.LeaseDurationSeconds = "", 1
	if err := e.write(ctx, next); err != nil {
		e.log.Warn("Lease not released; it will expire", "lease", e.ref.Name, "error", err)
	}
}

// write succeeds only if nobody else has written since the Lease was read.
func (e *Elector) write(ctx context.Context, lease Lease) error {
	lease.APIVersion, lease.Kind = Leases.APIVersion, Leases.Kind
	body, err := json.Marshal(lease)
	if err != nil {
		return err
	}
	if lease.Metadata.ResourceVersion == "" {
		return e.observe(e.client.Create(ctx, Leases, e.ref.Namespace, body))
	}
	return e.observe(e.client.Update(ctx, e.ref, body))
}

func (e *Elector) observe(body []byte, err error) error {
	if err != nil {
		return err
	}
	var lease Lease
	if err := json.Unmarshal(body, &lease); err != nil {
		return fmt.Errorf("decode %s: %w", e.ref, err)
	}
	if lease.Spec.HolderIdentity != e.seen.Spec.HolderIdentity || !lease.Spec.RenewTime.Equal(&e.seen.Spec.RenewTime) {
		e.seenAt = time.Now()
	}
	e.seen = lease
	return nil
}
