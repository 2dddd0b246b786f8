package kube

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ApplyOptions control a server-side apply.
type ApplyOptions struct {
	FieldManager string
	Force        bool // take over fields that other managers own
	Status       bool // write the status subresource
	DryRun       bool
	Strict       bool // refuse unknown and repeated fields
	MetadataOnly bool // have the server answer with the metadata alone
}

// Apply writes an object by server-side apply and returns it as stored. The
// object is JSON. A metadata.uid in it is a precondition. So is a resourceVersion,
// but only for an object that exists: one that is gone is made again.
func (c *Client) Apply(ctx context.Context, ref Ref, object []byte, opts ApplyOptions) ([]byte, error) {
	req := c.object(http.MethodPatch, ref).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).
		Param("fieldManager", opts.FieldManager).Body(asYAML(object))
	if opts.Status {
		req.SubResource("status")
	}
	if opts.Force {
		req.Param("force", "true")
	}
	if opts.DryRun {
		req.Param("dryRun", metav1.DryRunAll)
	}
	if opts.MetadataOnly {
		req.SetHeader("Accept", acceptPartial("PartialObjectMetadata"))
	}
	if opts.Strict {
		req.Param("fieldValidation", metav1.FieldValidationStrict)
	}
	stored, err := do(ctx, req)
	if apierrors.IsNotFound(err) { // its CRD may have been replaced, by one with another scope or plural
		c.forget(ref.APIVersion)
	}
	return stored, err
}

// A Stub is the envelope of an object that is to be applied.
type Stub struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     any               `json:"spec,omitempty"`
	Status   any               `json:"status,omitempty"`
}

// Stub returns an object that says nothing but its identity.
func (r Ref) Stub() Stub {
	return Stub{
		TypeMeta: metav1.TypeMeta{APIVersion: r.APIVersion, Kind: r.Kind},
		Metadata: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name},
	}
}

// ApplyObject is Apply for a value that is still to be encoded.
func (c *Client) ApplyObject(ctx context.Context, ref Ref, object any, opts ApplyOptions) ([]byte, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", ref, err)
	}
	return c.Apply(ctx, ref, body, opts)
}

// asYAML escapes the characters that JSON may hold as they are, and YAML may not.
// The server reads an apply as YAML: it refuses most of them, and takes U+0085
// for a line break.
func asYAML(object []byte) []byte {
	needsEscape := func(r rune) bool { return 0x7f <= r && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	if !bytes.ContainsFunc(object, needsEscape) {
		return object
	}
	var escaped bytes.Buffer
	for _, r := range string(object) {
		if needsEscape(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}

// FoldStringData moves a Secret's stringData into data. The server would do so
// too, but then apply does not own the keys, and never removes one. The maps
// that the Secret held before are left as they are.
func FoldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	given, isMap := secret["data"].(map[string]any)
	if len(plain) == 0 || !isMap && secret["data"] != nil {
		return
	}
	data, rest := map[string]any{}, map[string]any{}
	maps.Copy(data, given)
	for key, value := range plain {
		if text, ok := value.(string); ok {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		} else {
			rest[key] = value // for the server to refuse
		}
	}
	secret["data"], secret["stringData"] = data, rest
	if len(rest) == 0 {
		delete(secret, "stringData")
	}
}
