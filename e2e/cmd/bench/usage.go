package main

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// processes sorts an instance's processes by their part.
type processes struct {
	// controller holds the controller; agent, what else is not HAProxy. Runs of `haproxy -c` are in none.
	controller, agent, haproxy []procfs.Proc
}

func (in *instance) processes() processes {
	all, _ := procfs.AllProcs()
	children := map[int][]procfs.Proc{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	var found processes
	var visit func(pid int, rest *[]procfs.Proc)
	visit = func(pid int, rest *[]procfs.Proc) {
		p, err := procfs.NewProc(pid)
		if err != nil {
			return
		}
		args, _ := p.CmdLine()
		switch {
		case len(args) == 0: // it has just ended
		case !isHAProxy(args):
			*rest = append(*rest, p)
		case !slices.Contains(args, "-c"):
			found.haproxy = append(found.haproxy, p)
		}
		for _, child := range children[pid] {
			visit(child.PID, rest)
		}
	}
	visit(in.controller, &found.controller)
	for _, pid := range in.helpers {
		visit(pid, &found.agent)
	}
	return found
}

// isHAProxy also knows the rig's copies, which start through a script and a loader of their own.
func isHAProxy(args []string) bool {
	program := filepath.Base(args[0])
	if strings.HasPrefix(program, "ld-") || program == "sh" {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "bin/haproxy") && !strings.Contains(arg, " ") })
	}
	return program == "haproxy"
}

// reloadedSince reports whether HAProxy has started a worker.
func (p processes) reloadedSince(before processes) bool {
	return slices.ContainsFunc(p.haproxy, func(now procfs.Proc) bool {
		return !slices.ContainsFunc(before.haproxy, func(old procfs.Proc) bool { return old.PID == now.PID })
	})
}

// cpu returns the time that the controller and its agent have run, to the nanosecond.
func (p processes) cpu() time.Duration {
	var sum time.Duration
	for _, proc := range slices.Concat(p.controller, p.agent) {
		// This is how clock_getcpuclockid(3) names a process's clock.
		var t unix.Timespec
		if unix.ClockGettime(int32(^proc.PID<<3|2), &t) == nil {
			sum += time.Duration(t.Nano())
		}
	}
	return sum
}

// childCPU returns the time of their children that have ended, which are the runs of `haproxy -c`.
func (p processes) childCPU() time.Duration {
	const tick = 10 * time.Millisecond
	var sum time.Duration
	for _, proc := range slices.Concat(p.controller, p.agent) {
		if stat, err := proc.Stat(); err == nil {
			sum += time.Duration(stat.CUTime+stat.CSTime) * tick
		}
	}
	return sum
}

// memory returns the resident size of some processes, now and at its highest, in MiB.
func memory(procs []procfs.Proc) (now, peak float64) {
	for _, p := range procs {
		if status, err := p.NewStatus(); err == nil {
			now += float64(status.VmRSS) / (1 << 20)
			peak += float64(status.VmHWM) / (1 << 20)
		}
	}
	return now, peak
}
