// Package promisetest holds the names that users rely on to the lists in api/,
// so that a release cannot drop or change one by accident.
package promisetest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Keep fails unless offered is exactly what api/LIST.txt promises. With
// PLATEN_PROMISE set it adds what is new to the list, but never removes a line.
func Keep(t *testing.T, list string, offered []string) {
	t.Helper()
	_, self, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(self), "..", "..", "api", list+".txt")
	for _, fault := range compare(path, offered, os.Getenv("PLATEN_PROMISE") != "") {
		t.Errorf("api/%s.txt: %s", list, fault)
	}
}

func compare(path string, offered []string, record bool) (faults []string) {
	text, err := os.ReadFile(path)
	if err != nil {
		return []string{err.Error()}
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			faults = append(faults, "promised, but gone or changed: "+line)
		}
	}
	for _, line := range offered {
		if !record && !slices.Contains(promised, line) {
			faults = append(faults, "new; if it is to stay for good, run `make promises`: "+line)
		}
	}
	if record {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, offered...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			faults = append(faults, err.Error())
		}
	}
	return faults
}

// Commands lists the commands below and including cmd, with their aliases and flags.
func Commands(cmd *cobra.Command) []string {
	if cmd.Hidden {
		return nil
	}
	name := cmd.CommandPath()
	lines := []string{name}
	for _, alias := range cmd.Aliases {
		lines = append(lines, name+" alias "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, name+" --"+f.Name+" "+f.Value.Type())
		if f.Shorthand != "" {
			lines = append(lines, name+" -"+f.Shorthand+" is --"+f.Name)
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, Commands(sub)...)
	}
	return lines
}

var description = regexp.MustCompile(`fqName: "(platen_\w+)".*variableLabels: (\{.*\})\}$`)

// Metrics lists Platen's metrics with their labels, given a Prometheus registry's Describe.
func Metrics[Desc fmt.Stringer](describe func(chan<- Desc)) (lines []string) {
	all := make(chan Desc)
	go func() {
		defer close(all)
		describe(all)
	}()
	for desc := range all {
		if m := description.FindStringSubmatch(desc.String()); m != nil {
			lines = append(lines, m[1]+strings.TrimSuffix(m[2], "{}"))
		}
	}
	return lines
}
