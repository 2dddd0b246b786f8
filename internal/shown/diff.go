package shown

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/templating/render"
)

// Diff returns a unified diff of two outputs, their Events included. Of a secret
// file, or a masked value, it says only that it differs.
func Diff(before, after *render.Output, secrets *Secrets) (string, error) {
	pairs, names := map[string][2]*File{}, []string(nil)
	for side, out := range []*render.Output{before, after} {
		for _, f := range append(Files(out, secrets), events(out, secrets)) {
			pair, known := pairs[f.Name]
			if !known {
				names = append(names, f.Name)
			}
			pair[side] = &f
			pairs[f.Name] = pair
		}
	}
	slices.Sort(names[1:]) // haproxy.cfg stays first
	var text strings.Builder
	for _, name := range names {
		part, err := diffFile(name, pairs[name][0], pairs[name][1])
		if err != nil {
			return "", fmt.Errorf("comparing %s: %w", name, err)
		}
		text.WriteString(part)
	}
	return text.String(), nil
}

func events(out *render.Output, secrets *Secrets) File {
	lines := make([]string, len(out.Events))
	for i, e := range out.Events {
		lines[i] = e.String() + "\n"
	}
	slices.Sort(lines)
	return File{Name: "events", content: strings.Join(lines, ""), secrets: secrets}
}

// diffFile takes nil for a file that one side lacks.
func diffFile(name string, before, after *File) (string, error) {
	from, to, change := "old/"+name, "new/"+name, "differs"
	switch {
	case before == nil:
		before, from, change = new(File), "/dev/null", "is added"
	case after == nil:
		after, to, change = new(File), "/dev/null", "is removed"
	case before.content == after.content:
		return "", nil
	}
	if before.Secret || after.Secret {
		return fmt.Sprintf("Secret file %s %s\n", name, change), nil
	}
	was, is := before.Text(), after.Text()
	switch {
	case before.content == after.content:
		return fmt.Sprintf("Empty file %s %s\n", name, change), nil
	case was == is:
		return fmt.Sprintf("A masked value in %s differs\n", name), nil
	}
	// udiff stops looking for equal lines after 100 changes, so it gets one stretch at a time.
	var edits []udiff.Edit
	for _, stretch := range bundle.NewText(is).EditsFrom(bundle.NewText(was)) {
		for _, e := range udiff.Lines(was[stretch.From:stretch.To], stretch.New) {
			edits = append(edits, udiff.Edit{Start: stretch.From + e.Start, End: stretch.From + e.End, New: e.New})
		}
	}
	return udiff.ToUnified(from, to, was, edits, udiff.DefaultContextLines)
}
