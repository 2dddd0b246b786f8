package render

import (
	"errors"
	"fmt"
	"slices"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/templating/internal/eval"
	"github.com/platen-ingress/platen/templating/internal/memo"
	"github.com/platen-ingress/platen/templating/internal/syntax"
	"github.com/platen-ingress/platen/templating/pathresolver"
)

type fileRegistry struct{ resolver *pathresolver.Resolver }

// A registration is the effect of registering a file.
type registration struct {
	bundle.File
	at syntax.Pos
}

// Register adds a file to the output, and returns its path.
func (reg fileRegistry) Register(env native.Env, kind, name, content string, reloadOnPush ...bool) (string, error) {
	if name == "" {
		return "", errors.New("the file has no name")
	}
	path, err := reg.resolver.GetPath(name, kind)
	if err != nil {
		return "", err
	}
	run := env.(*eval.Run)
	h := run.Hasher()
	h.String(content)
	sum := h.Key()[0]
	h = run.Hasher()
	h.Int(-1) // which no key of first_seen starts with
	h.String(path)
	switch run.Claim(h.Key(), sum) {
	case memo.Conflict:
		return "", fmt.Errorf("%s is already registered with other content", path)
	case memo.First:
		f := bundle.File{Path: path, Kind: bundle.Kind(kind), Content: bundle.NewText(content), NoReload: slices.Contains(reloadOnPush, false)}
		f.Ordered = f.Kind == bundle.Map || f.Kind == bundle.SensitiveMap
		run.Keep(path, content)
		run.Emit(&registration{f, run.Position()})
	case memo.Repeated:
	}
	return path, nil
}
