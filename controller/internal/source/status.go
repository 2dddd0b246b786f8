package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/redact"
)

// Limits on what a status says about the faults.
const (
	maxErrors      = 32
	maxErrorLength = 4096
)

// A Verdict is the result of judging a set.
type Verdict struct {
	Set *Set
	// Reason is one of the reasons of the Validated condition.
	Reason string
	// Err joins the faults; it is nil on success.
	Err error

	at metav1.Time
}

// condition returns the status of the Validated condition.
func (v *Verdict) condition() metav1.ConditionStatus {
	switch v.Reason {
	case api.ReasonValidationSucceeded:
		return metav1.ConditionTrue
	case api.ReasonValidationInconclusive:
		return metav1.ConditionUnknown
	default:
		return metav1.ConditionFalse
	}
}

// Judge records the verdict on a set, for [Source.Report] to write.
func (s *Source) Judge(v Verdict) {
	v.at = metav1.Now().Rfc3339Copy()
	if old := s.verdict.Load(); old != nil && old.Set.Version == v.Set.Version && old.Reason == v.Reason {
		v.at = old.at
	}
	s.verdict.Store(&v)
	signal(s.written)
}

// Report keeps the config's status and the libraries' owners up to date until
// ctx ends. The leader calls it.
func (s *Source) Report(ctx context.Context) {
	for delay := time.Second; ; {
		var retry <-chan time.Time
		err := s.WriteStatus(ctx)
		if set, unavailable := s.Current(); unavailable == nil {
			err = errors.Join(err, s.adopt(ctx, set))
		}
		if err == nil {
			delay = time.Second
		} else if ctx.Err() == nil {
			s.log.Warn("Config not marked; retrying", "error", err)
			retry, delay = time.After(delay), min(2*delay, 30*time.Second)
		}
		select {
		case <-s.written:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// WriteStatus writes the last verdict, unless the config says it already or has moved on.
func (s *Source) WriteStatus(ctx context.Context) error {
	verdict := s.verdict.Load()
	set, unavailable := s.Current()
	if verdict == nil || unavailable != nil || set.Version != verdict.Set.Version {
		return nil
	}
	status := verdict.status(set.config.status)
	if equality.Semantic.DeepEqual(status, set.config.status) {
		return nil
	}
	object := s.ref.Stub()
	object.Status = status
	opts := kube.ApplyOptions{FieldManager: api.FieldManager, Force: true, Status: true, MetadataOnly: true}
	if _, err := s.client.ApplyObject(ctx, s.ref, object, opts); err != nil {
		return fmt.Errorf("write the status of %s: %w", s.ref, err)
	}
	return nil
}

func (v *Verdict) status(old api.ConfigStatus) api.ConfigStatus {
	status := api.ConfigStatus{
		ObservedGeneration: v.Set.Metadata.Generation,
		LastValidated:      old.LastValidated,
		Conditions:         slices.Clone(old.Conditions),
		ValidationStatus: map[metav1.ConditionStatus]string{
			metav1.ConditionTrue: "Valid", metav1.ConditionFalse: "Invalid", metav1.ConditionUnknown: "Unknown",
		}[v.condition()],
	}
	faults := Faults(v.Err)
	for _, fault := range faults[:min(len(faults), maxErrors)] {
		status.ValidationErrors = append(status.ValidationErrors, clip.To(fault, maxErrorLength))
	}
	switch len(faults) {
	case 0:
		status.ValidationMessage = fmt.Sprintf("The config and its %d libraries are valid", len(v.Set.libraries))
		if old.LastValidated == nil || old.LastValidated.Before(&v.at) {
			status.LastValidated = &v.at
		}
	case 1:
		status.ValidationMessage = firstLine(status.ValidationErrors[0])
	default:
		status.ValidationMessage = fmt.Sprintf("%s (and %d more)", firstLine(status.ValidationErrors[0]), len(faults)-1)
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: api.ConditionValidated, Status: v.condition(), Reason: v.Reason,
		Message: status.ValidationMessage, ObservedGeneration: status.ObservedGeneration,
	})
	return status
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// Faults returns the message of each error that err joins.
func Faults(err error) []string {
	if err == nil {
		return nil
	}
	// An error that wraps several under words of its own is one fault.
	if joined, ok := err.(interface{ Unwrap() []error }); ok && err.Error() == errors.Join(joined.Unwrap()...).Error() {
		var faults []string
		for _, part := range joined.Unwrap() {
			faults = append(faults, Faults(part)...)
		}
		return faults
	}
	return []string{redact.Config(err.Error())}
}
