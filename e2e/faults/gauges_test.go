package faults_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/task"
)

// The figures of a sample.
const (
	residentMiB = iota
	heapMiB
	goroutineCount
	oldWorkerCount
	descriptorCount
	figures
)

var figureNames = [figures]string{"resident MiB", "heap MiB", "goroutines", "old workers", "descriptors"}

// slacks is how far each figure may rise without being a leak.
var slacks = [figures]float64{residentMiB: 8, heapMiB: 4, goroutineCount: 3, oldWorkerCount: 3, descriptorCount: 3}

// A process is one run of a container. A controller counts as another while it leads, for it then does more.
type process struct {
	name    string
	pod     *rig.Pod
	pid     int
	leading bool
}

type sample struct {
	process
	// elder marks a process that lives through the whole run.
	elder  bool
	values [figures]float64 // 0 where it has no such figure
}

type history []sample

// gauges samples every process of the release.
type gauges struct {
	history history
	stop    func() history
}

func (c *cluster) watchGauges() *gauges {
	g := new(gauges)
	stop := task.Start(c.Context(), func(ctx context.Context) {
		for task.Sleep(ctx, pace(time.Second)) {
			for _, p := range c.Running(harness.Controller) {
				g.sampleGo(ctx, p, "controller", controllerMetricsPort, p == c.elder)
			}
			for _, p := range c.pods {
				g.sampleGo(ctx, p, "agent", agentMetricsPort, p == c.pods[0])
				g.sampleMaster(p, p == c.pods[0])
			}
		}
	})
	g.stop = func() history {
		stop()
		return g.history
	}
	return g
}

// sampleGo skips a process that is starting or cannot be reached.
func (g *gauges) sampleGo(ctx context.Context, p *rig.Pod, container, port string, elder bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	pid, err := p.PID(container)
	if err != nil || !p.Ready() {
		return
	}
	if m, err := harness.Scrape(ctx, p.Address()+port); err == nil {
		g.history = append(g.history, sample{process{container, p, pid, m["platen_leader_election_is_leader"] == 1}, elder, [figures]float64{
			residentMiB: m["process_resident_memory_bytes"] / (1 << 20), heapMiB: m["go_memstats_heap_alloc_bytes"] / (1 << 20),
			goroutineCount: m["go_goroutines"], descriptorCount: m["process_open_fds"],
		}})
	}
}

func (g *gauges) sampleMaster(p *rig.Pod, elder bool) {
	pid, _ := p.PID("haproxy")
	master, err := procfs.NewProc(pid)
	if err != nil || !p.Ready() {
		return
	}
	stat, errStat := master.Stat()
	if descriptors, err := master.FileDescriptorsLen(); err == nil && errStat == nil {
		g.history = append(g.history, sample{process{name: "HAProxy master", pod: p, pid: pid}, elder, [figures]float64{
			residentMiB: float64(stat.ResidentMemory()) / (1 << 20), oldWorkerCount: float64(max(len(workersOf(p))-1, 0)),
			descriptorCount: float64(descriptors),
		}})
	}
}

// workersOf returns the IDs, on the node, of the children of a pod's HAProxy master.
func workersOf(p *rig.Pod) (workers []int) {
	master, err := p.PID("haproxy")
	if err != nil {
		return nil
	}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.PPID == master {
			workers = append(workers, proc.PID)
		}
	}
	return workers
}

func (c *cluster) noOldWorkers() error {
	for _, p := range c.pods {
		if n := len(workersOf(p)); n != 1 {
			return fmt.Errorf("%s has %d workers", p.Name, n)
		}
	}
	return nil
}

// series returns one figure of the samples that pass a test.
func (h history) series(figure int, include func(sample) bool) (values []float64) {
	for _, s := range h {
		if include(s) {
			values = append(values, s.values[figure])
		}
	}
	return values
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// leaks names each figure that rose from the first third of a process's life to
// the second, and again to the last. A burst comes back down, and an outage
// makes one step at most. Memory counts only if it has had time to settle.
func (h history) leaks(settled bool) (leaks []string) {
	const leastSamples = 24
	seen := map[process]bool{}
	for _, first := range h {
		if seen[first.process] {
			continue
		}
		seen[first.process] = true
		for figure, slack := range slacks {
			values := h.series(figure, func(s sample) bool { return s.process == first.process })
			if len(values) < leastSamples || !settled && (figure == residentMiB || figure == heapMiB) {
				continue
			}
			third := len(values) / 3
			early, middle, late := median(values[:third]), median(values[third:2*third]), median(values[2*third:])
			if middle > early+slack && late > middle+slack {
				leaks = append(leaks, fmt.Sprintf("%s %d (leading: %t): %s rose from %v to %v to %v",
					first.name, first.pid, first.leading, figureNames[figure], early, middle, late))
			}
		}
	}
	return leaks
}
