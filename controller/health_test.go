package controller

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAReloadHasOneGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h health
		assert.False(t, h.config(false, reloadGrace, true).Healthy)

		for range 3 {
			assert.True(t, h.config(true, reloadGrace, false).Healthy)
			h.beginAttempt()
			time.Sleep(time.Minute)
			h.endAttempt(errors.New("no schemas"), false)
		}
		late := h.config(true, reloadGrace, false)
		assert.False(t, late.Healthy, "retries do not renew it")
		assert.Contains(t, late.Error, "no schemas")
		assert.True(t, h.config(true, reloadGrace, true).Healthy, "a leader with no sibling stays")

		h.beginAttempt()
		assert.NoError(t, h.hung())
		time.Sleep(reloadGrace + time.Second)
		assert.Error(t, h.hung())
		h.endAttempt(errors.New("typo"), true)
		refused := h.config(true, reloadGrace, false)
		assert.True(t, refused.Healthy, "a restart would lose the last good configuration")
		assert.Equal(t, "typo", refused.Error)
	})
}
