package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const defaultCap = 1024 // MiB

// A trial is a test, and the rows that it tries.
type trial struct {
	dir, test string
	rows      []string
	capMiB    int
}

// readRows returns the column "What" of docs/limits.md.
func readRows(root string) (rows []string, err error) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "limits.md"))
	if err != nil {
		return nil, err
	}
	if tables := strings.Count(string(page), "\n|---"); tables != 1 {
		return nil, fmt.Errorf("docs/limits.md has %d tables, and must have one", tables)
	}
	_, body, _ := strings.Cut(string(page), "\n|---")
	for _, m := range regexp.MustCompile(`(?m)^\|[^|]*\| ([^|]+) \|`).FindAllStringSubmatch(body, -1) {
		rows = append(rows, m[1])
	}
	return rows, nil
}

var (
	commentedTest = regexp.MustCompile(`(?m)((?:^//.*\n)+)func (Test\w+)\(`)
	rowLine       = regexp.MustCompile(`(?m)^// Limit: (.+)$`)
	capLine       = regexp.MustCompile(`(?m)^// Cap: (\d+) MiB$`)
)

func findTrials(root string) (trials []trial, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(filepath.Join(root, path))
		if err != nil || !strings.Contains(string(source), "// Limit: ") {
			return err
		}
		for _, m := range commentedTest.FindAllStringSubmatch(string(source), -1) {
			t := trial{dir: filepath.Dir(path), test: m[2], capMiB: defaultCap}
			for _, row := range rowLine.FindAllStringSubmatch(m[1], -1) {
				t.rows = append(t.rows, row[1])
			}
			if given := capLine.FindStringSubmatch(m[1]); given != nil {
				t.capMiB, _ = strconv.Atoi(given[1]) // digits
			}
			if len(t.rows) > 0 {
				trials = append(trials, t)
			}
		}
		return nil
	})
	return trials, err
}

// match reports each row that has no trial, and each trial that has no row.
func match(rows []string, trials []trial) error {
	var faults []error
	tried := map[string]bool{}
	for _, t := range trials {
		for _, row := range t.rows {
			if tried[row] = true; !slices.Contains(rows, row) {
				faults = append(faults, fmt.Errorf("%s in %s tries %q, which is no row of docs/limits.md", t.test, t.dir, row))
			}
		}
	}
	for i, row := range rows {
		if slices.Index(rows, row) < i {
			faults = append(faults, fmt.Errorf("two rows are called %q", row))
		} else if !tried[row] {
			faults = append(faults, fmt.Errorf("no test has the comment \"// Limit: %s\"", row))
		}
	}
	return errors.Join(faults...)
}
