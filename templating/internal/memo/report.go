package memo

import (
	"cmp"
	"slices"
)

// maxReasons bounds how many different reasons are kept for one site.
const maxReasons = 4

// A Rerun says how often regions of a site ran for one reason.
type Rerun struct {
	Site  *Site
	Why   string
	Count int
}

type reporter struct {
	reused int
	sites  map[*Site][]Rerun
}

func (r *reporter) ran(site *Site, why string) {
	if r.sites == nil {
		r.sites = make(map[*Site][]Rerun)
	}
	list := r.sites[site]
	for i := range list {
		if list[i].Why == why || i == maxReasons {
			list[i].Count++
			return
		}
	}
	if len(list) == maxReasons {
		why = "other reasons"
	}
	r.sites[site] = append(list, Rerun{site, why, 1})
}

// Report returns the regions that ran, the most frequent first, and how many
// were reused.
func (p *Pass) Report() (ran []Rerun, reused int) {
	for _, list := range p.report.sites {
		ran = append(ran, list...)
	}
	slices.SortFunc(ran, func(a, b Rerun) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Site.Pos.Source.Name, b.Site.Pos.Source.Name),
			a.Site.Pos.Offset-b.Site.Pos.Offset, cmp.Compare(a.Why, b.Why))
	})
	return ran, p.report.reused
}
