package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/plaintext"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/postprocess"
)

// A processor is one post-processing step: a replacement or a template.
type processor struct {
	name     string
	replace  *postprocess.RegexReplace
	template *templating.Program
	// keepsLines says that it turns each line into exactly one line.
	keepsLines bool
}

func newProcessors(output string, steps []merge.PostProcessor, opts Options) ([]processor, error) {
	processors, faults := make([]processor, len(steps)), make([]error, len(steps))
	for i, step := range steps {
		p := &processors[i]
		p.name = fmt.Sprintf("%s/postProcessing[%d]", output, i)
		switch step.Type {
		case "regex_replace":
			p.keepsLines = !strings.Contains(step.Params["replace"], "\n")
			var err error
			if p.replace, err = postprocess.NewRegexReplace(step.Params["pattern"], step.Params["replace"]); err != nil {
				faults[i] = fmt.Errorf("%s: %w", p.name, err)
			}
		case "template":
			declarations := native.Declarations{"input": (*string)(nil)}
			maps.Copy(declarations, opts.Declarations)
			p.template, faults[i] = templating.Compile([]templating.Template{{Name: p.name, Source: plaintext.Lines(step.Params["source"])}},
				templating.Options{Declarations: declarations, Limits: opts.Limits})
		default:
			faults[i] = fmt.Errorf("%s: unknown type %q", p.name, step.Type)
		}
	}
	return processors, errors.Join(faults...)
}

func apply(ctx context.Context, processors []processor, text string) (_ string, err error) {
	for _, p := range processors {
		if p.replace != nil {
			if text, err = p.replace.Apply(text); err != nil {
				return "", fmt.Errorf("%s: %w", p.name, err)
			}
			continue
		}
		result, err := p.template.Render(ctx, templating.Input{Vars: map[string]any{"input": text}})
		if err != nil {
			return "", err
		}
		text = result.Texts[0].String()
	}
	return text, nil
}

// process post-processes text, given that was became wasProcessed. If each step
// works line by line, it processes only the lines that differ.
func process(ctx context.Context, processors []processor, was, wasProcessed, text bundle.Text) (bundle.Text, error) {
	if len(processors) == 0 {
		return text, nil
	}
	whole := was.Len() == 0 || was.LineStart(was.Len()) != was.Len() ||
		slices.ContainsFunc(processors, func(p processor) bool { return !p.keepsLines })
	if whole {
		processed, err := apply(ctx, processors, text.String())
		return wasProcessed.Update(processed), err
	}
	edits := text.EditsFrom(was)
	for i := range edits {
		e := &edits[i]
		e.From, e.To = wasProcessed.LineOffset(was.LinesBefore(e.From)), wasProcessed.LineOffset(was.LinesBefore(e.To))
		if e.New != "" {
			var err error
			if e.New, err = apply(ctx, processors, e.New); err != nil {
				return bundle.Text{}, err
			}
		}
	}
	return wasProcessed.Replace(edits...), nil
}
