package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/clip"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/shown"
	"github.com/platen-ingress/platen/merge"
)

const (
	// objectBudget is what content may take of etcd's 1.5 MiB for an object.
	objectBudget = 1280 << 10
	// refSize is about what one file takes in a HAProxyCfg's status.
	refSize = 160
	// listBudget is what the list of files may take of that.
	listBudget = 900 << 10
	// maxConditionMessage is the API's limit.
	maxConditionMessage = 32768
)

var applyOutput = kube.ApplyOptions{FieldManager: api.FieldManager, Force: true, MetadataOnly: true}

// A fileSet publishes one HAProxyCfg and its files: first the files, then the
// references to them in one write, and last it deletes the files left over.
type fileSet struct {
	client  *kube.Client
	suffix  string
	secrets *shown.Secrets
	// listBudget, unless 0, stands in for the constant.
	listBudget int

	stored *storedSet          // nil before the first survey
	stale  bool                // stored may be out of date
	masker shown.Masker        // of haproxy.cfg
	config hashed              // haproxy.cfg as last published
	files  map[string]fileInfo // as last published, by path
}

// A storedSet is what the API server holds.
type storedSet struct {
	owner      Owner
	uid        string // of the HAProxyCfg; empty if there is none
	generation int64
	spec       api.Stored
	status     api.CfgStatus
	files      map[kube.Ref]storedFile
}

type storedFile struct {
	checksum   string
	generation int64
	status     digest // 0 if unknown
}

// A hashed is a text with its checksum, which costs a pass over it to find.
type hashed struct {
	text     bundle.Text
	checksum string
}

func (s *fileSet) ref(owner Owner) kube.Ref {
	return api.Cfgs.Ref(owner.Namespace, kube.Name(api.CfgName(owner.Name), s.suffix))
}

// survey reads what is published, unless that is known.
func (s *fileSet) survey(ctx context.Context, owner Owner) error {
	if s.stored != nil && s.stored.owner == owner && !s.stale {
		return nil
	}
	var before map[kube.Ref]storedFile
	if s.stored != nil {
		before = s.stored.files
	}
	stored := &storedSet{owner: owner, files: map[kube.Ref]storedFile{}}
	ref := s.ref(owner)
	data, err := s.client.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		s.stored, s.stale = stored, false // any files have lost their owner, and go with it
		return nil
	}
	var cfg api.HAProxyCfg
	if err == nil {
		err = json.Unmarshal(data, &cfg)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", ref, err)
	}
	stored.uid, stored.generation, stored.status = string(cfg.UID), cfg.Generation, cfg.Status
	if _, err := cfg.Spec.Unpack(cfg.Spec.Content); err == nil && controllerUID(&cfg) == owner.UID {
		stored.spec = cfg.Spec.Stored
	}
	for _, r := range fileResources {
		err := s.client.List(ctx, filesOf(ref, r, true), func(object []byte) error {
			var m metav1.PartialObjectMetadata
			if err := json.Unmarshal(object, &m); err != nil {
				return err
			}
			file := storedFile{generation: m.Generation}
			if controllerUID(&m) == stored.uid {
				file.checksum = m.Annotations[api.AnnotationChecksum]
			}
			if old := before[r.Ref(m.Namespace, m.Name)]; old.generation == file.generation {
				file.status = old.status
			}
			stored.files[r.Ref(m.Namespace, m.Name)] = file
			return nil
		})
		if err != nil {
			return fmt.Errorf("find the files of %s: %w", ref, err)
		}
	}
	s.stored, s.stale = stored, false
	return nil
}

func controllerUID(object metav1.Object) string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return string(owner.UID)
	}
	return ""
}

