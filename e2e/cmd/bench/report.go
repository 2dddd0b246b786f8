package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A table is Markdown that prints nothing until it has a row.
type table struct {
	title string
	head  []string
	rows  [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) String() string {
	if len(t.rows) == 0 {
		return ""
	}
	out := "\n## " + t.title + "\n\n"
	for _, cells := range slices.Concat([][]string{t.head, slices.Repeat([]string{"---"}, len(t.head))}, t.rows) {
		out += "| " + strings.Join(cells, " | ") + " |\n"
	}
	return out
}

var verdict = map[bool]string{true: "yes", false: "**no**"}

// figure keeps about three digits, and leaves out what was not measured.
func figure(v float64) string {
	switch {
	case v == 0:
		return ""
	case v >= 100:
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func (r *results) markdown() string {
	changes := &table{title: "Changes, in ms", head: []string{
		"Change", "Controller", "Routes", "Median", "Worst", "Reloads", "CPU until the answer", "CPU after it", "CPU of `haproxy -c`", "Render",
	}}
	for _, kind := range changeKinds {
		for _, row := range r.Rows {
			if s := row.Changes[kind]; s != nil {
				changes.add(kind, row.Controller, strconv.Itoa(row.Routes), figure(s.MedianMs), figure(s.WorstMs), strconv.Itoa(s.Reloads),
					figure(s.CPUMs), figure(s.LaterCPUMs), figure(s.CheckCPUMs), figure(s.RenderMs))
			}
		}
	}
	starts := &table{title: "Start, in ms, and resident memory, in MiB", head: []string{
		"Controller", "Routes", "First start", "Restart (floor: a list)", "Cold render", "`haproxy -c`", "Reload", "Idle", "Peak", "Agent", "HAProxy",
	}}
	churn := &table{title: "Churn", head: []string{
		"Controller", "Routes", "Changes", "Seconds", "Requests", "Failed", "Reloads", "Cores", "Early MiB", "Late MiB", "Last change, ms",
	}}
	for _, row := range r.Rows {
		starts.add(row.Controller, strconv.Itoa(row.Routes), figure(row.FirstStartMs), figure(row.RestartMs), figure(row.ColdRenderMs),
			figure(row.HAProxyCheckMs), figure(row.HAProxyReloadMs), figure(row.IdleMiB), figure(row.PeakMiB), figure(row.AgentMiB), figure(row.HAProxyMiB))
		if c := row.Churn; c != nil {
			early, late := c.drift()
			churn.add(row.Controller, strconv.Itoa(row.Routes), strconv.Itoa(c.Changes), figure(c.Seconds), strconv.Itoa(c.Requests), strconv.Itoa(c.Failed),
				strconv.Itoa(c.Reloads), figure(c.Cores), figure(early), figure(late), figure(c.CatchUpMs))
		}
	}
	s := r.Settings
	return fmt.Sprintf("# Benchmark\n\n%s. HAProxy %s, %d samples %s apart, admission webhook: %t.\n%s%s%s%s%s",
		r.Machine, s.HAProxy, s.Samples, s.Gap, s.Webhook, changes, starts, churn, r.targets(), r.HTTPRoutes.table())
}

// targets holds Platen, at the largest size, to the project's goals for 5,000 routes.
func (r *results) targets() *table {
	s := r.Settings
	small, large := s.Routes[0], s.Routes[len(s.Routes)-1]
	t := &table{title: fmt.Sprintf("Targets, at %d routes", large), head: []string{"Figure", "Measured", "At most", "Which is", "Met"}}
	atMost := func(name string, got, limit float64, why string) {
		if got != 0 && limit != 0 {
			t.add(name, figure(got), figure(limit), why, verdict[got <= limit])
		}
	}
	none := func(name string, got int) { t.add(name, strconv.Itoa(got), "0", "", verdict[got == 0]) }

	own, floor, base := r.find(platenName, large), r.find(floorName, large), &row{}
	if small != large {
		base = r.find(platenName, small)
	}
	ownAtBase := fmt.Sprintf(" times our own at %d routes", small)
	endpoint := own.change(endpointChange)
	atMost(endpointChange+", ms", endpoint.MedianMs, 2*floor.change(endpointChange).MedianMs, "2 times the floor")
	atMost(endpointChange+", ms", endpoint.MedianMs, 2*base.change(endpointChange).MedianMs, "2"+ownAtBase)
	atMost(endpointChange+", ms of CPU", endpoint.CPUMs, 5, "")
	atMost("render after it, ms", endpoint.RenderMs, own.ColdRenderMs/100, "a hundredth of a full render")
	for _, kind := range []string{knownService, newService} {
		got := own.change(kind)
		switch {
		case got.MedianMs == 0:
		case kind == newService && s.HAProxy < "3.4":
			atMost(kind+", ms", got.MedianMs, 1.2*(own.HAProxyCheckMs+own.HAProxyReloadMs), "a check and a reload, plus 20%")
		default:
			atMost(kind+", ms", got.MedianMs, 4*base.change(kind).MedianMs, "4"+ownAtBase)
			none(kind+", reloads", got.Reloads)
		}
	}
	atMost("idle memory, MiB", own.IdleMiB, 100, "")
	atMost("peak memory, MiB", own.PeakMiB, 160, "")
	atMost("restart, ms", own.RestartMs, 2*floor.RestartMs+own.HAProxyCheckMs+own.HAProxyReloadMs, "2 lists, a check and a reload")
	if c := own.Churn; c != nil {
		early, late := c.drift()
		atMost("memory late in the churn, MiB", late, 1.1*early, "10% above early")
		none("failed requests in the churn", c.Failed)
	}

	few, many := s.FileRoutes[0], s.FileRoutes[len(s.FileRoutes)-1]
	if growth := 1.1 * float64(many) / float64(few); many > few {
		from, to := r.find(filesName, few), r.find(filesName, many)
		why := fmt.Sprintf("%s times that at %d", figure(growth), few)
		atMost(fmt.Sprintf("idle memory at %d routes from files, MiB", many), to.IdleMiB, growth*from.IdleMiB, why)
		atMost(fmt.Sprintf("cold render at %d routes from files, ms", many), to.ColdRenderMs, growth*from.ColdRenderMs, why)
	}
	return t
}
