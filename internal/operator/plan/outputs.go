package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
)

const (
	maxOutputBytes = 256 << 10
	maxOutputTime  = 10 * time.Second
	maxMisses      = 10
)

// A Live is one of an instance's objects as the API server has it.
type Live struct {
	kube.Ref
	JSON []byte
}

// A braced is text with JSONPaths in it: "{.spec.clusterIP}:{.spec.ports[0].port}".
type braced struct {
	paths []fieldpath.Path
	texts []string // one before each path, and one at the end
}

func parseBraced(text string) (b braced, _ error) {
	for {
		before, rest, found := strings.Cut(text, "{")
		if b.texts = append(b.texts, before); !found {
			break
		}
		end := fieldpath.IndexOutside(rest, "}")
		if end < 0 {
			return b, errors.New("a brace in jsonPath is not closed")
		}
		path, err := fieldpath.Parse(rest[:end])
		if err != nil {
			return b, err
		}
		b.paths, text = append(b.paths, path), rest[end+1:]
	}
	if len(b.paths) == 0 {
		return b, errors.New("jsonPath must be in braces, as in {.spec.clusterIP}")
	}
	return b, nil
}

func (b braced) evaluate(object string) (string, error) {
	var out strings.Builder
	for i, path := range b.paths {
		out.WriteString(b.texts[i])
		switch found := path.All(object); {
		case len(found) == 0:
			return "", fmt.Errorf("%s matches nothing", path)
		case len(found) == 1:
			out.WriteString(asText(decode([]byte(found[0]))))
		default:
			out.WriteString(asText(decode([]byte("[" + strings.Join(found, ",") + "]"))))
		}
		if out.Len() > maxOutputBytes {
			return "", errOutputsTooLarge
		}
	}
	return out.String() + b.texts[len(b.paths)], nil
}

// readsStatus reports whether b looks only at what no template writes.
func (b braced) readsStatus() bool {
	for _, path := range b.paths {
		if !strings.HasPrefix(path.String(), ".status.") {
			return false
		}
	}
	return true
}

var (
	errOutputsTooLarge = fmt.Errorf("the outputs are larger than %d KiB", maxOutputBytes>>10)
	errOutputsTooSlow  = fmt.Errorf("the outputs took more than %v", maxOutputTime)
)

func sourceOf(o api.Output) (kind api.OutputKind, name string) {
	if o.From != nil {
		return o.From.OutputKind, o.From.Name
	}
	return *o.FromAll, ""
}

// Outputs evaluates the Template's outputs over the instance's live objects. It
// returns what it could, and a message for the first few misses.
//
// If p is only what [Job.Exposed] knows and a Secret had a part in the objects,
// its value cannot be looked for. Then only fields under .status are read anew.
func (j Job) Outputs(ctx context.Context, p *Parameters, objects []Live) (values map[string]map[string]string, misses []string) {
	if err := checkOutputs(j.Template.Spec.Outputs); err != nil {
		return nil, []string{err.Error()}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxOutputTime, errOutputsTooSlow)
	defer cancel()
	e := outputs{Job: j, parameters: p, objects: objects, values: map[string]map[string]string{}}
	for _, o := range j.Template.Spec.Outputs {
		if err := e.output(ctx, o); err != nil {
			e.miss(o, err.Error())
		}
	}
	return e.values, e.misses
}

type outputs struct {
	Job
	parameters *Parameters
	objects    []Live

	values map[string]map[string]string
	size   int
	misses []string
}

func (e *outputs) miss(o api.Output, message string) {
	if len(e.misses) < maxMisses {
		e.misses = append(e.misses, fmt.Sprintf("output %q: %s", o.Name, e.parameters.Secrets.Redact(message)))
	}
}

func (e *outputs) expand(ctx context.Context, name, source string, extra map[string]any) (string, error) {
	if !strings.Contains(source, "{{") {
		return source, context.Cause(ctx)
	}
	data := e.data(e.parameters)
	data.Extra = extra
	text, err := execute(ctx, name, source, data)
	if err != nil {
		return "", errors.New(e.parameters.Secrets.Explain(err))
	}
	return strings.TrimSpace(text), nil
}

