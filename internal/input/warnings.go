package input

import (
	"fmt"
	"maps"
	"slices"

	"github.com/platen-ingress/platen/internal/document"
)

// misspeltWatches finds the watches that no cluster would serve. Without a
// cluster to ask they count as served, and stay empty.
func (in *Inputs) misspeltWatches() (warnings []error) {
	for _, alias := range slices.Sorted(maps.Keys(in.Spec.WatchedResources)) {
		w := in.Spec.WatchedResources[alias]
		if in.Resources.ByPlural(w.APIVersion, w.Resources) != nil {
			continue
		}
		if meant := in.Resources.Nearest(w.APIVersion, w.Resources); meant != nil {
			warnings = append(warnings, in.faultInConfig("spec.watchedResources."+alias,
				fmt.Sprintf("%s is not known in %s; did you mean %s in %s?", w.Resources, w.APIVersion, meant.Plural, meant.APIVersion)))
		}
	}
	return warnings
}

// WarnOfUnused returns a warning for each of the unused snippets that the config
// itself defines, as one does that misses its extension point by a letter. A
// library may well offer more than is used.
func (in *Inputs) WarnOfUnused(snippets []string) (warnings []error) {
	for _, name := range snippets {
		if field := "spec.templateSnippets." + name; !in.Default && in.Config.Origin.Lines[field] > 0 {
			warnings = append(warnings, in.faultInConfig(field, "no template renders or imports it, and no render_glob matches its name"))
		}
	}
	return warnings
}

func (in *Inputs) faultInConfig(field, message string) error {
	return &document.Error{File: in.Config.Origin.File, Line: in.Config.Origin.Lines[field], Field: field, Message: message}
}
