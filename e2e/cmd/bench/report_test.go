package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	r := &results{Settings: &settings{Routes: sizes{100, 5000}, FileRoutes: sizes{5000}, HAProxy: "3.4"}}
	record := func(controller string, routes int, samplesMs ...int) *row {
		row := r.add(controller, routes)
		row.Changes[endpointChange] = &series{}
		for _, sample := range samplesMs {
			row.Changes[endpointChange].add(time.Duration(sample) * time.Millisecond)
		}
		return row
	}
	record(floorName, 5000, 4)
	record(platenName, 100, 5)
	record(platenName, 5000, 30, 8, 7, 10).Churn = &churnResult{MemoryMiB: []float64{50, 80, 85, 90, 95}}
	record("a <rival>", 5000, 300)

	report := r.markdown()
	assert.Contains(t, report, "| endpoint change | Platen | 5000 | 9 | 30 |")
	assert.Contains(t, report, "| endpoint change, ms | 9 | 8 | 2 times the floor | **no** |")
	assert.Contains(t, report, "| endpoint change, ms | 9 | 10 | 2 times our own at 100 routes | yes |")
	assert.Contains(t, report, "| memory late in the churn, MiB | 95 | 88 | 10% above early | **no** |")
	assert.NotContains(t, report, "idle memory", "what was not measured must not pass")

	plot := r.plot()
	require.NoError(t, xml.Unmarshal([]byte(plot), new(struct{})))
	assert.Equal(t, 4, strings.Count(plot, "<circle"))
}

func TestIsHAProxy(t *testing.T) {
	assert.True(t, isHAProxy([]string{"/usr/sbin/haproxy", "-W"}))
	assert.True(t, isHAProxy([]string{"/opt/lib/ld-linux-x86-64.so.2", "--argv0", "/opt/haproxy/bin/haproxy", "-W"}))
	assert.False(t, isHAProxy([]string{"platen", "serve", "--haproxy", "/opt/haproxy/bin/haproxy"}))
	assert.False(t, isHAProxy([]string{"sh", "-c", "exec controller --binary /usr/sbin/haproxy"}))
}
