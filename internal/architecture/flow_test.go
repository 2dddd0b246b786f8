package architecture

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// flow lists the steps in the order in which data passes them. A package
// belongs to the step that names the longest prefix of its path.
var flow = [][]string{
	{"bundle", "capabilities", "k8sstore"},
	{"merge", "statuspatch", "libraries"},
	{"k8sstore/files", "k8sstore/informer", "httpfetch"},
	{"templating"},
	{"dataplane"},
	{"controller/internal/events", "controller/internal/logging", "controller/internal/validator"},
	{"controller/internal/source", "controller/internal/loadgate", "controller/internal/pipeline"},
	{"controller/internal"},
	{"controller"},
	{"cmd", "internal/cli"},
}

func stepOf(path string) (step int, ok bool) {
	longest := 0
	for i, roots := range flow {
		for _, root := range roots {
			if under(path, root) && len(root) > longest {
				step, longest = i, len(root)
			}
		}
	}
	return step, longest > 0 && strings.HasPrefix(path, module)
}

func TestDataFlowsOneWay(t *testing.T) {
	packages := listPackages(t)
	for _, roots := range flow {
		for _, root := range roots {
			require.DirExists(t, "../../"+root)
		}
	}
	for path, p := range packages {
		step, placed := stepOf(path)
		assert.True(t, placed || !isPublic(p), "%s has no place in the flow", path)
		for _, dependency := range p.Deps {
			if later, ok := stepOf(dependency); placed && ok {
				assert.LessOrEqual(t, later, step, "%s depends on %s, which comes after it", path, dependency)
			}
		}
	}
}
