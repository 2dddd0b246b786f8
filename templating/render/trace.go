package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/templating"
)

// A Trace says where the lines of an [Output] came from.
type Trace struct {
	// Lines has the origin of each line by the name of its output: [ConfigName],
	// the path of a file, or a k8sResources name. A line that post-processing
	// added has the last step as its origin.
	Lines   map[string][]templating.Origin
	Timings []templating.Timing
}

// Trace is Render, slower, and also says where each line came from.
func (r *Renderer) Trace(ctx context.Context, in Input) (*Output, *Trace, error) {
	ctx, input, err := r.input(ctx, in)
	if err != nil {
		return nil, nil, err
	}
	result, traced, err := r.program.Trace(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	a, err := r.assemble(ctx, result, nil)
	if err != nil {
		return nil, nil, err
	}
	trace := &Trace{Lines: traced.Files, Timings: traced.Timings}
	for i, o := range r.outputs {
		trace.Lines[o.key] = traced.Lines[i]
		if slices.ContainsFunc(o.processors, func(p processor) bool { return !p.keepsLines }) {
			step := templating.Position{Template: o.processors[len(o.processors)-1].name, Line: 1, Column: 1}
			trace.Lines[o.key] = follow(traced.Lines[i], result.Texts[i].String(), a.processed[i].String(), templating.Origin{Position: step})
		}
	}
	return a.output, trace, nil
}

// follow carries the origins of before's lines over to after, which post-processing
// made of it. Equal lines pair up in order, whatever the space in them. A line
// without an equal takes the place of one that is gone, or else was added.
func follow(origins []templating.Origin, before, after string, added templating.Origin) []templating.Origin {
	words := func(text string) (lines []string) {
		for line := range strings.Lines(text) {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		return lines
	}
	was, is := words(before), words(after)
	places := make(map[string][]int, len(was))
	for i, line := range was {
		places[line] = append(places[line], i)
	}
	from, paired := make([]int, len(is)), make([]bool, len(was))
	for i, line := range is {
		from[i] = -1
		if left := places[line]; len(left) > 0 {
			from[i], paired[left[0]], places[line] = left[0], true, left[1:]
		}
	}
	followed, next := make([]templating.Origin, len(is)), 0
	for i, j := range from {
		if j < 0 && is[i] != "" {
			for next < len(was) && was[next] == "" {
				next++
			}
			if next < len(was) && !paired[next] {
				j, paired[next] = next, true
			}
		}
		if followed[i] = added; j >= 0 {
			followed[i] = origins[j]
			if is[i] != "" {
				next = j + 1
			}
		}
	}
	return followed
}

// A lineFault is an error about a line of an output, such as a dataplane.ValidationError.
type lineFault interface {
	error
	Position() (file string, line int)
}

// Locate adds to err, if it is HAProxy's refusal of a line that in renders to,
// the place in the templates that printed that line. It costs a [Renderer.Trace].
func (r *Renderer) Locate(ctx context.Context, in Input, err error) error {
	fault, ok := errors.AsType[lineFault](err)
	if !ok {
		return err
	}
	if file, line := fault.Position(); line > 0 {
		if _, trace, _ := r.Trace(ctx, in); trace != nil && line <= len(trace.Lines[file]) {
			return fmt.Errorf("%w\n  that line comes from %s", err, trace.Lines[file][line-1].Position)
		}
	}
	return err
}
