package suite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/jsonpath"
	"github.com/platen-ingress/platen/templating/render"
)

const previewLength = 200 // characters

var errNotRendered = errors.New("the render failed, so there is nothing to check")

// assert returns why a does not hold, or nil.
func (t *trial) assert(ctx context.Context, a merge.Assertion, outcome *Outcome) error {
	switch a.Type {
	case merge.AssertJSONPath:
		return t.assertJSONPath(a)
	case merge.AssertNotExists:
		return t.assertAbsent(a.Target)
	case merge.AssertContains, merge.AssertNotContains, merge.AssertEquals, merge.AssertMatchCount, merge.AssertMatchOrder:
		s, err := t.resolve(a.Target)
		if err != nil {
			return err
		}
		if err = s.check(a); err != nil && !s.secret {
			outcome.Preview = fmt.Sprintf("%.*s", previewLength, redact.Config(s.text))
		}
		return err
	}
	if t.result.RenderErr != nil {
		return errNotRendered
	}
	switch a.Type {
	case merge.AssertHAProxyValid:
		return t.checkValid(ctx, t.input, t.output)
	case merge.AssertDeterministic:
		return t.checkDeterministic(ctx)
	case merge.AssertHTTP:
		return t.assertHTTP(ctx, a, outcome)
	}
	return fmt.Errorf("unknown assertion type %q", a.Type)
}

// checkValid has HAProxy judge out, which in rendered to.
func (t *trial) checkValid(ctx context.Context, in render.Input, out *render.Output) error {
	in.HTTP = t.newFetcher()
	return t.renderer.Locate(ctx, in, t.HAProxy.Check(ctx, out.Bundle))
}

func (t *trial) assertAbsent(target string) error {
	switch s, err := t.resolve(target); {
	case errors.Is(err, errAbsent):
		return nil
	case err != nil:
		return err
	case s.text == "" && !strings.Contains(target, ":"): // no events, no error
		return nil
	}
	return fmt.Errorf("%s exists", cmp.Or(target, targetConfig))
}

func (s subject) check(a merge.Assertion) error {
	expected := ""
	if a.Expected != nil {
		expected = *a.Expected
	}
	switch a.Type {
	case merge.AssertEquals:
		return s.equals(expected)
	case merge.AssertMatchOrder:
		return s.inOrder(a.Patterns)
	}
	re, err := regexp.Compile(a.Pattern)
	if err != nil {
		return err
	}
	if a.Type == merge.AssertMatchCount {
		want, err := strconv.Atoi(strings.TrimSpace(expected))
		if err != nil {
			return fmt.Errorf("expected %q is not a count", expected)
		}
		if got := len(re.FindAllStringIndex(s.text, -1)); got != want {
			return fmt.Errorf("%s matches %d times, not %d", s.pattern(a.Pattern), got, want)
		}
		return nil
	}
	switch at := re.FindStringIndex(s.text); {
	case at == nil && a.Type == merge.AssertContains:
		return fmt.Errorf("%s does not match%s", s.pattern(a.Pattern), s.anchorHint(a.Pattern))
	case at != nil && a.Type == merge.AssertNotContains:
		return fmt.Errorf("%s matches %s", s.pattern(a.Pattern), s.lineAt(at[0]))
	}
	return nil
}

// pattern shows a pattern, unless it spells out what a secret should hold.
func (s subject) pattern(pattern string) string {
	if s.secret {
		return "the pattern"
	}
	return fmt.Sprintf("pattern %#q", pattern)
}

func (s subject) anchorHint(pattern string) string {
	if matched, _ := regexp.MatchString("(?m)"+pattern, s.text); matched {
		return " (^ and $ anchor to the whole text; put (?m) first to anchor to lines)"
	}
	return ""
}

// lineAt names the line that holds offset, and quotes it if it may.
func (s subject) lineAt(offset int) string {
	where := "line " + strconv.Itoa(1+strings.Count(s.text[:offset], "\n"))
	if s.secret {
		return where
	}
	line, _, _ := strings.Cut(s.text[strings.LastIndexByte(s.text[:offset], '\n')+1:], "\n")
	return fmt.Sprintf("%s: %.*q", where, previewLength, redact.Config(line))
}

