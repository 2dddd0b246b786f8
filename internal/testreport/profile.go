package testreport

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/suite"
)

const slowestShown = 20

// Profile prints where the first renders of all tests spent their time.
func Profile(w io.Writer, run *suite.Report) error {
	totals := map[templating.Position]templating.Timing{}
	for _, result := range run.Results {
		for _, timing := range result.Timings {
			timing.Calls += totals[timing.Position].Calls
			timing.Total += totals[timing.Position].Total
			totals[timing.Position] = timing
		}
	}
	slowest := slices.SortedFunc(maps.Values(totals), func(a, b templating.Timing) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name))
	})
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TEMPLATE OR MACRO\tCALLS\tTOTAL\tEACH\tDEFINED AT")
	for _, t := range slowest[:min(len(slowest), slowestShown)] {
		each := t.Total / time.Duration(max(t.Calls, 1))
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", t.Name, t.Calls, t.Total.Round(time.Microsecond), each.Round(time.Microsecond), t.Position)
	}
	fmt.Fprintln(table)
	return table.Flush()
}
