package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// The implicit checks, besides deterministic.
const (
	checkFusedDirective   = "no_fused_directive"
	checkDeploymentValues = "deployment_values"
	checkResources        = "k8s_resources"
)

func (t *trial) implicitChecks(ctx context.Context) error {
	note := func(name string, failure error) error {
		return t.record(ctx, Outcome{Type: name, Implicit: true}, failure)
	}
	if !t.asserts(merge.AssertDeterministic) {
		if err := note(merge.AssertDeterministic, t.checkDeterministic(ctx)); err != nil {
			return err
		}
	}
	if err := note(checkFusedDirective, findFusedDirective(t.output.Config.String())); err != nil {
		return err
	}
	if len(t.output.Resources) > 0 {
		if err := note(checkResources, t.output.CheckResources()); err != nil {
			return err
		}
	}
	deployed := t.contextOver(t.spec.TemplatingSettings.ExtraContext)
	if reflect.DeepEqual(deployed, t.input.ExtraContext) {
		return nil
	}
	return note(checkDeploymentValues, t.checkWith(ctx, deployed))
}

// checkDeterministic renders what the next reconcile would: a moment later, with the files of
// this render in place.
func (t *trial) checkDeterministic(ctx context.Context) error {
	in := t.input
	in.Now = in.Now.Add(time.Second)
	kept := slices.DeleteFunc(slices.Clone(t.output.Files), func(f bundle.File) bool {
		return f.Kind != bundle.General && f.Kind != bundle.CAFile && f.Kind != bundle.Secret
	})
	in.CurrentFiles = slices.Clone(kept)
	for _, given := range t.input.CurrentFiles {
		replaces := func(f bundle.File) bool {
			return f.Name() == given.Name() && f.Kind.Sensitive() == given.Kind.Sensitive()
		}
		if !slices.ContainsFunc(kept, replaces) {
			in.CurrentFiles = append(in.CurrentFiles, given)
		}
	}
	slices.SortFunc(in.CurrentFiles, byPath)
	second, err := t.render(ctx, in)
	if err != nil {
		return fmt.Errorf("a second render failed: %w", err)
	}
	first, again := artefacts(t.output), artefacts(second)
	var errs []error
	either := maps.Clone(first)
	maps.Copy(either, again)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		want, inFirst := first[name]
		got, inSecond := again[name]
		if inFirst != inSecond {
			errs = append(errs, fmt.Errorf("only one of two renders made %s", name))
		} else if err := got.equals(want.text); err != nil {
			errs = append(errs, fmt.Errorf("a second render changed %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func byPath(a, b bundle.File) int { return cmp.Compare(a.Path, b.Path) }

// artefacts returns all that a render must repeat.
func artefacts(out *render.Output) map[string]subject {
	all := map[string]subject{targetConfig: {text: out.Config.String()}, targetEvents: {text: eventLines(out.Events)}}
	for _, f := range out.Files {
		all[f.Path] = subject{f.Content.String(), f.Kind.Sensitive()}
	}
	for _, r := range out.Resources {
		all["k8s:"+r.Name] = subject{text: r.YAML}
	}
	return all
}

// fusedDirective finds a rule that a trim marker has pulled up into the comment above it, where
// HAProxy ignores it without a word. "#http-request" is a rule that was commented out on purpose.
var fusedDirective = regexp.MustCompile(`(?m)^[ \t]*#.*\S` +
	`(http-request|http-response|http-after-response|tcp-request|tcp-response|use_backend|default_backend|use-server) `)

func findFusedDirective(config string) error {
	at := fusedDirective.FindStringSubmatchIndex(config)
	if at == nil {
		return nil
	}
	return fmt.Errorf("%s is glued to a comment, so HAProxy ignores it; look for a trim marker that cuts the newline before it: %s",
		config[at[2]:at[3]], subject{text: config}.lineAt(at[2]))
}

// checkWith renders with the values that production uses.
func (t *trial) checkWith(ctx context.Context, extraContext map[string]any) error {
	in := t.input
	in.ExtraContext = extraContext
	out, err := t.render(ctx, in)
	if err == nil && t.asserts(merge.AssertHAProxyValid) {
		err = t.checkValid(ctx, in, out)
	}
	if err != nil {
		return fmt.Errorf("with the configuration's own extraContext: %w", err)
	}
	return nil
}
