package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
)

const pageSize = 500

// A Selection is a set of objects of one resource.
type Selection struct {
	Resource
	Namespace     string // empty: all
	LabelSelector string
	FieldSelector string
	MetadataOnly  bool // have the server send nothing but each object's metadata
}

// Named selects at most one object.
func Named(ref Ref) Selection {
	return Selection{Resource: ref.Resource, Namespace: ref.Namespace, FieldSelector: "metadata.name=" + fields.EscapeValue(ref.Name)}
}

// request starts a list or a watch; partialKind is what a metadata-only answer is called.
func (c *Client) request(sel Selection, opts metav1.ListOptions, partialKind string) *rest.Request {
	req := c.collection(http.MethodGet, sel.Resource, sel.Namespace)
	for name, value := range map[string]string{
		"labelSelector":   sel.LabelSelector,
		"fieldSelector":   sel.FieldSelector,
		"resourceVersion": opts.ResourceVersion,
		"continue":        opts.Continue,
	} {
		if value != "" {
			req.Param(name, value)
		}
	}
	if opts.Limit > 0 {
		req.Param("limit", strconv.FormatInt(opts.Limit, 10))
	}
	if opts.TimeoutSeconds != nil {
		req.Param("timeoutSeconds", strconv.FormatInt(*opts.TimeoutSeconds, 10))
	}
	if sel.MetadataOnly {
		req.SetHeader("Accept", acceptPartial(partialKind))
	}
	return req
}

func acceptPartial(kind string) string {
	return "application/json;as=" + kind + ";g=meta.k8s.io;v=v1,application/json"
}

// List calls each for every selected object, a page at a time. The bytes are
// valid only during the call.
func (c *Client) List(ctx context.Context, sel Selection, each func(object []byte) error) error {
	opts := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := c.listPage(ctx, sel, opts, each)
		if err != nil || page.Continue == "" {
			return err
		}
		opts.Continue = page.Continue
	}
}

// listPage reads the answer as a stream: a relist has no limit and brings
// every object at once, and only one of them is held here at a time.
func (c *Client) listPage(ctx context.Context, sel Selection, opts metav1.ListOptions, each func([]byte) error) (metav1.ListMeta, error) {
	body, err := c.request(sel, opts, "PartialObjectMetadataList").Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()

	// Built-in kinds leave these two fields out of a list's items.
	typed := fmt.Appendf(nil, `{"kind":%q,"apiVersion":%q,`, sel.Kind, sel.APIVersion)
	prefix := len(typed)
	meta, err := decodeList(body, func(item []byte) error {
		if !gjson.GetBytes(item, "kind").Exists() {
			typed = append(typed[:prefix], item[1:]...)
			item = typed
		}
		return each(item)
	})
	if err != nil {
		return meta, fmt.Errorf("list %s: %w", sel.Plural, err)
	}
	return meta, nil
}

func decodeList(r io.Reader, each func([]byte) error) (meta metav1.ListMeta, err error) {
	dec := json.NewDecoder(r)
	if _, err := dec.Token(); err != nil {
		return meta, err
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return meta, err
		}
		switch key {
		case "metadata":
			err = dec.Decode(&meta)
		case "items":
			err = decodeItems(dec, each)
		default:
			err = dec.Decode(new(json.RawMessage))
		}
		if err != nil {
			return meta, err
		}
	}
	// Without its closing brace, a list may have been cut short.
	_, err = dec.Token()
	return meta, err
}

func decodeItems(dec *json.Decoder, each func([]byte) error) error {
	if open, err := dec.Token(); err != nil || open == nil {
		return err
	}
	var item json.RawMessage
	for dec.More() {
		if err := dec.Decode(&item); err != nil {
			return err
		}
		if err := each(item); err != nil {
			return err
		}
	}
	_, err := dec.Token()
	return err
}
