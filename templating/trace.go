package templating

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/templating/internal/eval"
)

// A Trace says where a render's lines came from and where its time went.
type Trace struct {
	// Lines has, for each output, the origin of each of its lines.
	Lines [][]Origin
	// Files has the same for the files that templates registered, by path.
	Files map[string][]Origin
	// Timings has an entry for each template and macro that ran, the slowest first.
	Timings []Timing
}

// An Origin says why a line of output is there.
type Origin struct {
	// Position is the text or tag that printed the line's first visible character.
	Position Position
	// Chain holds the renders and calls that led there, innermost first.
	Chain []Position
	// Objects holds what the loops and calls around the line had looked at.
	Objects []Object
}

// An Object is one that a template read from the named store.
type Object struct {
	Store string
	*k8sstore.Object
}

// A Timing is the time spent in a template or macro, with all that it called.
type Timing struct {
	Position Position
	Name     string
	Calls    int
	Total    time.Duration
}

// Trace is [Program.Render], slower, and also says where each line came from.
func (p *Program) Trace(ctx context.Context, in Input) (*Result, *Trace, error) {
	var recorded eval.Trace
	result, err := p.run(ctx, in, &recorded)
	if err != nil {
		return nil, nil, err
	}
	trace := &Trace{Files: make(map[string][]Origin)}
	for path, kept := range recorded.Kept {
		trace.Files[path] = origins(kept.Text, kept.Spans)
	}
	for i, spans := range recorded.Outputs {
		trace.Lines = append(trace.Lines, origins(result.Texts[i].String(), spans))
	}
	for fn, t := range recorded.Timings {
		trace.Timings = append(trace.Timings, Timing{position(fn.Pos), fn.Name, t.Calls, t.Total})
	}
	slices.SortFunc(trace.Timings, func(a, b Timing) int { return cmp.Compare(b.Total, a.Total) })
	return result, trace, nil
}

func origins(text string, spans []eval.Span) (lines []Origin) {
	start := 0
	for line := range strings.Lines(text) {
		end := start + len(line)
		first := min(end-len(strings.TrimLeft(line, " \t")), end-1)
		for len(spans) > 1 && spans[1].Offset <= first {
			spans = spans[1:]
		}
		var origin Origin
		for i, span := range spans {
			if i > 0 && span.Offset >= end-1 {
				break
			}
			chain, objects := span.Context()
			if i == 0 {
				if span.Literal {
					span.Pos.Offset += first - span.Offset
				}
				origin.Position, origin.Chain = position(span.Pos), positions(chain)
			}
			for _, o := range objects {
				if !slices.Contains(origin.Objects, Object(o)) {
					origin.Objects = append(origin.Objects, Object(o))
				}
			}
		}
		lines, start = append(lines, origin), end
	}
	return lines
}
