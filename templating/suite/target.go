package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/pathresolver"
)

const (
	targetConfig      = "haproxy.cfg"
	targetEvents      = "events"
	targetRenderError = "rendering_error"
)

// errAbsent is wrapped by the error for a well-formed target that the render did not make.
var errAbsent = errors.New("the render made no")

// fileTargets gives the kinds of file that each prefix can name.
var fileTargets = map[string][]bundle.Kind{
	"map":           {bundle.Map, bundle.SensitiveMap},
	"file":          {bundle.General, bundle.CAFile},
	"crt-list":      {bundle.CrtList},
	"cert":          {bundle.Cert},
	"secret":        {bundle.Secret},
	"sensitive-map": {bundle.SensitiveMap},
}

// A subject is the text that an assertion looks at.
type subject struct {
	text   string
	secret bool // never to be shown
}

func (t *trial) resolve(target string) (subject, error) {
	switch target {
	case "", targetConfig:
		return subject{text: t.output.Config.String()}, nil
	case targetEvents:
		return subject{text: eventLines(t.output.Events)}, nil
	case targetRenderError:
		if t.result.RenderErr == nil {
			return subject{}, nil
		}
		return subject{text: shortMessage(t.result.RenderErr)}, nil
	}
	switch prefix, name, _ := strings.Cut(target, ":"); {
	case name == "":
	case fileTargets[prefix] != nil:
		return t.file(prefix, name)
	case prefix == "backend":
		if text, ok := backendText(t.output.Config.String(), name); ok {
			return subject{text: text}, nil
		}
		return subject{}, fmt.Errorf("%w backend %q", errAbsent, name)
	case prefix == "k8s":
		for _, resource := range t.output.Resources {
			if resource.Name == name {
				return subject{text: resource.YAML}, nil
			}
		}
		return subject{}, fmt.Errorf("%w k8sResources entry %q", errAbsent, name)
	case prefix == "status":
		return t.status(name)
	}
	return subject{}, fmt.Errorf("unknown target %q: want haproxy.cfg, events, rendering_error, or a name after one of "+
		"map:, file:, crt-list:, cert:, secret:, sensitive-map:, backend:, k8s: and status:", target)
}

func (t *trial) file(prefix, name string) (subject, error) {
	// A certificate is also found by the name that it was registered under.
	stored, _ := pathresolver.New("", pathresolver.Dirs{}).GetPath(name, prefix)
	_, stored, _ = strings.Cut(stored, "/")
	var names []string
	var found *bundle.File
	for i, f := range t.output.Files {
		if !slices.Contains(fileTargets[prefix], f.Kind) {
			continue
		}
		_, inFolder, _ := strings.Cut(f.Path, "/")
		if f.Path == name || inFolder == stored || found == nil && path.Base(f.Path) == name {
			found = &t.output.Files[i]
		}
		names = append(names, inFolder)
	}
	if found == nil {
		return subject{}, fmt.Errorf("%w %s %q%s", errAbsent, prefix, name, spelling.Hint(name, slices.Values(names)))
	}
	return subject{found.Content.String(), found.Kind.Sensitive()}, nil
}

// status returns a line of JSON for each kind of object with that name; mostly there is one.
func (t *trial) status(spec string) (subject, error) {
	cut := strings.LastIndexByte(spec, ':')
	phase := statuspatch.Phase(spec[cut+1:])
	if cut < 0 || !phase.Valid() {
		return subject{}, fmt.Errorf("target status:%s must end in :rendered, :deployed, :renderFailed or :deployFailed", spec)
	}
	namespace, name, namespaced := strings.Cut(spec[:cut], "/")
	if !namespaced {
		namespace, name = "", namespace
	}
	var lines []string
	for _, patch := range t.output.StatusPatches {
		if variant, ok := patch.Variants[phase]; ok && patch.Namespace == namespace && patch.Name == name {
			data, err := json.Marshal(variant)
			if err != nil {
				return subject{}, err
			}
			lines = append(lines, string(data))
		}
	}
	if lines == nil {
		return subject{}, fmt.Errorf("%w %s status for %s", errAbsent, phase, spec[:cut])
	}
	return subject{text: strings.Join(lines, "\n")}, nil
}

func eventLines(events []statuspatch.Event) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(event.String() + "\n")
	}
	return text.String()
}
