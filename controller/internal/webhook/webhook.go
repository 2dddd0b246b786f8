// Package webhook answers the API server's admission reviews. It fails closed:
// whatever keeps it from reaching a verdict denies the request, as retryable.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/pipeline"
)

// The API server takes objects of 3 MiB, and a review holds the old and the new.
const maxReview = 8 << 20

// maxHeld bounds all the reviews under way.
const maxHeld = 64 << 20

// An Admitter judges proposals, without side effects. An error denies; unless it
// wraps [pipeline.ErrNoVerdict] or [pipeline.ErrUnwatched], it is the object's fault and is shown
// to its author as it is.
type Admitter interface {
	Admit(context.Context, pipeline.Proposal) (warnings []string, err error)
}

// A Handler serves AdmissionReview v1. It belongs to the process, and outlives
// the admitters of successive configurations.
type Handler struct {
	bus      *events.Bus
	timeout  time.Duration
	admitter atomic.Pointer[Admitter]
	held     atomic.Int64 // bytes of the reviews under way
}

// New returns a handler that denies everything until [Handler.Install].
func New(bus *events.Bus, timeout time.Duration) *Handler {
	return &Handler{bus: bus, timeout: timeout}
}

// Install makes a the judge of all later requests. Calling remove goes back to
// denying, unless another admitter has been installed since.
func (h *Handler) Install(a Admitter) (remove func()) {
	h.admitter.Store(&a)
	return func() { h.admitter.CompareAndSwap(&a, nil) }
}

// Installed reports whether there is an admitter.
func (h *Handler) Installed() bool { return h.admitter.Load() != nil }

type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

type request struct {
	UID         string          `json:"uid"`
	Kind        typeRef         `json:"kind"`
	Resource    typeRef         `json:"resource"`
	SubResource string          `json:"subResource"`
	Namespace   string          `json:"namespace"`
	Name        string          `json:"name"`
	Operation   string          `json:"operation"`
	Object      json.RawMessage `json:"object"`
}

type typeRef struct {
	Group    string `json:"group"`
	Version  string `json:"version"`
	Kind     string `json:"kind"`
	Resource string `json:"resource"`
}

func (t typeRef) apiVersion() string { return strings.TrimPrefix(t.Group+"/"+t.Version, "/") }

type response struct {
	UID      string   `json:"uid"`
	Allowed  bool     `json:"allowed"`
	Status   *status  `json:"status,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

type status struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := &meteredBody{Reader: http.MaxBytesReader(w, r.Body, maxReview), total: &h.held}
	defer func() { h.held.Add(-body.read) }()
	var in review
	if err := json.NewDecoder(body).Decode(&in); err != nil {
		http.Error(w, "reading the AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	if in.APIVersion != "admission.k8s.io/v1" || in.Request == nil {
		http.Error(w, "want an AdmissionReview of admission.k8s.io/v1 with a request", http.StatusBadRequest)
		return
	}
	out := review{APIVersion: in.APIVersion, Kind: "AdmissionReview", Response: h.judge(r.Context(), in.Request)}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(out) // if the API server has gone, its failurePolicy denies
}

// A meteredBody fails once all bodies together have given too much. Anybody may
// send reviews, and on any number of connections.
type meteredBody struct {
	io.Reader
	total *atomic.Int64
	read  int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.read += int64(n); b.total.Add(int64(n)) > maxHeld {
		return 0, fmt.Errorf("the reviews under way hold more than %d MiB; try again", maxHeld>>20)
	}
	return n, err
}

func (h *Handler) judge(ctx context.Context, req *request) *response {
	start := time.Now()
	warnings, err := h.admit(ctx, req)
	resp := &response{UID: req.UID, Allowed: err == nil}
	for _, warning := range warnings {
		// The API server drops a warning that holds a control character.
		resp.Warnings = append(resp.Warnings, strings.Join(strings.Fields(warning), " "))
	}

	result := events.Allowed
	switch {
	case errors.Is(err, pipeline.ErrUnwatched):
		result = events.Unregistered
	case errors.Is(err, pipeline.ErrNoVerdict):
		result = events.Unavailable
	case err != nil:
		result = events.Denied
	}
	if result == events.Denied {
		resp.Status = &status{http.StatusForbidden, "Forbidden", err.Error()}
	} else if err != nil {
		resp.Status = &status{http.StatusServiceUnavailable, "ServiceUnavailable", err.Error() + "; try again"}
	}
	h.bus.Publish(events.Admitted{
		GVK: req.Kind.apiVersion() + "." + req.Kind.Kind, Namespace: req.Namespace, Name: req.Name,
		Result: result, Err: err, Duration: time.Since(start),
	})
	return resp
}

func (h *Handler) admit(ctx context.Context, req *request) ([]string, error) {
	if req.Operation != "CREATE" && req.Operation != "UPDATE" || req.SubResource != "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	for {
		admitter := h.admitter.Load()
		if admitter == nil {
			return nil, fmt.Errorf("%w: no configuration is loaded", pipeline.ErrNoVerdict)
		}
		warnings, err := (*admitter).Admit(ctx, pipeline.Proposal{APIVersion: req.Resource.apiVersion(), Resource: req.Resource.Resource, Object: req.Object})
		// A change of configuration stops an admitter under the reviews that wait for it.
		if !errors.Is(err, pipeline.ErrNoVerdict) || ctx.Err() != nil || h.admitter.Load() == admitter {
			return warnings, err
		}
	}
}
