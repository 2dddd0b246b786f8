package pipeline

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/internal/limittest"
)

// Limit: Admission renders at a time
func TestAdmissionSlots(t *testing.T) {
	limittest.Heavy(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	h := newHarness(t).routes(1).start()
	resume := h.pauseChecks()
	var reviews sync.WaitGroup
	for i := range 2 {
		reviews.Go(func() {
			_, err := h.admit("routes", fmt.Sprint("slow", i), spec{"line": denyLine})
			assert.NoError(t, err)
		})
	}
	h.eventually("two renders", func() bool { return len(seen[events.AdmissionQueued](h)) == 2 })
	ctx, cancel := context.WithTimeout(h.ctx, time.Second)
	defer cancel()
	_, err := h.p.Admit(ctx, Proposal{APIVersion: "test/v1", Resource: "routes", Object: []byte(object("routes", "third", spec{}).JSON())})
	assert.ErrorContains(t, err, "too many objects are being checked")
	resume()
	reviews.Wait()
}

// Limit: One `haproxy -c`
func TestCheckTimeout(t *testing.T) {
	limittest.Heavy(t)
	h := newHarness(t)
	c, b := newChecker(h.cfg), bundle.Bundle{Config: bundle.NewText("frontend f\n bind unix@f.sock\n")}
	resume := h.pauseChecks()
	start, slow := time.Now(), make(chan error)
	go func() { slow <- c.check(t.Context(), b, events.BeforeDispatch) }()
	time.Sleep(10 * time.Second)
	inTime := make(chan error)
	go func() { inTime <- c.check(t.Context(), b, events.RenderGate) }()
	assert.Equal(t, events.GateUnavailable, resultOf(<-slow))
	assert.InDelta(t, 120, time.Since(start).Seconds(), 5)
	resume()
	assert.NoError(t, <-inTime)
}

// Limit: Isolation trials while other changes wait
func TestTrialLimit(t *testing.T) {
	limittest.Heavy(t)
	for bad, putOff := range map[int]bool{90: false, 150: true} { // each takes two trials
		h := newHarness(t).routes(1).start()
		for i := range bad {
			h.put("routes", fmt.Sprintf("bad%03d", i), spec{"fail": "no"})
		}
		h.put("routes", "good", spec{"line": denyLine}).send()
		h.awaitServing(denyLine)
		h.eventually("holding the bad ones alone", func() bool { return len(h.held()) == bad })
		assert.Equal(t, putOff, strings.Contains(fmt.Sprint(seen[events.InputsRejected](h)), "has not been tried alone yet"))
		h.stop()
	}
}

// Limit: The message of a failed render, check or deployment
func TestMessageLimit(t *testing.T) {
	h := newHarness(t).routes(1).start()
	for _, n := range []int{32 << 10, 1 << 20} {
		_, err := h.admit("routes", "loud", spec{"fail": strings.Repeat("x", n)})
		require.Error(t, err)
		assert.Len(t, err.Error(), 32<<10)
	}
	h.put("routes", "loud", spec{"fail": strings.Repeat("x", 1<<20)}).send()
	h.awaitHeld("routes/loud")
	assert.Len(t, await(h, func(e events.InputsRejected) bool { return len(e.All) > 0 }).All[0].Reason, 32<<10)
}
