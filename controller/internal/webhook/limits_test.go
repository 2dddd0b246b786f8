package webhook

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/controller/internal/pipeline"
	"github.com/platen-ingress/platen/internal/limittest"
)

// Limit: AdmissionReviews
func TestReviewLimits(t *testing.T) {
	limittest.Heavy(t)
	synctest.Test(t, func(t *testing.T) {
		h, finish := New(events.NewBus(), time.Minute), make(chan struct{})
		send := func(size int) error {
			const head, tail = `{"apiVersion":"admission.k8s.io/v1","request":{"operation":"CREATE","object":{"a":"`, `"}}}`
			if w := post(t, h, head+strings.Repeat("x", size-len(head+tail))+tail); w.Code != http.StatusOK {
				return errors.New(w.Body.String())
			}
			return nil
		}
		limittest.At(t, 8<<20, "too large", send)

		h.Install(admitFunc(func(context.Context, pipeline.Proposal) ([]string, error) { <-finish; return nil, nil }))
		for range 8 {
			go func() { assert.NoError(t, send(8<<20)) }()
		}
		synctest.Wait()
		assert.ErrorContains(t, send(1000), "more than 64 MiB")
		close(finish)
		synctest.Wait()
		assert.NoError(t, send(8<<20))
	})
}
