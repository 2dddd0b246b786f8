package events

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type ping int

func (ping) EventName() string { return "ping" }

type pong int

func (pong) EventName() string { return "pong" }

func waiting[T Event](s *Subscription[T]) (got []T) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for {
		e, err := s.Next(ctx)
		if err != nil {
			return got
		}
		got = append(got, e)
	}
}

func TestEventsBeforeStartReachLaterSubscribers(t *testing.T) {
	bus := NewBus()
	bus.Publish(ping(1))
	all := Subscribe[Event](bus, "all", Every)
	pongs := Subscribe[pong](bus, "pongs", Every)
	bus.Publish(pong(2))
	assert.Empty(t, waiting(all))

	bus.Start()
	bus.Publish(ping(3))
	assert.Equal(t, map[string]int{"all": 3, "pongs": 1}, bus.Depths())
	assert.Equal(t, []Event{ping(1), pong(2), ping(3)}, waiting(all))
	assert.Equal(t, []pong{2}, waiting(pongs))

	all.Close()
	bus.Publish(ping(4))
	assert.Empty(t, waiting(all))
}

// Limit: Internal events waiting for one subscriber
func TestPoliciesUnderBackpressure(t *testing.T) {
	bus := NewBus()
	bus.Start()
	lossy := Subscribe[ping](bus, "lossy", Lossy)
	latest := Subscribe[Event](bus, "latest", Latest)
	every := Subscribe[ping](bus, "every", Every)
	bus.Publish(pong(0))
	for i := range queueSize {
		bus.Publish(ping(i))
	}
	assert.Zero(t, bus.DroppedCritical())
	bus.Publish(ping(-1))
	assert.EqualValues(t, 1, bus.DroppedCritical())

	assert.Len(t, waiting(lossy), 256)
	assert.Len(t, waiting(every), 8192)
	assert.Equal(t, []Event{pong(0), ping(-1)}, waiting(latest))
}

func TestLeaderOnlySeesItsTermAlone(t *testing.T) {
	bus := NewBus()
	bus.Start()
	sub := Subscribe[ping](bus, "leader", LeaderOnly)
	for _, e := range []Event{ping(1), Leadership{true}, ping(2), Leadership{false}, ping(3), Leadership{true}, ping(4)} {
		bus.Publish(e)
	}
	assert.Equal(t, []ping{4}, waiting(sub))
}

func TestAskGathersAnswersAndNamesTheMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bus := NewBus()
		ctx, stop := context.WithCancel(t.Context())
		var responders sync.WaitGroup
		for name, delay := range map[string]time.Duration{"quick": 0, "slow": time.Minute, "unasked": 0} {
			run := Respond(bus, name, func(_ context.Context, q ping) int {
				time.Sleep(delay)
				return int(q) + len(name)
			})
			responders.Go(func() { run(ctx) })
		}
		bus.Start()

		answers, err := Ask[ping, int](ctx, bus, 10, "quick", "slow")
		require.NoError(t, err)
		assert.Equal(t, map[string]int{"quick": 15, "slow": 14}, answers)

		hurried, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		answers, err = Ask[ping, int](hurried, bus, 20, "quick", "slow")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "no answer from slow")
		assert.Equal(t, map[string]int{"quick": 25}, answers)

		stop()
		responders.Wait()
	})
}
