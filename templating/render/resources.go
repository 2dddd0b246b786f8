package render

import (
	"errors"

	"github.com/platen-ingress/platen/internal/document"
)

// CheckResources reports each entry of k8sResources that is not YAML, or has a
// document without an apiVersion, a kind or a name. A render does not check this,
// since a broken object must not hold up HAProxy's configuration.
func (o *Output) CheckResources() error {
	var faults []error
	for _, r := range o.Resources {
		name := "the output of k8sResources." + r.Name
		for n, err := range document.Parse(name, []byte(r.YAML)) {
			if err == nil && (n.Get("apiVersion").Text == "" || n.Get("kind").Text == "" || n.Get("metadata").Get("name").Text == "") {
				err = &document.Error{File: name, Line: n.Line, Message: "an object needs apiVersion, kind and metadata.name"}
			}
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}