func (s *fileSet) publish(ctx context.Context, state OutputState, b bundle.Bundle, failure string) error {
	if err := s.survey(ctx, state.Owner); err != nil {
		return err
	}
	files := make(map[string]fileInfo, len(b.Files))
	for _, f := range b.Files {
		info, ok := s.files[f.Path]
		if !ok || info.kind != f.Kind || !info.text.Equal(f.Content) {
			info = s.describe(state.Owner, f, info.masker)
		}
		info.text = f.Content
		files[f.Path] = info
	}
	s.files = files
	// Pruning follows a failure too, or the files of sets that were never committed would pile up.
	return errors.Join(s.commit(ctx, state, b, failure), s.prune(ctx))
}

func (s *fileSet) commit(ctx context.Context, state OutputState, b bundle.Bundle, failure string) error {
	if s.stored.uid == "" { // the files need their owner
		if err := s.writeConfig(ctx, state, b); err != nil {
			return err
		}
	}
	for _, f := range b.Files {
		info := s.files[f.Path]
		if err := s.writeFile(ctx, state, f, info); err != nil {
			return fmt.Errorf("publish %s as %s: %w", f.Path, info.ref, err)
		}
	}
	if err := s.writeConfig(ctx, state, b); err != nil {
		return err
	}
	return s.writeStatus(ctx, state, b, failure)
}

func (s *fileSet) writeConfig(ctx context.Context, state OutputState, b bundle.Bundle) error {
	var text string
	if s.config.checksum == "" || !s.config.text.Equal(b.Config) {
		text = s.masker.Mask(s.secrets, b.Config)
		s.config.checksum = api.Checksum(text)
	}
	s.config.text = b.Config
	if s.stored.spec.Checksum == s.config.checksum && s.stored.spec.Path == state.ConfigPath {
		return nil
	}
	if text == "" {
		text = s.masker.Mask(s.secrets, b.Config)
	}
	ref := s.ref(state.Owner)
	spec := api.CfgSpec{Stored: api.Stored{Path: state.ConfigPath, Checksum: s.config.checksum}}
	var err error
	if spec.Content, spec.Compressed, err = api.Pack(text, min(state.Threshold, objectBudget-min(refSize*int64(len(b.Files)), listBudget))); err != nil {
		return err
	}
	object := ref.Stub()
	object.Metadata.Labels = map[string]string{api.LabelTemplateConfig: kube.LabelValue(state.Owner.Name)}
	object.Metadata.OwnerReferences = []metav1.OwnerReference{ownedBy(merge.ConfigKind, state.Owner.Name, state.Owner.UID)}
	object.Spec = spec
	answer, err := s.client.ApplyObject(ctx, ref, object, applyOutput)
	if err != nil {
		return fmt.Errorf("publish %s: %w", ref, err)
	}
	uid := gjson.GetBytes(answer, "metadata.uid").Str
	if s.stored.uid != "" && s.stored.uid != uid {
		s.stale = true
		return fmt.Errorf("%s was deleted, and its files with it", ref)
	}
	s.stored.uid, s.stored.generation, s.stored.spec = uid, gjson.GetBytes(answer, "metadata.generation").Int(), spec.Stored
	return nil
}

func (s *fileSet) writeStatus(ctx context.Context, state OutputState, b bundle.Bundle, failure string) error {
	status := api.CfgStatus{
		OutputStatus:    api.OutputStatus{ObservedGeneration: s.stored.generation, Conditions: slices.Clone(s.stored.status.Conditions)},
		AuxiliaryFiles:  s.references(b),
		ValidationError: clip.To(s.secrets.Mask(failure), maxConditionMessage),
	}
	for _, c := range state.Conditions {
		c.ObservedGeneration, c.Message = s.stored.generation, clip.To(s.secrets.Mask(c.Message), maxConditionMessage)
		meta.SetStatusCondition(&status.Conditions, c)
	}
	known := []hashed{s.config, {}}
	for _, pod := range state.Pods {
		i := slices.IndexFunc(known, func(h hashed) bool { return h.text.Equal(pod.Running.Config) })
		if i < 0 {
			i, known = len(known), append(known, hashed{pod.Running.Config, api.Checksum(new(s.masker).Mask(s.secrets, pod.Running.Config))})
		}
		pod.Checksum, pod.LastError = known[i].checksum, clip.To(s.secrets.Mask(pod.LastError), maxEventMessage)
		pod.Reasons = slices.Clone(pod.Reasons)
		for i, reason := range pod.Reasons {
			pod.Reasons[i] = s.secrets.Mask(reason)
		}
		status.DeployedToPods = append(status.DeployedToPods, pod.PodDeployment)
	}
	if canonical(status) == canonical(s.stored.status) {
		return nil
	}
	if err := s.applyStatus(ctx, s.ref(state.Owner), status); err != nil {
		return err
	}
	s.stored.status = status
	return nil
}

