package main

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryLimitHasATrial(t *testing.T) {
	rows, err := readRows("../..")
	require.NoError(t, err)
	trials, err := findTrials("../..")
	require.NoError(t, err)
	require.NotEmpty(t, rows)
	require.NoError(t, match(rows, trials))

	assert.ErrorContains(t, match(append(rows, "A new row"), trials), "Limit: A new row")
	assert.ErrorContains(t, match(rows[1:], trials), "is no row")
}

func TestTheCapsAreReal(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux holds mapped memory to the cap")
	}
	try := func(capMiB int, deadline time.Duration, script string) error {
		_, err := trial{test: "TestX", capMiB: capMiB}.run(t.Context(), deadline, "sh", "-c", script)
		return err
	}
	const takes64MiB = `dd if=/dev/zero of=/dev/null bs=64M count=1 && echo "--- PASS: TestX (0s)"`
	assert.NoError(t, try(128, time.Minute, takes64MiB))
	assert.ErrorContains(t, try(32, time.Minute, takes64MiB), "did not pass")
	assert.ErrorContains(t, try(128, time.Minute, `echo "--- SKIP: TestX (0s)"`), "did not pass")
	assert.ErrorContains(t, try(128, 10*time.Millisecond, "exec sleep 60"), "killed")
}
