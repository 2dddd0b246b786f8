package architecture

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/platen-ingress/platen/"

var (
	pure       = []string{"bundle", "capabilities", "k8sstore", "libraries", "merge", "statuspatch", "templating"}
	notPure    = []string{"k8sstore/files", "k8sstore/informer", "k8sstore/schema/internal/generate"}
	kubernetes = []string{"k8s.io", "sigs.k8s.io"}
)

type goPackage struct {
	ImportPath, Dir        string
	Standard               bool
	GoFiles, Imports, Deps []string
}

func listPackages(t *testing.T) map[string]goPackage {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-json=ImportPath,Dir,Standard,GoFiles,Imports,Deps", "./...")
	cmd.Dir, cmd.Stderr = "../..", os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	packages := map[string]goPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		require.NoError(t, decoder.Decode(&p))
		packages[p.ImportPath] = p
		if strings.HasPrefix(p.ImportPath, module) {
			// Reading the folder makes go test's cache notice that it changed.
			_, err := os.ReadDir(p.Dir)
			require.NoError(t, err)
		}
	}
	return packages
}

// under reports whether path, less this module's prefix, is or lies below one of roots.
func under(path string, roots ...string) bool {
	path = strings.TrimPrefix(path, module)
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

// impurities lists what makes p, or a package that it depends on, impure.
func impurities(t *testing.T, p goPackage, packages map[string]goPackage) (found []string) {
	t.Helper()
	for _, path := range append([]string{p.ImportPath}, p.Deps...) {
		if under(path, kubernetes...) || under(path, "controller") {
			found = append(found, "depends on "+path)
		}
		// Other modules are not held to this: Scriggo's built-ins name net/http's types.
		if dependency := packages[path]; strings.HasPrefix(path, module) {
			for _, imported := range dependency.Imports {
				if under(imported, "net/http", "net/rpc", "net/smtp", "os/exec", "os/signal") {
					found = append(found, path+" imports "+imported)
				}
			}
			found = append(found, sideEffects(t, dependency)...)
		}
	}
	return found
}

// sideEffects finds calls that reach the network or the process's state, and
// assignments to package-level variables.
func sideEffects(t *testing.T, p goPackage) (found []string) {
	t.Helper()
	positions := token.NewFileSet()
	var files []*ast.File
	globals := map[string]bool{}
	topLevel := map[any]bool{}
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, 0)
		require.NoError(t, err)
		files = append(files, file)
		for _, declaration := range file.Decls {
			if d, ok := declaration.(*ast.GenDecl); ok && d.Tok == token.VAR {
				for _, spec := range d.Specs {
					topLevel[spec] = true
					for _, name := range spec.(*ast.ValueSpec).Names {
						globals[name.Name] = name.Name != "_"
					}
				}
			}
		}
	}
	report := func(n ast.Node, what string) { found = append(found, positions.Position(n.Pos()).String()+": "+what) }
	checkTarget := func(target ast.Expr) {
		if name := rootName(target); name != nil && globals[name.Name] && (name.Obj == nil || topLevel[name.Obj.Decl]) {
			report(name, "changes the package-level variable "+name.Name)
		}
	}
	for _, file := range files {
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Name.Name == "init" && f.Recv == nil {
				continue
			}
			ast.Inspect(declaration, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.AssignStmt:
					for _, target := range n.Lhs {
						checkTarget(target)
					}
				case *ast.IncDecStmt:
					checkTarget(n.X)
				case *ast.SelectorExpr:
					if x, ok := n.X.(*ast.Ident); ok && x.Obj == nil && reachesOutside(x.Name+"."+n.Sel.Name) {
						report(n, "uses "+x.Name+"."+n.Sel.Name)
					}
				}
				return true
			})
		}
	}
	return found
}

func reachesOutside(name string) bool {
	return slices.ContainsFunc([]string{
		"net.Dial", "net.Listen", "net.Lookup", "net.Resolve", "tls.Dial", "tls.Listen",
		"os.Getenv", "os.LookupEnv", "os.Setenv", "os.Exit", "os.Std", "slog.SetDefault",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// rootName returns the a of a, a.b or a[i].
func rootName(e ast.Expr) *ast.Ident {
	switch e := e.(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return rootName(e.X)
	case *ast.IndexExpr:
		return rootName(e.X)
	}
	return nil
}

func TestLayering(t *testing.T) {
	packages := listPackages(t)
	require.Contains(t, packages, module+"merge")

	for path, p := range packages {
		switch {
		case !strings.HasPrefix(path, module):
		case under(path, pure...) && !under(path, notPure...):
			assert.Empty(t, impurities(t, p, packages), "%s must be pure", path)
		case under(path, "dataplane", "httpfetch", "k8sstore/files"):
			for _, dependency := range p.Deps {
				assert.False(t, under(dependency, kubernetes...) || under(dependency, "controller"), "%s depends on %s", path, dependency)
			}
		case under(path, "cmd/platen"):
			assert.False(t, slices.ContainsFunc(p.Deps, func(d string) bool { return under(d, "helm.sh") }), "%s links Helm", path)
		}
	}
	assert.NotEmpty(t, impurities(t, packages[module+"internal/kube"], packages), "the check must notice a Kubernetes client")
}

func TestSideEffectsAreNoticed(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "p.go"), []byte(`package p
var calls int
var cache = map[string]int{}
func init()     { cache["a"] = 1 }
func shadowed() { calls := 0; calls++ }
func impure()   { calls++; cache["b"] = 2; net.Dial("tcp", "") }
`), 0o600))
	found := sideEffects(t, goPackage{Dir: dir, GoFiles: []string{"p.go"}})
	require.Len(t, found, 3)
	for _, finding := range found {
		assert.Contains(t, finding, "p.go:6:")
	}
}

func TestModuleHasNoReplaceDirective(t *testing.T) {
	data, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `(?m)^replace\b`, string(data))
}
