package rig

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

// Main is a TestMain: it runs the tests inside Isolate. On a host without
// namespaces it skips them, or fails if CI is set.
func Main(m *testing.M, packages ...string) {
	err := Isolate(packages...)
	switch {
	case err == nil:
		os.Exit(m.Run())
	case errors.Is(err, ErrNoNamespaces) && os.Getenv("CI") == "":
		fmt.Println("skipped:", err)
		os.Exit(0)
	}
	fatal(err)
}
