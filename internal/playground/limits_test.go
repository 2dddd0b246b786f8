package playground

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/limittest"
)

// Limit: All its files together
func TestInputLimit(t *testing.T) {
	limittest.Heavy(t)
	limittest.At(t, 8<<20, "limit of 8 MiB", func(n int) error {
		const config = "haproxyConfig: {template: global}\n"
		w := post(t, newHandler(), "render", call{Files: []File{{"", config + strings.Repeat("#", n-len(config))}}})
		if w.Code != http.StatusOK {
			return errors.New(w.Body.String())
		}
		return nil
	})
}

// Limit: Its render's time; one of its outputs
func TestRenderLimits(t *testing.T) {
	limittest.Heavy(t)
	render := func(template string) error {
		if r := renderConfig(t, "haproxyConfig: {template: '"+template+"'}"); r.Outputs == nil {
			return fmt.Errorf("%v", r.Problems)
		}
		return nil
	}
	limittest.Between(t, 16<<10-1, 16<<10+1, "16777216", func(n int) error {
		return render(fmt.Sprintf(`{%% for range seq(%d) %%}%s{{ "\n" }}{%% end %%}`, n, strings.Repeat("#", 1023)))
	})
	start := time.Now()
	assert.ErrorContains(t, render("{% for %}{% end %}"), "ran out of time")
	assert.InDelta(t, 12, time.Since(start).Seconds(), 2)
}

// Limit: Its calls at once
func TestCallLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		s, finish := &server{Options: Options{Token: "key"}, slots: make(chan struct{}, maxCalls)}, make(chan struct{})
		slow := s.endpoint(func(context.Context, call) (any, error) { begun.Add(1); return <-finish, nil })
		for range 5 {
			go post(t, slow, "render", call{})
		}
		synctest.Wait()
		assert.EqualValues(t, 4, begun.Load())
		close(finish)
		synctest.Wait()
		assert.EqualValues(t, 5, begun.Load())
	})
}
