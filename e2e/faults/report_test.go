package faults_test

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"
)

// An outcome is a round that the release survived.
type outcome struct {
	round
	converged     time.Duration
	sent, excused int
}

func writeReport(out io.Writer, took time.Duration, outcomes []outcome, changes map[string]int, requests tally, h history) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintf(w, "\nSeed %d, HAProxy %s, %s, %d rounds. A pair counts under both of its kinds.\n\n", *seed, *series, took.Round(time.Second), len(outcomes))
	writeFaults(w, outcomes)
	fmt.Fprintf(w, "\nRequests: %d sent, %d failed at healthy pods, %d at pods that were out.\nChanges:", requests.sent, requests.failed, requests.excused)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		fmt.Fprintf(w, " %s %d;", name, changes[name])
	}
	fmt.Fprint(w, "\n\n")
	writeGauges(w, h)
}

func writeFaults(w io.Writer, outcomes []outcome) {
	fmt.Fprintln(w, "fault\ttimes\tin pairs\tconverged in s: median\tmost\trequests\tfailed at pods that were out")
	for _, k := range kinds {
		var seconds []float64
		var paired, sent, excused int
		for _, o := range outcomes {
			if slices.ContainsFunc(o.faults, func(f fault) bool { return f.kind == k }) {
				seconds = append(seconds, o.converged.Seconds())
				paired, sent, excused = paired+len(o.faults)-1, sent+o.sent, excused+o.excused
			}
		}
		if len(seconds) > 0 {
			fmt.Fprintf(w, "%s\t%d\t%d\t%.1f\t%.1f\t%d\t%d\n", k.name, len(seconds), paired, median(seconds), slices.Max(seconds), sent, excused)
		}
	}
}

// writeGauges gives the medians of the first, middle and last fifth of each series.
func writeGauges(w io.Writer, h history) {
	fmt.Fprintln(w, "never killed\t\tstart\tmiddle\tend\tpeak\tpeak of any pod")
	for _, role := range []struct {
		label, name string
		leading     bool
	}{{"controller, leading", "controller", true}, {"controller, following", "controller", false}, {"agent", "agent", false}, {"HAProxy master", "HAProxy master", false}} {
		inRole := func(s sample) bool { return s.name == role.name && s.leading == role.leading }
		for figure, name := range figureNames {
			values := h.series(figure, func(s sample) bool { return s.elder && inRole(s) })
			if len(values) == 0 || slices.Max(h.series(figure, inRole)) == 0 {
				continue
			}
			n, fifth := len(values), max(len(values)/5, 1)
			fmt.Fprintf(w, "%s\t%s\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\n", role.label, name,
				median(values[:fifth]), median(values[(n-fifth)/2:][:fifth]), median(values[n-fifth:]), slices.Max(values), slices.Max(h.series(figure, inRole)))
			role.label = ""
		}
	}
}
