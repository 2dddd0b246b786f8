package publish

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/shown"
)

// secretBudget is what content may take of a Secret's 1 MiB.
const secretBudget = 1000 << 10

var fileResources = []kube.Resource{api.MapFiles, api.GeneralFiles, api.CRTListFiles, kube.Secrets}

func resourceOf(kind bundle.Kind) kube.Resource {
	switch kind {
	case bundle.Map:
		return api.MapFiles
	case bundle.General:
		return api.GeneralFiles
	case bundle.CrtList:
		return api.CRTListFiles
	default:
		return kube.Secrets
	}
}

var namePrefixes = map[kube.Resource]string{
	api.MapFiles: "haproxy-map-", api.GeneralFiles: "haproxy-file-", api.CRTListFiles: "haproxy-crtlist-", kube.Secrets: "haproxy-cert-",
}

func filesOf(cfg kube.Ref, r kube.Resource, metadataOnly bool) kube.Selection {
	return kube.Selection{
		Resource: r, Namespace: cfg.Namespace, MetadataOnly: metadataOnly,
		LabelSelector: api.LabelRuntimeConfig + "=" + kube.LabelValue(cfg.Name),
	}
}

func allFiles(refs *api.AuxiliaryFiles) []api.FileRef {
	if refs == nil {
		return nil
	}
	return slices.Concat(refs.MapFiles, refs.GeneralFiles, refs.CRTListFiles, refs.SSLCertificates, refs.SSLCAFiles, refs.SecretFiles)
}

// A fileInfo says under which name a file is published.
type fileInfo struct {
	hashed
	kind   bundle.Kind
	ref    kube.Ref
	masker shown.Masker
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// describe names a file's object after its content, so that writing a new set
// leaves the committed one whole. A Secret is named after its path alone: even
// part of a hash, in a name that others can read, would let them test guesses.
//
// A file of any kind that holds a secret goes into a Secret. Masking it would not
// do, since the next leader reads it back. masker has seen its last content.
func (s *fileSet) describe(owner Owner, f bundle.File, masker shown.Masker) fileInfo {
	cfg, r, text := s.ref(owner), resourceOf(f.Kind), f.Content.String()
	if r != kube.Secrets && masker.Mask(s.secrets, f.Content) != text {
		r = kube.Secrets
	}
	info := fileInfo{hashed: hashed{f.Content, api.Checksum(text)}, kind: f.Kind, masker: masker}
	identity := cfg.Name + "\n" + f.Path + "\n" + string(f.Kind)
	if r != kube.Secrets {
		identity += "\n" + info.checksum
	}
	stem := strings.TrimRight(namePrefixes[r]+strings.Trim(notInNames.ReplaceAllString(strings.ToLower(f.Name()), "-"), "-"), "-")
	info.ref = r.Ref(cfg.Namespace, kube.Name(stem, "-"+kube.Digest(identity)+s.suffix))
	return info
}

// A secret is a core/v1 Secret.
type secret struct {
	kube.Stub
	Type string            `json:"type"`
	Data map[string][]byte `json:"data"`
}

// writeFile brings one file's object, and its status, up to date.
func (s *fileSet) writeFile(ctx context.Context, state OutputState, f bundle.File, info fileInfo) error {
	stored := s.stored.files[info.ref]
	if stored.checksum != info.checksum {
		object, err := s.fileObject(state, f, info)
		if err != nil {
			return err
		}
		answer, err := s.client.ApplyObject(ctx, info.ref, object, applyOutput)
		if err != nil {
			return err
		}
		stored = storedFile{checksum: info.checksum, generation: gjson.GetBytes(answer, "metadata.generation").Int()}
		s.stored.files[info.ref] = stored
	}
	if !info.ref.HasStatus {
		return nil
	}
	status := api.OutputStatus{ObservedGeneration: stored.generation}
	for _, pod := range state.Pods {
		if held, ok := pod.Running.File(f.Path); ok && held.Content.Equal(f.Content) {
			status.DeployedToPods = append(status.DeployedToPods, api.PodDeployment{
				PodName: pod.PodName, PodUID: pod.PodUID, PodRuntimeID: pod.PodRuntimeID, Checksum: info.checksum,
			})
		}
	}
	if next := digestOf(canonical(status)); next != stored.status {
		if err := s.applyStatus(ctx, info.ref, status); err != nil {
			return err
		}
		stored.status = next
		s.stored.files[info.ref] = stored
	}
	return nil
}

func (s *fileSet) fileObject(state OutputState, f bundle.File, info fileInfo) (any, error) {
	content, compressed, err := api.Pack(f.Content.String(), min(state.Threshold, secretBudget))
	if err != nil {
		return nil, err
	}
	cfg := s.ref(state.Owner)
	object := info.ref.Stub()
	object.Metadata.Labels = map[string]string{api.LabelRuntimeConfig: kube.LabelValue(cfg.Name)}
	object.Metadata.Annotations = map[string]string{api.AnnotationChecksum: info.checksum}
	object.Metadata.OwnerReferences = []metav1.OwnerReference{ownedBy(cfg.Kind, cfg.Name, s.stored.uid)}
	stored := api.Stored{Path: f.Path, Checksum: info.checksum, Compressed: compressed}
	switch info.ref.Resource {
	case api.MapFiles:
		object.Spec = api.MapFileSpec{Stored: stored, MapName: f.Name(), Entries: content}
	case api.GeneralFiles:
		object.Spec = api.GeneralFileSpec{Stored: stored, FileName: f.Name(), Content: content}
	case api.CRTListFiles:
		object.Spec = api.CRTListFileSpec{Stored: stored, ListName: f.Name(), Entries: content}
	default:
		object.Metadata.Annotations[api.AnnotationCompressed] = strconv.FormatBool(compressed)
		object.Metadata.Annotations[api.AnnotationFileKind] = string(f.Kind)
		return secret{object, "Opaque", map[string][]byte{"certificate": []byte(content), "path": []byte(f.Path)}}, nil
	}
	return object, nil
}
