package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

const floorName = "floor"

type results struct {
	Machine    string
	Settings   *settings
	Rows       []*row
	HTTPRoutes *httpRouteResult `json:",omitempty"`
}

// A row holds the figures of one controller at one size. Zero means not measured.
type row struct {
	Controller string
	Routes     int
	Changes    map[string]*series `json:",omitempty"`
	Churn      *churnResult       `json:",omitempty"`

	// For the floor, RestartMs is a bare list of all objects.
	FirstStartMs, RestartMs, ColdRenderMs  float64 `json:",omitzero"`
	HAProxyCheckMs, HAProxyReloadMs        float64 `json:",omitzero"`
	IdleMiB, PeakMiB, AgentMiB, HAProxyMiB float64 `json:",omitzero"`
}

// A series holds the samples of one kind of change.
type series struct {
	MedianMs, WorstMs float64
	SamplesMs         []float64
	Reloads           int
	// Means for one change: the CPU of the controller and its agent until the first right answer and
	// in the quiet time after it, the CPU of `haproxy -c`, and Platen's own count of render time.
	CPUMs, LaterCPUMs, CheckCPUMs, RenderMs float64 `json:",omitzero"`
}

func (s *series) add(d time.Duration) {
	s.SamplesMs = append(s.SamplesMs, ms(d))
	s.MedianMs, s.WorstMs = median(s.SamplesMs), slices.Max(s.SamplesMs)
}

func ms(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

func newResults(s *settings) *results {
	machine := fmt.Sprintf("%d cores, %s", runtime.NumCPU(), runtime.Version())
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
			machine = cpus[0].ModelName + ", " + machine
		}
		if load, err := fs.LoadAvg(); err == nil {
			machine += fmt.Sprintf(", load %.1f at the start", load.Load1)
		}
	}
	return &results{Machine: machine, Settings: s}
}

func (r *results) add(controller string, routes int) *row {
	added := &row{Controller: controller, Routes: routes, Changes: map[string]*series{}}
	r.Rows = append(r.Rows, added)
	return added
}

// find returns a row, which is empty if it was not measured.
func (r *results) find(controller string, routes int) *row {
	for _, row := range r.Rows {
		if row.Controller == controller && row.Routes == routes {
			return row
		}
	}
	return &row{}
}

// change returns a series, which is empty if it was not measured.
func (r *row) change(kind string) *series {
	if s := r.Changes[kind]; s != nil {
		return s
	}
	return &series{}
}

func (r *results) save(dir string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "results.json"), data, 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(r.markdown()), 0o644),
		os.WriteFile(filepath.Join(dir, "latency.svg"), []byte(r.plot()), 0o644))
}
