package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/task"
)

// ErrIncomplete means that a published set lacks a file, or holds one that
// does not match its checksum.
var ErrIncomplete = errors.New("the published set is incomplete")

// Load reads the render that was last published for a config, or nil if there
// is none. Its haproxy.cfg is masked.
func Load(ctx context.Context, client *kube.Client, namespace, config string) (*bundle.Bundle, error) {
	ref := api.Cfgs.Ref(namespace, api.CfgName(config))
	data, err := client.Get(ctx, ref)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	var cfg api.HAProxyCfg
	if err := json.Unmarshal(data, &cfg); err != nil {
		return nil, fmt.Errorf("decode %s: %w", ref, err)
	}
	refs := cfg.Status.AuxiliaryFiles
	if refs == nil {
		return nil, nil // the first set was never committed
	}
	text, err := cfg.Spec.Unpack(cfg.Spec.Content)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	files, err := loadFiles(ctx, client, ref, refs)
	if err != nil {
		return nil, err
	}
	return &bundle.Bundle{Config: bundle.NewText(text), Files: files}, nil
}

// Watch calls changed, which must not block, whenever [Load] may give other
// files. It returns when ctx ends.
func Watch(ctx context.Context, client *kube.Client, namespace, config string, changed func()) {
	ref := api.Cfgs.Ref(namespace, api.CfgName(config))
	// A Secret keeps its name when its content changes, and so the set keeps its ID.
	secrets := kube.NewMirror(func([]byte) (struct{}, error) { return struct{}{}, nil }, func(_, _ string) { changed() })
	defer task.Start(ctx, func(ctx context.Context) { secrets.Run(ctx, client, filesOf(ref, kube.Secrets, true)) })()

	var sets *kube.Mirror[string]
	var seen string
	sets = kube.NewMirror(func(cfg []byte) (string, error) {
		return gjson.GetBytes(cfg, "status.auxiliaryFiles.setID").Str, nil
	}, func(_, _ string) {
		if id, _ := sets.Get(ref.Namespace, ref.Name); id != seen {
			seen = id
			changed()
		}
	})
	sets.Run(ctx, client, kube.Named(ref))
}

// A storedAs is a file with the name of its object.
type storedAs struct {
	bundle.File
	object string
	listed bool
}

func loadFiles(ctx context.Context, client *kube.Client, cfg kube.Ref, refs *api.AuxiliaryFiles) ([]bundle.File, error) {
	missing := map[api.FileRef]bool{}
	for _, file := range allFiles(refs) {
		missing[file] = true
	}
	// Then the set has no Secrets, or too many to list. Its ID tells which.
	unlisted := len(refs.SSLCertificates)+len(refs.SSLCAFiles)+len(refs.SecretFiles) == 0
	var found []storedAs
	for _, r := range fileResources {
		err := client.List(ctx, filesOf(cfg, r, false), func(object []byte) error {
			file := api.FileRef{Kind: r.Kind, Namespace: cfg.Namespace, Name: gjson.GetBytes(object, "metadata.name").Str}
			listed := missing[file]
			if !listed && (!unlisted || r != kube.Secrets) {
				return nil
			}
			delete(missing, file)
			f, err := decodeFile(r, object)
			if err != nil {
				return fmt.Errorf("%w: %w", ErrIncomplete, err)
			}
			found = append(found, storedAs{f, file.Name, listed})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%w: %d of its files are missing", ErrIncomplete, len(missing))
	}
	slices.SortFunc(found, func(x, y storedAs) int { return cmp.Compare(x.Path, y.Path) })
	files, id := asSet(found)
	if unlisted && id != refs.SetID {
		if files, id = asSet(slices.DeleteFunc(found, func(f storedAs) bool { return !f.listed })); id != refs.SetID {
			return nil, fmt.Errorf("%w: its Secrets are not those that were committed", ErrIncomplete)
		}
	}
	return files, nil
}

func asSet(found []storedAs) (files []bundle.File, id string) {
	var names []string
	for _, f := range found {
		files, names = append(files, f.File), append(names, f.object)
	}
	return files, setID(names)
}

func decodeFile(r kube.Resource, data []byte) (bundle.File, error) {
	var object struct {
		Metadata struct{ Annotations map[string]string }
		Data     map[string][]byte
		Spec     struct {
			api.Stored
			Entries, Content string
		}
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return bundle.File{}, err
	}
	stored, content := object.Spec.Stored, object.Spec.Entries+object.Spec.Content
	kind := map[kube.Resource]bundle.Kind{api.MapFiles: bundle.Map, api.GeneralFiles: bundle.General, api.CRTListFiles: bundle.CrtList}[r]
	if r == kube.Secrets {
		notes := object.Metadata.Annotations
		stored = api.Stored{Path: string(object.Data["path"]), Checksum: notes[api.AnnotationChecksum], Compressed: notes[api.AnnotationCompressed] == "true"}
		content, kind = string(object.Data["certificate"]), bundle.Kind(notes[api.AnnotationFileKind])
		kind = cmp.Or(kind, bundle.Secret)
	}
	text, err := stored.Unpack(content)
	return bundle.File{Path: stored.Path, Kind: kind, Content: bundle.NewText(text)}, err
}
