// Package testreport presents the results of validationTests: as a summary, as JSON or YAML, as
// files, and as progress on a terminal.
package testreport

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/internal/style"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/suite"
)

// A Report is the document that scripts read. Only tests that ran count towards its totals.
type Report struct {
	TotalTests  int      `json:"totalTests"`
	PassedTests int      `json:"passedTests"`
	FailedTests int      `json:"failedTests"`
	Duration    float64  `json:"duration"`
	Tests       []test   `json:"tests"`
	Skipped     []notRun `json:"skipped,omitempty"`
	Stripped    []notRun `json:"stripped,omitempty"`
	Unfinished  []string `json:"unfinished,omitempty"`
}

type test struct {
	TestName    string      `json:"testName"`
	Description string      `json:"description"`
	Passed      bool        `json:"passed"`
	Duration    float64     `json:"duration"`
	Assertions  []assertion `json:"assertions"`
	RenderError string      `json:"renderError"`
	Error       string      `json:"error,omitempty"` // why it failed outside its assertions
}

type assertion struct {
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	Target      string `json:"target,omitempty"`
	Implicit    bool   `json:"implicit,omitempty"`
	Passed      bool   `json:"passed"`
	Error       string `json:"error,omitempty"`
	Preview     string `json:"preview,omitempty"`
	label       string
}

type notRun struct {
	TestName string `json:"testName"`
	Reason   string `json:"reason"`
}

// New builds a Report. stripped gives the reason for each test that was removed before the run.
func New(run *suite.Report, stripped map[string]string, previews bool) *Report {
	r := &Report{
		PassedTests: run.Count(suite.Passed),
		FailedTests: run.Count(suite.Failed),
		Duration:    run.Duration.Seconds(),
		Tests:       []test{},
	}
	r.TotalTests = r.PassedTests + r.FailedTests
	for _, name := range slices.Sorted(maps.Keys(stripped)) {
		r.Stripped = append(r.Stripped, notRun{name, stripped[name]})
	}
	for _, result := range run.Results {
		switch result.Status {
		case suite.Skipped:
			r.Skipped = append(r.Skipped, notRun{result.Name, result.SkipReason})
		case suite.Inconclusive:
			r.Unfinished = append(r.Unfinished, result.Name)
		case suite.Passed, suite.Failed:
			r.Tests = append(r.Tests, newTest(result, previews))
		}
	}
	return r
}

func newTest(result *suite.Result, previews bool) test {
	t := test{
		TestName:    result.Name,
		Description: result.Description,
		Passed:      result.Status == suite.Passed,
		Duration:    result.Duration.Seconds(),
		Assertions:  []assertion{},
	}
	if result.RenderErr != nil {
		t.RenderError = result.RenderErr.Error()
	}
	if result.Err != nil {
		t.Error = templating.Describe(result.Err)
	}
	for _, o := range result.Assertions {
		if !previews {
			o.Preview = ""
		}
		t.Assertions = append(t.Assertions, assertion{o.Type, o.Description, o.Target, o.Implicit, o.Failure == "", o.Failure, o.Preview, o.Label()})
	}
	return t
}

// Write prints r as "summary", "json" or "yaml".
func (r *Report) Write(w io.Writer, format string) error {
	if format != "summary" {
		return Encode(w, format, r)
	}
	out := bufio.NewWriter(w)
	s := style.For(w)
	mark := map[bool]string{true: s.Green("✓"), false: s.Red("✗")}
	for _, t := range r.Stripped {
		fmt.Fprintf(out, "⊘ %s stripped: %s\n", t.TestName, t.Reason)
	}
	for _, t := range r.Skipped {
		fmt.Fprintf(out, "⊘ %s skipped: %s\n", t.TestName, t.Reason)
	}
	for _, t := range r.Tests {
		fmt.Fprintf(out, "%s %s (%.3fs)\n", mark[t.Passed], t.TestName, t.Duration)
		writeIndented(out, "  ", t.Description)
		writeIndented(out, "  ", t.Error)
		for _, a := range t.Assertions {
			if a.Implicit && a.Passed {
				continue
			}
			fmt.Fprintf(out, "  %s %s\n", mark[a.Passed], a.label)
			writeIndented(out, "      ", a.Error)
			writeIndented(out, "      | ", a.Preview)
		}
	}
	if n := len(r.Unfinished); n > 0 {
		fmt.Fprintf(out, "⊘ %d tests did not finish\n", n)
	}
	fmt.Fprintf(out, "\nTests: %d passed, %d failed, %d total (%.3fs)\n", r.PassedTests, r.FailedTests, r.TotalTests, r.Duration)
	return out.Flush()
}

func writeIndented(out *bufio.Writer, prefix, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(out, prefix+strings.TrimSuffix(line, "\n"))
	}
}

// WriteWarnings prints what the tests warned of.
func WriteWarnings(w io.Writer, run *suite.Report) {
	for _, result := range run.Results {
		for _, warning := range result.Warnings {
			fmt.Fprintf(w, "warning: test %s: %s\n", result.Name, redact.Config(warning))
		}
	}
}

// Encode writes v by its JSON tags: as JSON if format is "json", and otherwise as YAML.
func Encode(w io.Writer, format string, v any) error {
	if format == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	}
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	var plain any
	if err := yaml.Unmarshal(data, &plain); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(plain); err != nil {
		return err
	}
	return encoder.Close()
}
