package gotemplate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/document"
)

// maxExpanded bounds the manifests of one text, once YAML aliases are expanded.
const maxExpanded = 32 << 20

// A Manifest is one Kubernetes object, as JSON values. Whole numbers are ints.
type Manifest map[string]any

// APIVersion returns the object's apiVersion.
func (m Manifest) APIVersion() string { return text(m, "apiVersion") }

// Kind returns the object's kind.
func (m Manifest) Kind() string { return text(m, "kind") }

// Name returns metadata.name.
func (m Manifest) Name() string { return text(m.metadata(), "name") }

// Namespace returns metadata.namespace, which may be empty.
func (m Manifest) Namespace() string { return text(m.metadata(), "namespace") }

func (m Manifest) metadata() map[string]any {
	metadata, _ := m["metadata"].(map[string]any)
	return metadata
}

func text(members map[string]any, key string) string {
	s, _ := members[key].(string)
	return s
}

// Split reads multi-document YAML as kubectl does: empty documents are skipped
// and a List stands for its items. Each object must have an apiVersion, a kind
// and a name. Name says whose output the text is, in an error of type [*Error].
func Split(name, text string) ([]Manifest, error) {
	s := splitter{name: name + " output"}
	for node, err := range document.Parse("", []byte(text)) {
		if fault, ok := errors.AsType[*document.Error](err); ok {
			return nil, &Error{Name: s.name, Line: fault.Line, Message: fault.Message, discreet: "invalid YAML" + withheld}
		}
		if s.size += len(node.AppendJSON(nil)); s.size > maxExpanded {
			err := limitf("the manifests are larger than %d MiB", maxExpanded>>20)
			return nil, &Error{Name: s.name, Message: err.Error(), discreet: err.Error(), cause: err}
		}
		if err := s.add(node); err != nil {
			return nil, err
		}
	}
	return s.manifests, nil
}

type splitter struct {
	name      string
	size      int
	manifests []Manifest
}

func (s *splitter) fault(at document.Node, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return &Error{Name: s.name, Line: at.Line, Message: message, discreet: message}
}

func (s *splitter) add(n document.Node) error {
	if n.Kind != document.Map {
		return s.fault(n, "expected a Kubernetes object, found %s", n.Kind)
	}
	metadata := n.Get("metadata")
	hasItems := slices.ContainsFunc(n.Items, func(member document.Node) bool { return member.Key == "items" })
	if items := n.Get("items"); hasItems && strings.HasSuffix(n.Get("kind").Text, "List") && items.Kind != document.Map {
		for _, item := range items.Items {
			if err := s.add(item); err != nil {
				return err
			}
		}
		return nil
	}
	for _, field := range []struct {
		path     string
		node     document.Node
		optional bool
	}{
		{"apiVersion", n.Get("apiVersion"), false},
		{"kind", n.Get("kind"), false},
		{"metadata.name", metadata.Get("name"), false},
		{"metadata.namespace", metadata.Get("namespace"), true},
	} {
		switch kind := field.node.Kind; {
		case kind != document.String && kind != document.Null:
			return s.fault(field.node, "%s is %s; put it in quotes", field.path, kind)
		case !field.optional && (kind == document.Null || field.node.Text == ""):
			return s.fault(field.node, "the object has no %s", field.path)
		}
	}
	s.manifests = append(s.manifests, n.Value().(map[string]any))
	return nil
}

// A Scope reports whether objects of a kind live in a namespace. A nil one says
// that all do.
type Scope func(apiVersion, kind string) (namespaced bool, err error)

// DefaultNamespace gives namespace to each manifest of a namespaced kind that
// has none. Cluster-scoped ones stay as they are. The only errors are those of
// namespaced.
func DefaultNamespace(manifests []Manifest, namespace string, namespaced Scope) error {
	if namespaced == nil {
		namespaced = func(string, string) (bool, error) { return true, nil }
	}
	for _, m := range manifests {
		if m.Namespace() != "" || m.metadata() == nil {
			continue
		}
		if is, err := namespaced(m.APIVersion(), m.Kind()); err != nil {
			return err
		} else if is {
			m.metadata()["namespace"] = namespace
		}
	}
	return nil
}
