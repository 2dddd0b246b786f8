package document

import (
	"errors"
	"slices"
)

// DecodeResource decodes a Kubernetes resource of the given type: its spec
// and its metadata strictly, less the metadata that only the API server uses.
// A bare spec is accepted too.
func (d *Decoder) DecodeResource(n Node, apiVersion, kind string, metadata, spec any) error {
	if n.Kind != Map {
		return &Error{File: d.File, Line: n.Line, Message: "expected a " + kind + ", found " + n.Kind.String()}
	}
	if IsBareSpec(n) {
		return d.Decode(n, "spec", spec)
	}
	envelope := struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   any    `json:"metadata"`
		Spec       any    `json:"spec"`
		Status     any    `json:"status"`
	}{}
	keys := n
	keys.Items = slices.DeleteFunc(slices.Clone(n.Items), func(member Node) bool {
		return member.Key == "metadata" || member.Key == "spec" || member.Key == "status"
	})
	errs := []error{d.Decode(keys, "", &envelope)}
	for _, key := range [][3]string{{"apiVersion", envelope.APIVersion, apiVersion}, {"kind", envelope.Kind, kind}} {
		if key[1] != key[2] {
			errs = append(errs, &Error{d.File, n.Get(key[0]).Line, key[0], "must be " + key[2]})
		}
	}
	meta := n.Get("metadata")
	meta.Items = slices.DeleteFunc(slices.Clone(meta.Items), func(member Node) bool {
		return slices.Contains(serverMetadata, member.Key)
	})
	errs = append(errs, d.Decode(meta, "metadata", metadata), d.Decode(n.Get("spec"), "spec", spec))
	return errors.Join(errs...)
}

// serverMetadata are the fields of ObjectMeta that mean nothing to Platen.
var serverMetadata = []string{
	"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers",
	"generateName", "managedFields", "ownerReferences", "resourceVersion", "selfLink",
}

// IsBareSpec reports whether n is a map that has none of a resource's outer keys.
func IsBareSpec(n Node) bool {
	return n.Kind == Map && !slices.ContainsFunc(n.Items, func(member Node) bool {
		return slices.Contains([]string{"apiVersion", "kind", "metadata", "spec"}, member.Key)
	})
}
