package converge

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/dataplane"
)

func TestFenceHoldsOnlyWhileItsLeaderIsHeardFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Machine
		fence := func(epoch int64) error {
			_, err := m.Fence(epoch)
			return err
		}
		for range 5 {
			require.NoError(t, fence(9))
			time.Sleep(time.Minute)
			require.ErrorIs(t, fence(1), dataplane.ErrFenced)
		}
		time.Sleep(fenceLapse)
		require.NoError(t, fence(1), "the Lease may have been made anew")
	})
}
