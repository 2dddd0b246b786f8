// Package files feeds stores from manifests on disk.
//
// [Read] and [Follow] turn paths into parsed [File] values, and [Stores] routes
// their objects to the watches of a Spec. A path is a file, a folder or "-". Of a
// folder the *.yaml, *.yml and *.json files count, at any depth, except under
// names that start with a dot. Files may hold several documents and Lists.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unique"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
)

// maxFaults is how many faulty documents of one file are reported.
const maxFaults = 100

var kindSyntax = regexp.MustCompile(`^[A-Z][-A-Za-z0-9]*$`)

// File is the content of one file.
type File struct {
	// Path is as it was given or found; "<stdin>" for "-".
	Path      string
	Configs   []*merge.Config
	Libraries []*merge.Library
	// Manifests are all the other objects, in order.
	Manifests []Manifest

	root int // which of the given paths led here
}

// Compare orders files as the paths were given, and within a folder by name.
// Where two files define the same object, the later one wins.
func (f *File) Compare(other *File) int {
	return cmp.Or(cmp.Compare(f.root, other.root), strings.Compare(f.Path, other.Path))
}

// Manifest is an object as it was written, with no default filled in.
type Manifest struct {
	APIVersion, Kind string
	Object           *k8sstore.Object

	lines document.LineTable
}

// Line returns the line of the field with this path of keys and decimal indexes;
// with no path, the line on which the object starts.
func (m Manifest) Line(path ...string) int { return m.lines.Line(m.Object.JSON(), path...) }

// Parse reads the text of one file. Errors name path, which is only a label.
func Parse(path string, data []byte) (*File, error) {
	p := parser{file: &File{Path: path}}
	for n, err := range document.Parse(path, data) {
		if err != nil {
			p.errs = append(p.errs, err)
		} else if len(p.errs) < maxFaults {
			p.add(n, "", "")
		}
	}
	if len(p.errs) > 0 {
		return nil, errors.Join(p.errs...)
	}
	return p.file, nil
}

type parser struct {
	file    *File
	errs    []error
	scratch []byte
}

func (p *parser) note(err error) {
	if err != nil && len(p.errs) < maxFaults {
		p.errs = append(p.errs, err)
	}
}

func (p *parser) fail(n document.Node, message string) {
	p.note(&document.Error{File: p.file.Path, Line: n.Line, Message: message})
}

// add takes in one document. The items of a typed list inherit their type.
func (p *parser) add(n document.Node, apiVersion, kind string) {
	apiVersion = cmp.Or(n.Get("apiVersion").Text, apiVersion)
	kind = cmp.Or(n.Get("kind").Text, kind)
	isList := strings.HasSuffix(kind, "List") && slices.ContainsFunc(n.Items, func(m document.Node) bool { return m.Key == "items" })
	switch {
	case n.Kind == document.List:
		for _, item := range n.Items {
			p.add(item, apiVersion, kind)
		}
	case n.Kind != document.Map:
		p.fail(n, "expected a Kubernetes object, found "+n.Kind.String())
	case kind != "" && !kindSyntax.MatchString(kind):
		p.fail(n.Get("kind"), fmt.Sprintf("%.60q is not a kind: one starts with a capital and has only ASCII letters and digits", kind))
	case isList:
		if kind == "List" {
			apiVersion = ""
		}
		if items := n.Get("items"); items.Kind != document.Null {
			p.add(items, apiVersion, strings.TrimSuffix(kind, "List"))
		}
	case kind == merge.ConfigKind || isBareConfig(n):
		c := &merge.Config{}
		p.decode(n, merge.ConfigKind, &c.Metadata, &c.Spec, &c.Origin)
		p.file.Configs = append(p.file.Configs, c)
	case kind == merge.LibraryKind:
		l := &merge.Library{}
		p.decode(n, merge.LibraryKind, &l.Metadata, &l.Spec, &l.Origin)
		p.file.Libraries = append(p.file.Libraries, l)
	case apiVersion == "" && kind == "":
		p.fail(n, "not a Kubernetes object: it has no apiVersion and no kind")
	case kind == "":
		p.fail(n, "the object has no kind")
	case apiVersion == "":
		p.fail(n, "the object has no apiVersion")
	default:
		p.addManifest(n, apiVersion, kind)
	}
}

func isBareConfig(n document.Node) bool {
	return document.IsBareSpec(n) && slices.ContainsFunc(n.Items, func(member document.Node) bool {
		return slices.Contains([]string{"haproxyConfig", "libraryRefs", "watchedResources", "templateSnippets"}, member.Key)
	})
}

func (p *parser) decode(n document.Node, kind string, metadata *merge.Metadata, spec any, origin *merge.Origin) {
	*origin = merge.Origin{File: p.file.Path, Lines: map[string]int{"": n.Line}}
	d := document.Decoder{File: origin.File, Lines: origin.Lines}
	p.note(d.DecodeResource(n, merge.APIVersion, kind, metadata, spec))
	metadata.Namespace = cmp.Or(metadata.Namespace, "default")
}

func (p *parser) addManifest(n document.Node, apiVersion, kind string) {
	for key, inherited := range map[string]string{"apiVersion": apiVersion, "kind": kind} {
		if !slices.ContainsFunc(n.Items, func(member document.Node) bool { return member.Key == key }) {
			n.Items = append(slices.Clip(n.Items), document.Node{Kind: document.String, Line: n.Line, Key: key, Text: inherited})
		}
	}
	p.scratch = n.AppendJSON(p.scratch[:0])
	object, err := k8sstore.NewObject(p.scratch)
	if err != nil {
		p.fail(n, err.Error())
		return
	}
	// Interned, since the originals may be slices of the whole file.
	p.file.Manifests = append(p.file.Manifests, Manifest{unique.Make(apiVersion).Value(), unique.Make(kind).Value(), object, n.LineTable()})
}