func (e *outputs) output(ctx context.Context, o api.Output) error {
	elements, err := e.elements(ctx, o)
	if err != nil {
		return err
	}
	kind, nameTemplate := sourceOf(o)
	for _, element := range elements {
		name, err := e.expand(ctx, "name", nameTemplate, element)
		if err != nil {
			return err
		}
		namespace, err := e.expand(ctx, "namespace", kind.Namespace, element)
		if err != nil {
			return err
		}
		if namespace == "" && o.From != nil {
			namespace = e.Instance.Namespace
		}
		found := o.From == nil
		for _, object := range e.objects {
			if object.APIVersion != kind.APIVersion || object.Kind != kind.Kind || o.From != nil && object.Name != name ||
				object.Namespaced && namespace != "" && object.Namespace != namespace {
				continue
			}
			found = true
			if err := e.copyFields(ctx, o, object, element); err != nil {
				return err
			}
		}
		if !found {
			e.miss(o, fmt.Sprintf("%s %s is not among the instance's objects", kind.Kind, name))
		}
	}
	return nil
}

// elements returns what the templates of an output see at the top level, for each turn.
func (e *outputs) elements(ctx context.Context, o api.Output) ([]map[string]any, error) {
	value := decode(o.ForEach)
	if value == nil {
		return []map[string]any{nil}, nil
	}
	if source, ok := value.(string); ok && strings.Contains(source, "{{") {
		text, err := e.expand(ctx, "forEach", source, nil)
		if err != nil {
			return nil, err
		}
		value = decode([]byte(text))
	} else if ok {
		value = e.parameters.Values[strings.TrimPrefix(source, ".parameters.")]
	}
	list, ok := value.([]any)
	if !ok {
		return nil, errors.New("forEach gives no array: name a parameter (with exposeInStatus, if sync is off), or print one with toJson")
	}
	elements := make([]map[string]any, len(list))
	for i, item := range list {
		members, ok := item.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("element %d of forEach is not an object", i)
		}
		elements[i] = maps.Clone(members)
		elements[i]["__index"] = i
	}
	return elements, nil
}

// shown names an object as a status may. If the secrets are not at hand, the
// inventory still has the name that was made when they were.
func (e *outputs) shown(object Live) kube.Ref {
	ref, secrets := object.Ref, &e.parameters.Secrets
	if !secrets.unknown {
		if ref.Name = secrets.Redact(ref.Name); ref.Namespace != e.Instance.Namespace {
			ref.Namespace = secrets.Redact(ref.Namespace)
		}
		return ref
	}
	uid := gjson.GetBytes(object.JSON, "metadata.uid").Str
	for _, r := range e.Instance.Status.RenderedResources {
		if r.UID == uid {
			return ref.Resource.Ref(r.Namespace, r.Name)
		}
	}
	return ref.Resource.Ref(redacted, redacted)
}

func (e *outputs) key(ctx context.Context, o api.Output, object kube.Ref, element map[string]any) (string, error) {
	switch {
	case o.KeyTemplate == "" && o.FromAll != nil && object.Namespaced:
		return object.Namespace + "/" + object.Name, nil
	case o.KeyTemplate == "":
		return object.Name, nil
	case element == nil:
		element = map[string]any{"name": object.Name, "namespace": object.Namespace}
	}
	return e.expand(ctx, "keyTemplate", o.KeyTemplate, element)
}

func (e *outputs) copyFields(ctx context.Context, o api.Output, object Live, element map[string]any) error {
	ref := e.shown(object)
	key, err := e.key(ctx, o, ref, element)
	if err != nil {
		return err
	}
	secrets := &e.parameters.Secrets
	key = secrets.Redact(key)
	for _, field := range o.Fields {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		path, _ := parseBraced(field.JSONPath) // checkOutputs has passed it
		value, err := path.evaluate(string(object.JSON))
		if secrets.unknown && !path.readsStatus() {
			var known bool
			value, known = e.Instance.Status.Outputs[field.Name][key]
			if err = nil; !known {
				err = errors.New("the instance is frozen and has read a Secret, so only fields under .status are read")
			}
		}
		if _, taken := e.values[field.Name][key]; taken {
			err = fmt.Errorf("key %q is used twice", key)
		}
		if err != nil {
			e.miss(o, fmt.Sprintf("%s: %v", ref, err))
			continue
		}
		if e.size += len(field.Name) + len(key) + len(value); e.size > maxOutputBytes {
			return errOutputsTooLarge
		}
		if e.values[field.Name] == nil {
			e.values[field.Name] = map[string]string{}
		}
		e.values[field.Name][key] = secrets.Redact(value)
	}
	return nil
}
