package dataplane_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
)

// A scripted pod answers as its test says, and notes what it was asked and
// when. These tests run on a fake clock.
type scripted struct {
	version capabilities.Version
	answer  func(context.Context, dataplane.Request) (dataplane.Result, error)

	mu     sync.Mutex
	start  time.Time
	calls  []string
	closed bool
}

func script(answer func(context.Context, dataplane.Request) (dataplane.Result, error)) *scripted {
	return &scripted{version: v34, answer: answer, start: time.Now()}
}

func taking(d time.Duration, mode dataplane.Mode) *scripted {
	return script(func(ctx context.Context, _ dataplane.Request) (dataplane.Result, error) {
		select {
		case <-time.After(d):
			return dataplane.Result{Mode: mode}, nil
		case <-ctx.Done():
			return dataplane.Result{}, ctx.Err()
		}
	})
}

func (s *scripted) Version(context.Context) (capabilities.Version, error) { return s.version, nil }

func (s *scripted) Apply(ctx context.Context, request dataplane.Request) (dataplane.Result, error) {
	s.mu.Lock()
	call := fmt.Sprint(request.ID, "@", time.Since(s.start))
	if request.Verify {
		call = "verify " + request.ID
	}
	s.calls = append(s.calls, call)
	s.mu.Unlock()
	return s.answer(ctx, request)
}

func (s *scripted) Close() error {
	s.closed = true
	return nil
}

func (s *scripted) seen() []string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

func inFleet(t *testing.T, options dataplane.FleetOptions, test func(t *testing.T, fleet *dataplane.Fleet, deploy func(id string))) {
	synctest.Test(t, func(t *testing.T) {
		fleet := dataplane.NewFleet(options)
		defer fleet.Close()
		test(t, fleet, func(id string) {
			fleet.Deploy(dataplane.Deployment{ID: id})
			synctest.Wait()
		})
	})
}

func TestFleetNewestWinsAndSlowPodsDelayNoOther(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		quick, slow := taking(0, dataplane.ModeRuntime), taking(time.Minute, dataplane.ModeRuntime)
		fleet.Add("quick", quick)
		fleet.Add("slow", slow)
		deploy("1")
		deploy("2")
		deploy("3")
		status := fleet.Status()
		assert.True(t, status[0].Converged)
		assert.False(t, status[1].Converged)
		require.NoError(t, fleet.Wait(t.Context()))
		assert.Equal(t, []string{"1@0s", "2@0s", "3@0s"}, quick.seen())
		assert.Equal(t, []string{"1@0s", "3@1m0s"}, slow.seen())
	})
}

// Limit: Pods updated at a time
func TestFleetBoundsConcurrencyWithoutWaitingForTheDead(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{Concurrency: 2, Timeout: 10 * time.Second}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		for i := range 6 {
			fleet.Add(fmt.Sprint("dead", i), taking(time.Hour, ""))
		}
		deploy("1")
		require.ErrorIs(t, fleet.Wait(t.Context()), context.DeadlineExceeded)

		var active atomic.Int32
		for i := range 6 {
			fleet.Add(fmt.Sprint("live", i), script(func(context.Context, dataplane.Request) (dataplane.Result, error) {
				assert.LessOrEqual(t, active.Add(1), int32(2))
				defer active.Add(-1)
				time.Sleep(10 * time.Millisecond)
				return dataplane.Result{Mode: dataplane.ModeRuntime}, nil
			}))
		}
		time.Sleep(31 * time.Millisecond)
		for _, status := range fleet.Status()[6:] {
			assert.True(t, status.Converged, "%+v", status)
		}
	})
}

func TestFleetGivesARetryMoreTime(t *testing.T) {
	options := dataplane.FleetOptions{FirstTimeout: 30 * time.Second, Timeout: 2 * time.Minute}
	inFleet(t, options, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		slow := taking(time.Minute, dataplane.ModeReload)
		fleet.Add("slow", slow)
		deploy("1")
		require.ErrorIs(t, fleet.Wait(t.Context()), context.DeadlineExceeded)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, []string{"1@0s", "1@30.1s"}, slow.seen())
		assert.True(t, fleet.Status()[0].Converged)
	})
}

