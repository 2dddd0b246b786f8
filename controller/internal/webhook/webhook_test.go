package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/pipeline"
)

type admitFunc func(context.Context, pipeline.Proposal) ([]string, error)

func (f admitFunc) Admit(ctx context.Context, p pipeline.Proposal) ([]string, error) {
	return f(ctx, p)
}

func post(t *testing.T, h *Handler, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/validate", strings.NewReader(body)))
	return w
}

func ask(t *testing.T, h *Handler, operation string) response {
	w := post(t, h, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u1","operation":"`+operation+`",
		"kind":{"group":"","version":"v1","kind":"Service"},"resource":{"group":"","version":"v1","resource":"services"},"object":{"a":1}}}`)
	var out review
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &out))
	require.Equal(t, "u1", out.Response.UID)
	return *out.Response
}

func TestVerdicts(t *testing.T) {
	bus := events.NewBus()
	bus.Start()
	admitted := events.Subscribe[events.Admitted](bus, "test", events.Every)
	h := New(bus, time.Minute)
	for _, tt := range []struct {
		err    error
		code   int
		result events.AdmissionResult
	}{
		{nil, 0, events.Allowed},
		{errors.New("invalid path"), 403, events.Denied},
		{fmt.Errorf("%w: sidecar down", pipeline.ErrNoVerdict), 503, events.Unavailable},
		{pipeline.ErrUnwatched, 503, events.Unregistered},
	} {
		h.Install(admitFunc(func(ctx context.Context, p pipeline.Proposal) ([]string, error) {
			_, bounded := ctx.Deadline()
			assert.True(t, bounded)
			assert.Equal(t, pipeline.Proposal{APIVersion: "v1", Resource: "services", Object: []byte(`{"a":1}`)}, p)
			return []string{"two\nlines"}, tt.err
		}))
		resp := ask(t, h, "UPDATE")
		assert.Equal(t, tt.err == nil, resp.Allowed)
		assert.Equal(t, []string{"two lines"}, resp.Warnings)
		if tt.err != nil {
			assert.Equal(t, tt.code, resp.Status.Code)
			assert.Contains(t, resp.Status.Message, tt.err.Error())
		}
		e, err := admitted.Next(t.Context())
		require.NoError(t, err)
		assert.Equal(t, tt.result, e.Result)
		assert.Equal(t, "v1.Service", e.GVK)
	}
}

func TestAReviewPassesToTheSuccessor(t *testing.T) {
	h := New(events.NewBus(), time.Minute)
	h.Install(admitFunc(func(context.Context, pipeline.Proposal) ([]string, error) {
		h.Install(admitFunc(func(context.Context, pipeline.Proposal) ([]string, error) { return nil, nil }))
		return nil, fmt.Errorf("%w: stopped", pipeline.ErrNoVerdict)
	}))
	assert.True(t, ask(t, h, "CREATE").Allowed)
}

func TestFailsClosed(t *testing.T) {
	h := New(events.NewBus(), time.Minute)
	allow := admitFunc(func(context.Context, pipeline.Proposal) ([]string, error) { return nil, nil })
	assert.Equal(t, 503, ask(t, h, "CREATE").Status.Code)
	assert.True(t, ask(t, h, "DELETE").Allowed)

	removeOld := h.Install(allow)
	removeNew := h.Install(allow)
	removeOld()
	assert.True(t, ask(t, h, "CREATE").Allowed, "a predecessor's teardown removed its successor")
	removeNew()
	assert.False(t, h.Installed())
	assert.False(t, ask(t, h, "CREATE").Allowed)

	for _, body := range []string{"", "{", `{"apiVersion":"admission.k8s.io/v1"}`, `{"kind":"` + strings.Repeat("x", maxReview) + `"}`} {
		assert.Equal(t, http.StatusBadRequest, post(t, h, body).Code)
	}
}
