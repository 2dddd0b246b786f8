// Package inspect reads a running installation through the Kubernetes API, for
// the commands that show and diagnose it. It writes nothing.
package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
)

// An Installation is one HAProxyTemplateConfig and what belongs to it.
type Installation struct {
	client          *kube.Client
	Namespace, Name string
}

// Find returns the installation of the config with this name or, if the name
// is empty, of the only config in the namespace.
func Find(ctx context.Context, client *kube.Client, namespace, name string) (*Installation, error) {
	var names []string
	err := client.List(ctx, kube.Selection{Resource: api.Configs, Namespace: namespace, MetadataOnly: true}, func(object []byte) error {
		if found := gjson.GetBytes(object, "metadata.name").Str; name == "" || name == found {
			names = append(names, found)
		}
		return nil
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.New("Platen's CRDs are not installed; run: platen crds | kubectl apply --server-side -f -")
	case err != nil:
		return nil, fmt.Errorf("list the configs in namespace %s: %w", namespace, err)
	case len(names) == 0:
		return nil, fmt.Errorf("namespace %s has no %s; choose another with --namespace", namespace, strings.TrimSpace(merge.ConfigKind+" "+name))
	case len(names) > 1:
		return nil, fmt.Errorf("namespace %s has several configs; choose one with --crd-name: %s", namespace, strings.Join(names, ", "))
	}
	return &Installation{client, namespace, names[0]}, nil
}

func (in *Installation) get(ctx context.Context, r kube.Resource, name string, into any) error {
	ref := r.Ref(in.Namespace, name)
	data, err := in.client.Get(ctx, ref)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", ref, err)
	}
	return nil
}

func (in *Installation) config(ctx context.Context) (*merge.Config, error) {
	var data json.RawMessage
	if err := in.get(ctx, api.Configs, in.Name, &data); err != nil {
		return nil, err
	}
	return merge.DecodeConfig(merge.ConfigKind+"/"+in.Name, data)
}

// Merged returns the config merged with its libraries, as they are now.
func (in *Installation) Merged(ctx context.Context) (*merge.Config, error) {
	config, err := in.config(ctx)
	if err != nil {
		return nil, err
	}
	var libraries []*merge.Library
	for _, ref := range config.Spec.LibraryRefs {
		var data json.RawMessage
		if err := in.get(ctx, api.Libraries, ref.Name, &data); apierrors.IsNotFound(err) {
			continue // Assemble names all that are missing
		} else if err != nil {
			return nil, err
		}
		library, err := merge.DecodeLibrary(merge.LibraryKind+"/"+ref.Name, data)
		if err != nil {
			return nil, err
		}
		libraries = append(libraries, library)
	}
	merged, _, err := merge.Assemble(config, libraries)
	return merged, err
}

// Published returns the published haproxy.cfg or, given a path or base name,
// one of its files that is not secret. With invalid, it reads the last render
// that failed.
func (in *Installation) Published(ctx context.Context, file string, invalid bool) (string, error) {
	name, absent := api.CfgName(in.Name), "nothing is published yet; platen doctor may say why"
	if invalid {
		name, absent = kube.Name(name, api.InvalidSuffix), "no render is failing"
	}
	var cfg api.HAProxyCfg
	if err := in.get(ctx, api.Cfgs, name, &cfg); apierrors.IsNotFound(err) {
		return "", errors.New(absent)
	} else if err != nil {
		return "", err
	}
	if invalid && cfg.Spec.Content == "" {
		return "", fmt.Errorf("the render gave no output: %s", cfg.Status.ValidationError)
	}
	if file == "" {
		return cfg.Spec.Unpack(cfg.Spec.Content)
	}

	var paths []string
	files := cmp.Or(cfg.Status.AuxiliaryFiles, new(api.AuxiliaryFiles))
	for r, refs := range map[kube.Resource][]api.FileRef{api.MapFiles: files.MapFiles, api.GeneralFiles: files.GeneralFiles, api.CRTListFiles: files.CRTListFiles} {
		for _, ref := range refs {
			var object struct {
				Spec struct {
					api.Stored
					Entries, Content string
				}
			}
			if err := in.get(ctx, r, ref.Name, &object); err != nil {
				return "", err
			}
			spec := object.Spec
			if spec.Path == file || path.Base(spec.Path) == file {
				return spec.Unpack(spec.Entries + spec.Content)
			}
			paths = append(paths, spec.Path)
		}
	}
	slices.Sort(paths)
	return "", fmt.Errorf("no file %s is published, unless as a Secret; there are: %s", file, cmp.Or(strings.Join(paths, ", "), "none"))
}
