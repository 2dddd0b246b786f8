package main

import (
	"os"
	"strings"
	"testing"

	"github.com/platen-ingress/platen/internal/kubetest"
)

// The tests of the whole operator are in this package, so that one test binary
// links Helm and one API server serves them all.

var cluster kubetest.Shared

// TestMain is the program itself when it is given a command.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
	}
	cluster.Main(m)
}