func (s *fileSet) applyStatus(ctx context.Context, ref kube.Ref, status any) error {
	object, opts := ref.Stub(), applyOutput
	object.Status, opts.Status = status, true
	if _, err := s.client.ApplyObject(ctx, ref, object, opts); err != nil {
		return fmt.Errorf("write the status of %s: %w", ref, err)
	}
	return nil
}

// references lists the files. Where that would outgrow the object it leaves out
// the Secrets, of which there is one for each certificate: their label finds them.
func (s *fileSet) references(b bundle.Bundle) *api.AuxiliaryFiles {
	refs := new(api.AuxiliaryFiles)
	names := make([]string, len(b.Files))
	for i, f := range b.Files {
		list := &refs.SecretFiles
		switch f.Kind {
		case bundle.Map:
			list = &refs.MapFiles
		case bundle.General:
			list = &refs.GeneralFiles
		case bundle.CrtList:
			list = &refs.CRTListFiles
		case bundle.Cert:
			list = &refs.SSLCertificates
		case bundle.CAFile:
			list = &refs.SSLCAFiles
		case bundle.Secret, bundle.SensitiveMap:
		}
		ref := s.files[f.Path].ref
		if ref.Resource == kube.Secrets && resourceOf(f.Kind) != kube.Secrets {
			list = &refs.SecretFiles
		}
		*list = append(*list, api.FileRef{Kind: ref.Kind, Name: ref.Name, Namespace: ref.Namespace})
		names[i] = ref.Name
	}
	refs.SetID = setID(names)
	if len(canonical(refs)) > cmp.Or(s.listBudget, listBudget) {
		refs.SSLCertificates, refs.SSLCAFiles, refs.SecretFiles = nil, nil, nil
	}
	return refs
}

// setID stands for the names of a set's objects, in the order of their paths.
func setID(names []string) string {
	return api.Checksum(strings.Join(append(slices.Clip(names), ""), "\n"))
}

// prune deletes the files that are neither wanted nor in the committed set.
func (s *fileSet) prune(ctx context.Context) error {
	inUse := make(map[string]bool, len(s.files)) // a name's prefix gives its kind
	for _, info := range s.files {
		inUse[info.ref.Name] = true
	}
	for _, ref := range allFiles(s.stored.status.AuxiliaryFiles) {
		inUse[ref.Name] = true
	}
	for ref := range s.stored.files {
		if inUse[ref.Name] {
			continue
		}
		if err := ignoreNotFound(s.client.Delete(ctx, ref, "")); err != nil {
			return fmt.Errorf("delete %s: %w", ref, err)
		}
		delete(s.stored.files, ref)
	}
	return nil
}

// withdraw deletes the HAProxyCfg and its files.
func (s *fileSet) withdraw(ctx context.Context, owner Owner) error {
	if err := s.survey(ctx, owner); err != nil || s.stored.uid == "" {
		return err
	}
	s.files, s.config, s.stored.status = nil, hashed{}, api.CfgStatus{}
	if err := s.prune(ctx); err != nil {
		return err
	}
	if err := ignoreNotFound(s.client.Delete(ctx, s.ref(owner), "")); err != nil {
		return fmt.Errorf("delete %s: %w", s.ref(owner), err)
	}
	s.stored = &storedSet{owner: owner, files: map[kube.Ref]storedFile{}}
	return nil
}