func (s subject) equals(want string) error {
	if s.text == want {
		return nil
	}
	at := 0
	for at < len(want) && at < len(s.text) && want[at] == s.text[at] {
		at++
	}
	switch {
	case s.secret:
		return errors.New("the text differs from what is expected")
	case strings.TrimSpace(s.text) == strings.TrimSpace(want):
		return errors.New("the text differs in the white space at its start or end")
	}
	return fmt.Errorf("got %s, want %s", s.lineAt(at), subject{text: want}.lineAt(at))
}

func (s subject) inOrder(patterns []string) error {
	previous := 0
	for i, pattern := range patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return err
		}
		at := re.FindStringIndex(s.text)
		if at == nil {
			return fmt.Errorf("%s does not match%s", s.pattern(pattern), s.anchorHint(pattern))
		}
		if at[0] < previous {
			return fmt.Errorf("%s first matches %s, before %s", s.pattern(pattern), s.lineAt(at[0]), s.pattern(patterns[i-1]))
		}
		previous = at[0]
	}
	return nil
}

func (t *trial) assertJSONPath(a merge.Assertion) error {
	query, err := jsonpath.ParseQuery(a.JSONPath)
	if err != nil {
		return err
	}
	found, ok := query.First(t.renderContext())
	if !ok {
		return fmt.Errorf("%s finds nothing", a.JSONPath)
	}
	// A list or a map may be written as Go prints it, or as JSON.
	asJSON, _ := json.Marshal(found)
	if _, scalar := value.Scalar(found); a.Expected == nil || *a.Expected == value.String(found) || !scalar && *a.Expected == string(asJSON) {
		return nil
	}
	return fmt.Errorf("%s is %q, not %q", a.JSONPath, value.String(found), *a.Expected)
}

// renderContext is the data that templates see, without the stores.
func (t *trial) renderContext() map[string]any {
	files := maps.Clone(t.test.CurrentFiles)
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, sensitivePrefix) })
	data := maps.Clone(t.input.ExtraContext)
	maps.Copy(data, map[string]any{
		"admissionSubject":   map[string]any{},
		"capabilities":       t.input.Capabilities,
		"currentFiles":       files,
		"dataplane":          t.spec.Dataplane,
		"extraContext":       t.input.ExtraContext,
		"renderMode":         "reconcile",
		"runtimeEnvironment": map[string]any{"GOMAXPROCS": runtime.GOMAXPROCS(0)},
		"templateSnippets":   value.SortedKeys(t.spec.TemplateSnippets),
	})
	if t.input.CurrentConfig != nil {
		data["currentConfig"] = map[string]any{"ServerIndex": t.input.CurrentConfig}
	}
	return data
}

func (t *trial) assertHTTP(ctx context.Context, a merge.Assertion, outcome *Outcome) error {
	if a.Request == nil || a.Expect == nil {
		return errors.New("an http assertion needs a request and what to expect")
	}
	outcome.Target = cmp.Or(a.Request.Method, "GET") + " " + a.Request.URL
	if t.proxy == nil {
		proxy, err := t.HAProxy.Start(ctx, t.output.Bundle)
		if err != nil {
			return err
		}
		t.proxy = proxy
	}
	got, err := t.proxy.Do(ctx, *a.Request)
	if err != nil {
		return err
	}
	if faults := compareExchange(got, a.Expect); len(faults) > 0 {
		return fmt.Errorf("%s (status %d from %s)", strings.Join(faults, "; "), got.Status, cmp.Or(got.Backend, got.Frontend))
	}
	return nil
}

func compareExchange(got *Exchange, want *merge.HTTPExpectation) (faults []string) {
	differs := func(what, got, want string) {
		if got == "" && want != "" {
			faults = append(faults, fmt.Sprintf("no %s, want %q", what, want))
		} else if got != want {
			faults = append(faults, fmt.Sprintf("%s is %q, want %q", what, got, want))
		}
	}
	if want.Status != 0 && got.Status != want.Status {
		faults = append(faults, fmt.Sprintf("status is %d, want %d", got.Status, want.Status))
	}
	if want.Backend != "" {
		differs("backend", got.Backend, want.Backend)
	}
	if path := got.RequestURI; want.Path != "" {
		if !strings.Contains(want.Path, "?") {
			path, _, _ = strings.Cut(path, "?")
		}
		differs("path at the endpoint", path, want.Path)
	}
	for _, name := range value.SortedKeys(want.Headers) {
		differs("header "+name, strings.Join(got.Header.Values(name), ", "), want.Headers[name])
	}
	return faults
}
