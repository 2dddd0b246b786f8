package architecture

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/internal/promisetest"
)

func isPublic(p goPackage) bool {
	return strings.HasPrefix(p.ImportPath, module) && !strings.Contains(p.ImportPath, "/internal/") && !under(p.ImportPath, "cmd", "examples")
}

func TestPromisedGoNames(t *testing.T) {
	args := []string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}
	for path, p := range listPackages(t) {
		if isPublic(p) {
			args = append(args, path)
		}
	}
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)

	var lines []string
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		p, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(export) }).Import(path)
		require.NoError(t, err)
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				for _, fact := range describe(p.Scope().Lookup(name)) {
					lines = append(lines, strings.TrimPrefix(path, module)+": "+fact)
				}
			}
		}
	}
	promisetest.Keep(t, "go", lines)
}

// describe lists what an importer can depend on in a declaration.
func describe(o types.Object) []string {
	spell := func(t types.Type) string { return types.TypeString(withoutNames(t), (*types.Package).Name) }
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprint("const ", o.Name(), " ", spell(o.Type()), " = ", o.Val().ExactString())}
	case *types.Var:
		return []string{"var " + o.Name() + " " + spell(o.Type())}
	case *types.Func:
		return []string{"func " + o.Name() + strings.TrimPrefix(spell(o.Type()), "func")}
	}
	var facts []string
	switch t := o.Type().Underlying().(type) {
	case *types.Struct:
		facts = append(facts, "type "+o.Name()+" struct")
		for f := range t.Fields() {
			if f.Exported() {
				facts = append(facts, "field "+o.Name()+"."+f.Name()+" "+spell(f.Type()))
			}
		}
	case *types.Interface:
		// One line, since a further method would break those who implement it.
		var methods []string
		for m := range t.Methods() {
			methods = append(methods, m.Name()+strings.TrimPrefix(spell(m.Type()), "func"))
		}
		return []string{"type " + o.Name() + " interface { " + strings.Join(methods, "; ") + " }"}
	default:
		facts = append(facts, "type "+o.Name()+" "+spell(t))
	}
	onValues := types.NewMethodSet(o.Type())
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if receiver := o.Name(); m.Obj().Exported() {
			if onValues.Lookup(nil, m.Obj().Name()) == nil {
				receiver = "(*" + receiver + ")"
			}
			facts = append(facts, "method "+receiver+"."+m.Obj().Name()+strings.TrimPrefix(spell(m.Type()), "func"))
		}
	}
	return facts
}

// withoutNames drops the names of a function's parameters, which are free to change.
func withoutNames(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", withoutNames(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
}

type jsonSchema struct {
	Type       yaml.Node
	Required   []string
	Enum       []string
	Properties map[string]*jsonSchema
	Items      *jsonSchema
	// Values is a schema, or a boolean.
	Values yaml.Node `yaml:"additionalProperties"`
}

func (s *jsonSchema) fields(t *testing.T, path string) []string {
	lines := []string{strings.TrimSpace(path + " " + s.Type.Value)}
	if len(s.Required) > 0 { // one line, since a further one would refuse what is stored
		lines = append(lines, path+" requires "+strings.Join(s.Required, ", "))
	}
	for _, choice := range s.Enum {
		lines = append(lines, fmt.Sprintf("%s may be %q", path, choice))
	}
	for name, property := range s.Properties {
		lines = append(lines, property.fields(t, path+"."+name)...)
	}
	if s.Items != nil {
		lines = append(lines, s.Items.fields(t, path+"[]")...)
	}
	if s.Values.Kind == yaml.MappingNode {
		var values jsonSchema
		require.NoError(t, s.Values.Decode(&values))
		lines = append(lines, values.fields(t, path+".*")...)
	}
	return lines
}

func TestPromisedResourceFields(t *testing.T) {
	var lines []string
	for _, pattern := range []string{"../api/crds/*.yaml", "../operator/api/crds/*.yaml"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			var crd struct {
				Spec struct {
					Names    struct{ Kind string }
					Versions []struct {
						Name   string
						Schema struct {
							Root jsonSchema `yaml:"openAPIV3Schema"`
						}
					}
				}
			}
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, yaml.Unmarshal(text, &crd))
			for _, v := range crd.Spec.Versions {
				lines = append(lines, v.Schema.Root.fields(t, crd.Spec.Names.Kind+"/"+v.Name)...)
			}
		}
	}
	promisetest.Keep(t, "resources", lines)
}

// The routes are the constant patterns that the source gives to a ServeMux, or lists in a table of handlers.
func TestPromisedRoutes(t *testing.T) {
	servers := map[string]string{
		"controller": "controller", "controller/serve": "serve", "controller/internal/debug": "controller and serve",
		"dataplane/agent": "agent", "internal/operator/cli": "platen-templates",
	}
	packages := listPackages(t)
	var lines []string
	for path, server := range servers {
		positions := token.NewFileSet()
		var files []*ast.File
		for _, name := range packages[module+path].GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(packages[module+path].Dir, name), nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
		// With no importer most of the package stays untyped, but its own constants are folded.
		checked, _ := (&types.Config{Error: func(error) {}}).Check(path, positions, files, nil)
		for _, file := range files {
			for n := range ast.Preorder(file) {
				for _, e := range patternsIn(n) {
					if pattern, err := types.Eval(positions, checked, token.NoPos, types.ExprString(e)); err == nil {
						lines = append(lines, server+": "+constant.StringVal(pattern.Value))
					}
				}
			}
		}
	}
	promisetest.Keep(t, "routes", lines)
}

func patternsIn(n ast.Node) (patterns []ast.Expr) {
	switch n := n.(type) {
	case *ast.CallExpr:
		if method, ok := n.Fun.(*ast.SelectorExpr); ok && len(n.Args) == 2 && (method.Sel.Name == "Handle" || method.Sel.Name == "HandleFunc") {
			return n.Args[:1]
		}
	case *ast.CompositeLit:
		if n.Type != nil && types.ExprString(n.Type) == "map[string]http.HandlerFunc" {
			for _, entry := range n.Elts {
				patterns = append(patterns, entry.(*ast.KeyValueExpr).Key)
			}
		}
	}
	return patterns
}
