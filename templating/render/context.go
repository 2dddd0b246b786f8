package render

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"reflect"
	"runtime"
	"strings"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/internal/check"
	"github.com/platen-ingress/platen/templating/internal/ir"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/pathresolver"
)

type runtimeEnvironment struct{ GOMAXPROCS int }

// declarations returns the context variables, and the functions that have effects.
func declarations() native.Declarations {
	method := func(receiver any, name string, checkArguments func([]any) error) check.Method {
		return check.Method{Receiver: reflect.TypeOf(receiver), Native: ir.Native{Name: name, Pure: true, Check: checkArguments}}
	}
	files := &ir.Global{Type: reflect.TypeFor[map[string]string](), Table: true}
	return native.Declarations{
		"admissionSubject":      (*map[string]any)(nil),
		"capabilities":          (*map[string]bool)(nil),
		"currentConfig":         &ir.Global{Type: reflect.TypeFor[*currentConfig](), Table: true, TableField: "ServerIndex"},
		"currentFiles":          files,
		"currentSensitiveFiles": files,
		"dataplane":             (*merge.Dataplane)(nil),
		"extraContext":          (*map[string]any)(nil),
		"renderMode":            (*string)(nil),
		"runtimeEnvironment":    (*runtimeEnvironment)(nil),
		"templateSnippets":      (*[]string)(nil),

		"pathResolver":            (**pathresolver.Resolver)(nil),
		"pathResolver.GetPath":    method((*pathresolver.Resolver)(nil), "GetPath", ir.CheckString(1, pathresolver.CheckType)),
		"pathResolver.GetBaseDir": method((*pathresolver.Resolver)(nil), "GetBaseDir", nil),
		"fileRegistry":            (*fileRegistry)(nil),
		"fileRegistry.Register":   method(fileRegistry{}, "Register", ir.CheckString(0, pathresolver.CheckType)),
		"http":                    (*httpClient)(nil),
		"http.Fetch":              method(httpClient{}, "Fetch", nil),
		"http.Pending":            method(httpClient{}, "Pending", nil),

		"recordEvent":    templating.Pure(recordEvent),
		"statusPatch":    templating.Pure(statusPatch),
		"transitionTime": templating.Pure(transitionTime),
	}
}

func (r *Renderer) constantVars(snippets []string) map[string]any {
	return map[string]any{
		"dataplane":          r.spec.Dataplane,
		"fileRegistry":       fileRegistry{r.resolver("")},
		"runtimeEnvironment": runtimeEnvironment{runtime.GOMAXPROCS(0)},
		"templateSnippets":   snippets,
	}
}

// resolver returns the paths for a given base folder, or for the Spec's own.
func (r *Renderer) resolver(base string) *pathresolver.Resolver {
	d := r.spec.Dataplane
	own := path.Dir(d.ConfigFile)
	relative := func(dir string) string {
		if below, ok := strings.CutPrefix(path.Clean(dir), own+"/"); ok {
			return below
		}
		return path.Base(dir)
	}
	return pathresolver.New(cmp.Or(base, own), pathresolver.Dirs{
		Maps: relative(d.MapsDir), Certs: relative(d.SSLCertsDir), General: relative(d.GeneralStorageDir), Secrets: relative(d.SecretsDir),
	})
}

// A host is the state that this package's functions keep for one render.
type host struct {
	fetcher Fetcher
	// The variants of the last status patch, and their hash.
	lastKey      memo.Key
	lastVariants map[statuspatch.Phase]map[string]any
}

type hostKey struct{}

func hostOf(ctx context.Context) *host { return ctx.Value(hostKey{}).(*host) }

// input turns in to the engine's input. The context carries the rest.
func (r *Renderer) input(ctx context.Context, in Input) (context.Context, templating.Input, error) {
	if r == nil || r.program == nil {
		return ctx, templating.Input{}, errors.New("the Renderer or Session was not made by New")
	}
	extra := in.ExtraContext
	if extra == nil {
		extra = r.spec.TemplatingSettings.ExtraContext
	}
	if extra == nil {
		extra = map[string]any{}
	}
	vars := map[string]any{
		"admissionSubject":      in.Admission.value(),
		"capabilities":          map[string]bool(in.Capabilities),
		"currentConfig":         serverTable{in.CurrentConfig},
		"currentFiles":          fileTable{in.CurrentFiles, []bundle.Kind{bundle.Map, bundle.General, bundle.CrtList, bundle.CAFile}},
		"currentSensitiveFiles": fileTable{in.CurrentFiles, []bundle.Kind{bundle.Secret, bundle.SensitiveMap}},
		"extraContext":          extra,
		"pathResolver":          r.resolver(in.BaseDir),
		"renderMode":            "reconcile",
	}
	if in.Admission != nil {
		vars["renderMode"] = "admission"
	}
	maps.Copy(vars, r.constants)
	maps.Copy(vars, in.Vars)
	stores := map[string]k8sstore.Reader{"controller.haproxy_pods": in.HAProxyPods}
	maps.Copy(stores, in.Stores)
	return context.WithValue(ctx, hostKey{}, &host{fetcher: in.HTTP}), templating.Input{Stores: stores, Vars: vars, Now: in.Now}, nil
}

func (s *Subject) value() map[string]any {
	if s == nil {
		return map[string]any{}
	}
	stores := make(map[string]any, len(s.Stores))
	for _, alias := range s.Stores {
		stores[alias] = true
	}
	subject := map[string]any{"stores": stores, "namespace": s.Namespace, "name": s.Name}
	if len(stores) == 1 {
		subject["store"] = s.Stores[0]
	}
	return subject
}
