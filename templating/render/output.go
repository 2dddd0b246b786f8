package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/plaintext"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating"
)

// An output is one template of the Spec, and where its text goes: to a file, to
// a resource or, with neither, to the configuration.
type output struct {
	// key is its name in a [Trace].
	key        string
	file       *bundle.File
	resource   *Resource
	processors []processor
}

// planOutputs lists the Spec's templates in the order in which they run.
func (r *Renderer) planOutputs(opts Options) (templates []templating.Template, _ error) {
	var faults []error
	add := func(name, source string, steps []merge.PostProcessor, o output) {
		var err error
		o.processors, err = newProcessors(name, steps, opts)
		faults, r.outputs = append(faults, err), append(r.outputs, o)
		// A general file may be a raw HTTP response, whose CRLFs are meant.
		if o.file == nil || o.file.Kind != bundle.General {
			source = plaintext.Lines(source)
		}
		templates = append(templates, templating.Template{Name: name, Source: source})
	}
	resolver, taken := r.resolver(""), make(map[string]string)
	addFile := func(name, source string, steps []merge.PostProcessor, f bundle.File) {
		var err error
		if f.Path, err = resolver.GetPath(name, string(f.Kind)); err == nil && taken[f.Path] != "" {
			err = fmt.Errorf("%s and %s are both written to %s", taken[f.Path], name, f.Path)
		}
		faults, taken[f.Path] = append(faults, err), name
		add(name, source, steps, output{key: f.Path, file: &f})
	}
	spec := r.spec
	add(ConfigName, spec.HAProxyConfig.Template, spec.HAProxyConfig.PostProcessing, output{key: ConfigName})
	for _, name := range slices.Sorted(maps.Keys(spec.Maps)) {
		m := spec.Maps[name]
		addFile(name, m.Template, m.PostProcessing, bundle.File{Kind: bundle.Map, Ordered: m.IsOrdered()})
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Files)) {
		f := spec.Files[name]
		addFile(name, f.Template, f.PostProcessing, bundle.File{Kind: bundle.General, NoReload: !f.Reloads()})
	}
	for _, name := range slices.Sorted(maps.Keys(spec.SSLCertificates)) {
		c := spec.SSLCertificates[name]
		addFile(name, c.Template, c.PostProcessing, bundle.File{Kind: bundle.Cert})
	}
	for _, name := range slices.Sorted(maps.Keys(spec.K8sResources)) {
		k := spec.K8sResources[name]
		add(name, k.Template, k.PostProcessing, output{key: name, resource: &Resource{Name: name, CreateOnlyFields: k.CreateOnlyFields}})
	}
	return templates, errors.Join(faults...)
}

// assemble makes an output of the engine's result. It keeps whatever is the same
// as in last, which may be nil.
func (r *Renderer) assemble(ctx context.Context, result *templating.Result, last *assembled) (*assembled, error) {
	a := &assembled{result: result, processed: slices.Clone(result.Texts), output: new(Output)}
	old, sameEffects := new(Output), false
	if last != nil {
		old = last.output
		was, is := last.result.Effects, result.Effects
		sameEffects = len(was) == len(is) && (len(is) == 0 || &was[0] == &is[0])
	}
	sameFiles, sameResources := sameEffects, last != nil
	for i, o := range r.outputs {
		var was, wasProcessed bundle.Text
		if last != nil {
			was, wasProcessed = last.result.Texts[i], last.processed[i]
		}
		var err error
		if last != nil && was == result.Texts[i] {
			a.processed[i] = wasProcessed
		} else if a.processed[i], err = process(ctx, o.processors, was, wasProcessed, result.Texts[i]); err != nil {
			return nil, err
		}
		changed := a.processed[i] != wasProcessed
		sameFiles, sameResources = sameFiles && !(changed && o.file != nil), sameResources && !(changed && o.resource != nil)
	}
	out := a.output
	*out = *old
	out.Config = a.processed[0]
	if !sameFiles {
		var err error
		if out.Files, err = r.files(a, old.Bundle); err != nil {
			return nil, err
		}
	}
	if !sameResources {
		out.Resources = nil
		for i, o := range r.outputs {
			if o.resource != nil {
				out.Resources = append(out.Resources, Resource{o.resource.Name, a.processed[i].String(), o.resource.CreateOnlyFields})
			}
		}
	}
	if !sameEffects {
		out.StatusPatches = statusPatches(result.Effects, old.StatusPatches)
		out.Events = keepIfEqual(events(result.Effects), old.Events)
		out.Warnings = keepIfEqual(result.Warnings(), old.Warnings)
	}
	return a, nil
}

func keepIfEqual[T comparable](now, old []T) []T {
	if slices.Equal(now, old) {
		return old
	}
	return now
}

// maxRegistered bounds the content of all registered files together.
const maxRegistered = 1 << 30

// files gathers the Spec's own files and the registered ones.
func (r *Renderer) files(a *assembled, old bundle.Bundle) ([]bundle.File, error) {
	files := make([]bundle.File, 0, len(old.Files))
	for i, o := range r.outputs {
		if o.file != nil {
			f := *o.file
			f.Content = a.processed[i]
			files = append(files, f)
		}
	}
	size := 0
	for _, effect := range a.result.Effects {
		if registered, ok := effect.(*registration); ok {
			f := registered.File
			// Files that share one string cost nothing until they are written.
			if size += f.Content.Len(); size > maxRegistered {
				line, column, _ := registered.at.Locate()
				return nil, fmt.Errorf("%s:%d:%d: the registered files are larger than the limit of %d bytes",
					registered.at.Source.Name, line, column, maxRegistered)
			}
			if was, ok := old.File(f.Path); ok && was.Content != f.Content {
				f.Content = was.Content.Update(f.Content.String())
			}
			files = append(files, f)
		}
	}
	slices.SortStableFunc(files, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
	for i := len(files) - 1; i > 0; i-- {
		if files[i].Path != files[i-1].Path {
			continue
		}
		if !files[i].Content.Equal(files[i-1].Content) {
			return nil, fmt.Errorf("%s is both a file of the configuration and registered by a template, with other content", files[i].Path)
		}
		files = slices.Delete(files, i, i+1)
	}
	return keepIfEqual(files, old.Files), nil
}

// statusPatches merges the patches for each object.
func statusPatches(effects []any, old []statuspatch.Patch) []statuspatch.Patch {
	patches := make([]statuspatch.Patch, 0, len(old))
	index := make(map[uint64]int32, len(old))
	for _, effect := range effects {
		p, ok := effect.(*patched)
		if !ok {
			continue
		}
		key := p.target
		i, again := index[key]
		for ; again && patches[i].Target() != p.Target(); i, again = index[key] {
			key++ // another object has the same hash
		}
		if again {
			patches[i] = statuspatch.Merge(patches[i], p.Patch)
		} else {
			index[key], patches = int32(len(patches)), append(patches, p.Patch)
		}
	}
	if len(patches) == 0 {
		return nil
	}
	return patches
}

func events(effects []any) (list []statuspatch.Event) {
	seen := make(map[statuspatch.Event]bool)
	for _, effect := range effects {
		if e, ok := effect.(statuspatch.Event); ok && !seen[e] {
			seen[e], list = true, append(list, e)
		}
	}
	return list
}
