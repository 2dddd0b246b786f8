package debug

import "github.com/platen-ingress/platen/merge"

// Resolution returns the variable that shows each watch's API version, and what was dropped.
func Resolution(r *merge.Resolution) func() any {
	return func() any {
		versions := map[string]string{}
		for alias, w := range r.Spec.WatchedResources {
			versions[alias] = w.APIVersion
		}
		return struct {
			Versions map[string]string `json:"resolvedVersions"`
			*merge.Resolution
		}{versions, r}
	}
}
