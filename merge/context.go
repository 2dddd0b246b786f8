package merge

import "maps"

// replaceMarker, set to true in a map of a test's context, replaces the map
// below instead of merging with it.
const replaceMarker = "__replace__"

// contexts returns the merged extraContext, and the one that tests start from.
func (m *merger) contexts() (deployed, tested map[string]any) {
	for _, s := range m.sources {
		if s.kind == ConfigKind {
			tested = deployed
		}
		deployed = overwrite(deployed, s.spec.TemplatingSettings.ExtraContext, false)
	}
	for _, s := range m.sources {
		tested = LayerContext(tested, s.spec.TemplatingSettings.TestExtraContext)
	}
	return deployed, tested
}

// LayerContext lays one extraContext of a test over another. Maps merge
// recursively and other values replace. A map that holds `__replace__: true`
// replaces the one below, and loses the marker.
func LayerContext(lower, upper map[string]any) map[string]any { return overwrite(lower, upper, true) }

// overwrite merges as Helm's mustMergeOverwrite does, but changes neither map.
func overwrite(lower, upper map[string]any, markers bool) map[string]any {
	replaces := markers && upper[replaceMarker] == true
	merged := make(map[string]any, len(upper))
	if !replaces {
		maps.Copy(merged, lower)
	}
	for key, value := range upper {
		if above, isMap := value.(map[string]any); isMap {
			below, _ := merged[key].(map[string]any)
			value = overwrite(below, above, markers)
		}
		merged[key] = value
	}
	if replaces {
		delete(merged, replaceMarker)
	}
	return merged
}
