package input

import (
	"maps"
	"slices"

	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
)

// Definition says where the template of this name is written: in which library,
// unless it is the config's own, and at which line of which file its "template"
// key stands, unless it is bundled.
func (in *Inputs) Definition(template string) (library, file string, line int) {
	fields := []string{"spec.haproxyConfig.template"}
	if template != render.ConfigName {
		fields = nil
		for _, section := range []string{"templateSnippets", "maps", "files", "sslCertificates", "k8sResources"} {
			fields = append(fields, "spec."+section+"."+template+".template")
		}
	}
	lineIn := func(origin merge.Origin) int {
		for _, field := range fields {
			if line := origin.Lines[field]; line > 0 {
				return line
			}
		}
		return 0
	}
	if line := lineIn(in.Config.Origin); line > 0 {
		return "", in.Config.Origin.File, line
	}
	for _, l := range slices.Backward(in.Libraries) {
		if defines(l.Spec, template) {
			return l.Metadata.Name, l.Origin.File, lineIn(l.Origin)
		}
	}
	return "", "", 0
}

// Tests returns the sorted names of the tests, stripped ones too, with or without the bundled ones.
func (in *Inputs) Tests(bundled bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(in.Config.Spec.ValidationTests)), func(name string) bool {
		return name == merge.GlobalTest || !bundled && in.IsBundledTest(name)
	})
}

// IsBundledTest reports whether the test of this name comes with an embedded library.
func (in *Inputs) IsBundledTest(name string) bool {
	return slices.ContainsFunc(in.Libraries, func(l *merge.Library) bool {
		_, ok := l.Spec.ValidationTests[name]
		return ok && in.Bundled[l.Metadata.Name]
	})
}

func defines(l merge.LibrarySpec, name string) bool {
	return name == render.ConfigName && l.HAProxyConfig.Template != "" || l.TemplateSnippets[name].Template != "" ||
		l.Maps[name].Template != "" || l.Files[name].Template != "" ||
		l.SSLCertificates[name].Template != "" || l.K8sResources[name].Template != ""
}