func TestFleetRetriesWithBackoffAndReports(t *testing.T) {
	var reports []string
	options := dataplane.FleetOptions{OnStatus: func(s dataplane.PodStatus) {
		if s.Attempted != "" {
			reports = append(reports, fmt.Sprint(s.Attempted, " ", s.ConsecutiveErrors, " ", s.Converged))
		}
	}}
	inFleet(t, options, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		failures := 3
		pod := script(func(context.Context, dataplane.Request) (dataplane.Result, error) {
			if failures--; failures >= 0 {
				return dataplane.Result{}, errors.New("unreachable")
			}
			return dataplane.Result{Mode: dataplane.ModeReload}, nil
		})
		fleet.Add("pod", pod)
		deploy("1")
		deploy("2")
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"1@0s", "2@100ms", "2@300ms", "2@700ms"}, pod.seen())
		assert.Equal(t, []string{"1 1 false", "2 2 false", "2 3 false", "2 0 true"}, reports)
	})
}

func TestFleetSendsARepairAtOnceAfterARefusal(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		pod := script(func(_ context.Context, request dataplane.Request) (dataplane.Result, error) {
			if request.ID == "bad" {
				return dataplane.Result{Mode: dataplane.ModeRejected}, &dataplane.ValidationError{Phase: dataplane.PhasePorts}
			}
			return dataplane.Result{Mode: dataplane.ModeRuntime}, nil
		})
		fleet.Add("pod", pod)
		deploy("good")
		deploy("bad")
		var refusal *dataplane.ValidationError
		require.ErrorAs(t, fleet.Wait(t.Context()), &refusal)
		assert.Equal(t, "good", fleet.Status()[0].Running.ID)
		deploy("mended")
		assert.Equal(t, []string{"good@0s", "bad@0s", "mended@0s"}, pod.seen())
	})
}

func TestFleetComesBackForAScheduledReload(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{ReloadInterval: 5 * time.Second}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		lastReload := time.Now()
		pod := script(func(_ context.Context, request dataplane.Request) (dataplane.Result, error) {
			if wait := request.ReloadInterval - time.Since(lastReload); wait > 0 {
				return dataplane.Result{Mode: dataplane.ModeScheduled, RetryAfter: wait}, nil
			}
			return dataplane.Result{Mode: dataplane.ModeReload}, nil
		})
		fleet.Add("pod", pod)
		deploy("1")
		time.Sleep(time.Second)
		deploy("2")
		status := fleet.Status()[0]
		assert.Equal(t, []any{"2", "", false}, []any{status.Applied.ID, status.Running.ID, status.Converged})
		require.NoError(t, fleet.Wait(t.Context()))
		assert.Equal(t, []string{"1@0s", "2@1s", "2@5s"}, pod.seen())
	})
}

func TestFleetRevertSparesPodsThatReloaded(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		patched, reloaded := taking(0, dataplane.ModeRuntime), taking(0, dataplane.ModeReload)
		fleet.Add("patched", patched)
		fleet.Add("reloaded", reloaded)
		deploy("refused")
		fleet.Revert("refused", dataplane.Deployment{ID: "good"})
		require.NoError(t, fleet.Wait(t.Context()))
		deploy("next")
		assert.Equal(t, []string{"refused@0s", "good@0s", "next@0s"}, patched.seen())
		assert.Equal(t, []string{"refused@0s", "next@0s"}, reloaded.seen())
	})
}

func TestFleetChecksDriftUntilHeld(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{DriftInterval: time.Minute}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		pod := taking(0, dataplane.ModeNone)
		fleet.Add("pod", pod)
		deploy("1")
		time.Sleep(121 * time.Second)
		fleet.Hold()
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"1@0s", "verify 1", "verify 1"}, pod.seen())
	})
}

func TestFleetVersionIsTheLowest(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{}, func(t *testing.T, fleet *dataplane.Fleet, _ func(string)) {
		_, known := fleet.Version()
		assert.False(t, known)
		old := taking(0, "")
		old.version = capabilities.Version{Major: 3}
		fleet.Add("old", old)
		fleet.Add("new", taking(0, ""))
		assert.Empty(t, old.seen())
		lowest, _ := fleet.Version()
		assert.Equal(t, old.version, lowest)

		fleet.Remove("old")
		synctest.Wait()
		lowest, _ = fleet.Version()
		assert.Equal(t, v34, lowest)
		assert.True(t, old.closed)
	})
}
