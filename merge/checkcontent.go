package merge

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/internal/value"
)

// maxSnippets is how many snippets one config or library may have.
const maxSnippets = 4096

// checkContent validates what a library and a config have in common.
func (s *source) checkContent(watches map[string]Watch) {
	spec := s.spec
	if !spec.HAProxyConfig.isZero() {
		s.checkTemplate("spec.haproxyConfig", spec.HAProxyConfig.Template, spec.HAProxyConfig.PostProcessing)
	}
	if len(spec.TemplateSnippets) > maxSnippets {
		s.fail("spec.templateSnippets", "has %d entries, and the limit is %d; move some to a library", len(spec.TemplateSnippets), maxSnippets)
	}
	each("spec.templateSnippets", spec.TemplateSnippets, func(field, _ string, snippet Snippet) {
		s.checkTemplate(field, snippet.Template, nil)
		s.checkAliases(field+".requires", snippet.Requires, watches)
		if snippet.Incremental != nil {
			s.fail(field+".incremental", "is not needed: Platen renders incrementally by itself, so remove this block")
		}
	})
	each("spec.maps", spec.Maps, func(field, name string, m Map) { s.checkFile(field, name, m.Template, m.PostProcessing) })
	each("spec.files", spec.Files, func(field, name string, f File) { s.checkFile(field, name, f.Template, f.PostProcessing) })
	each("spec.sslCertificates", spec.SSLCertificates, func(field, name string, t Template) {
		s.checkFile(field, name, t.Template, t.PostProcessing)
	})
	each("spec.k8sResources", spec.K8sResources, func(field, _ string, r K8sResource) {
		s.checkTemplate(field, r.Template, r.PostProcessing)
		for i, path := range r.CreateOnlyFields {
			if slices.Contains(strings.Split(path, "."), "") {
				s.fail(index(field+".createOnlyFields", i), "%q is not a dotted path such as spec.replicas", path)
			}
		}
	})
	if engine := spec.TemplatingSettings.Engine; engine != "" {
		s.checkEnum("spec.templatingSettings.engine", engine, "scriggo")
	}
	each("spec.validationTests", spec.ValidationTests, func(field, name string, t ValidationTest) {
		s.checkTest(field, name, t, watches)
	})
}

// each visits a map in the order of its keys, so that errors keep their order.
func each[T any](field string, entries map[string]T, visit func(field, name string, entry T)) {
	for _, name := range value.SortedKeys(entries) {
		visit(field+"."+name, name, entries[name])
	}
}

func index(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

func (s *source) checkRequired(field string, present bool) bool {
	if !present {
		s.fail(field, "is required")
	}
	return present
}

func (s *source) checkEnum(field, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		s.fail(field, "%q is not one of %s%s", value, strings.Join(allowed, ", "), spelling.Hint(value, slices.Values(allowed)))
	}
}

func (s *source) checkPattern(field, pattern string) {
	if _, err := regexp.Compile(pattern); s.checkRequired(field, pattern != "") && err != nil {
		s.fail(field, "%v", err)
	}
}

func (s *source) checkAliases(field string, aliases []string, watches map[string]Watch) {
	for i, alias := range aliases {
		if _, known := watches[alias]; !known {
			s.fail(index(field, i), "%q is not in watchedResources%s", alias, spelling.Hint(alias, maps.Keys(watches)))
		}
	}
}

func (s *source) checkFile(field, name, template string, post []PostProcessor) {
	if !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, unicode.IsControl) {
		s.fail(field, "%q is not a file name that stays inside its folder", name)
	}
	s.checkTemplate(field, template, post)
}

func (s *source) checkTemplate(field, template string, post []PostProcessor) {
	s.checkRequired(field+".template", template != "")
	for i, p := range post {
		field := index(field+".postProcessing", i)
		s.checkEnum(field+".type", p.Type, PostRegexReplace, PostTemplate)
		var params []string
		switch p.Type {
		case PostRegexReplace:
			params = []string{"pattern", "replace"}
			_, replaces := p.Params["replace"]
			s.checkPattern(field+".params.pattern", p.Params["pattern"])
			s.checkRequired(field+".params.replace", replaces)
		case PostTemplate:
			params = []string{"source"}
			s.checkRequired(field+".params.source", p.Params["source"] != "")
		default:
			continue
		}
		each(field+".params", p.Params, func(field, name, _ string) { s.checkEnum(field, name, params...) })
	}
}

func (s *source) checkTest(field, name string, t ValidationTest, watches map[string]Watch) {
	if name != GlobalTest && len(t.Assertions) == 0 {
		s.fail(field+".assertions", "needs at least one assertion")
	}
	if name == GlobalTest && t.UseDeploymentWatchScopes {
		s.fail(field+".useDeploymentWatchScopes", "belongs in a test, not in %s", GlobalTest)
	}
	s.checkAliases(field+".requires", t.Requires, watches)
	aliases := make([]string, len(t.RequiresFields))
	for i, required := range t.RequiresFields {
		var path string
		if aliases[i], path, _ = strings.Cut(required, "."); path == "" {
			s.fail(index(field+".requiresFields", i), "%q is not of the form alias.path", required)
		}
	}
	s.checkAliases(field+".requiresFields", aliases, watches)
	for i, resource := range t.HTTPResources {
		s.checkRequired(index(field+".httpResources", i)+".url", resource.URL != "")
	}
	for i, a := range t.Assertions {
		s.checkAssertion(index(field+".assertions", i), a)
	}
}

func (s *source) checkAssertion(field string, a Assertion) {
	s.checkEnum(field+".type", a.Type, AssertHAProxyValid, AssertContains, AssertNotContains, AssertEquals,
		AssertMatchCount, AssertMatchOrder, AssertNotExists, AssertJSONPath, AssertDeterministic, AssertHTTP)
	switch a.Type {
	case AssertContains, AssertNotContains:
		s.checkPattern(field+".pattern", a.Pattern)
	case AssertMatchCount:
		s.checkPattern(field+".pattern", a.Pattern)
		if s.checkRequired(field+".expected", a.Expected != nil) {
			if n, err := strconv.Atoi(*a.Expected); err != nil || n < 0 {
				s.fail(field+".expected", "%q is not a count", *a.Expected)
			}
		}
	case AssertMatchOrder:
		s.checkRequired(field+".patterns", len(a.Patterns) > 0)
		for i, pattern := range a.Patterns {
			s.checkPattern(index(field+".patterns", i), pattern)
		}
	case AssertJSONPath:
		s.checkRequired(field+".jsonpath", a.JSONPath != "")
	case AssertHTTP:
		s.checkRequired(field+".request.url", a.Request != nil && a.Request.URL != "")
		if e := a.Expect; e == nil || e.Backend == "" && e.Status == 0 && e.Path == "" && len(e.Headers) == 0 {
			s.fail(field+".expect", "needs a backend, a status, headers or a path")
		}
	}
}
