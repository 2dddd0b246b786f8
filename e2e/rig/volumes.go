package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
)

// volumes keeps a pod's volumes on the node.
type volumes struct {
	pod     *Pod
	written map[string]map[string]file // by volume, then path; nil for an emptyDir
	token   string
}

type file struct {
	content string
	mode    fs.FileMode
}

func newVolumes(p *Pod) *volumes { return &volumes{pod: p, written: map[string]map[string]file{}} }

func (v *volumes) dir(name string) string { return filepath.Join(v.pod.dir, "volumes", name) }

func (v *volumes) readOnly(name string) bool {
	return slices.ContainsFunc(v.pod.object.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Name == name && volume.EmptyDir == nil
	})
}

// await sets up all volumes, waiting for the objects that they need. It reports false if ctx ended first.
func (v *volumes) await(ctx context.Context) bool {
	var last string
	return nil == Poll(ctx, func() error {
		err := v.sync(ctx)
		if err != nil && err.Error() != last {
			last = err.Error()
			v.pod.containers()[0].note("waiting: %v", err)
		}
		return err
	})
}

// follow carries changes of Secrets and ConfigMaps into the volumes. While one is missing, its files stay.
func (v *volumes) follow(ctx context.Context) {
	for pause(ctx, 500*time.Millisecond) {
		_ = v.sync(ctx)
	}
}

func (v *volumes) sync(ctx context.Context) error {
	var errs []error
	for _, volume := range v.pod.object.Spec.Volumes {
		if err := v.syncOne(ctx, volume); err != nil {
			errs = append(errs, fmt.Errorf("volume %s: %w", volume.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (v *volumes) syncOne(ctx context.Context, volume corev1.Volume) (err error) {
	old, exists := v.written[volume.Name]
	var files map[string]file
	if volume.EmptyDir == nil {
		if files, err = v.project(ctx, volume); err != nil {
			return err
		}
	}
	switch {
	case exists && maps.Equal(files, old):
	case volume.EmptyDir != nil:
		err = makeEmptyDir(v.dir(volume.Name), volume.EmptyDir)
	default:
		err = v.swapIn(v.dir(volume.Name), files)
	}
	if err == nil {
		v.written[volume.Name] = files
	}
	return err
}

// makeEmptyDir enforces a size limit by a tmpfs, where a kubelet would evict the pod.
func makeEmptyDir(dir string, source *corev1.EmptyDirVolumeSource) error {
	if source.SizeLimit != nil {
		return mountTmpfs(dir, fmt.Sprintf("mode=777,size=%d", source.SizeLimit.Value()))
	}
	return makeOpenDir(dir)
}

func makeOpenDir(dir string) error { return errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o777)) }

// project returns the files of a volume that is made from objects.
func (v *volumes) project(ctx context.Context, volume corev1.Volume) (map[string]file, error) {
	var sources []corev1.VolumeProjection
	var mode *int32
	switch s := volume.VolumeSource; {
	case s.Projected != nil:
		sources, mode = s.Projected.Sources, s.Projected.DefaultMode
	case s.Secret != nil:
		name := corev1.LocalObjectReference{Name: s.Secret.SecretName}
		sources = []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: name, Items: s.Secret.Items, Optional: s.Secret.Optional}}}
		mode = s.Secret.DefaultMode
	case s.ConfigMap != nil:
		name := s.ConfigMap.LocalObjectReference
		sources = []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: name, Items: s.ConfigMap.Items, Optional: s.ConfigMap.Optional}}}
		mode = s.ConfigMap.DefaultMode
	default:
		return nil, errors.New("the rig does not support this kind of volume")
	}

	files := map[string]file{}
	add := func(path, content string, own *int32) { files[path] = file{content, fs.FileMode(*cmp.Or(own, mode))} }
	addKeys := func(name string, data map[string][]byte, items []corev1.KeyToPath, optional *bool) error {
		required := !*cmp.Or(optional, new(false))
		if data == nil && required {
			return fmt.Errorf("%s does not exist", name)
		}
		if len(items) == 0 {
			for key, content := range data {
				add(key, string(content), nil)
			}
		}
		for _, item := range items {
			if content, ok := data[item.Key]; ok {
				add(item.Path, string(content), item.Mode)
			} else if required {
				return fmt.Errorf("no key %s in %s", item.Key, name)
			}
		}
		return nil
	}
	var errs []error
	for _, s := range sources {
		switch {
		case s.Secret != nil:
			errs = append(errs, addKeys(s.Secret.Name, v.pod.secret(s.Secret.Name), s.Secret.Items, s.Secret.Optional))
		case s.ConfigMap != nil:
			errs = append(errs, addKeys(s.ConfigMap.Name, v.pod.configMap(s.ConfigMap.Name), s.ConfigMap.Items, s.ConfigMap.Optional))
		case s.ServiceAccountToken != nil:
			errs = append(errs, v.requestToken(ctx))
			add(s.ServiceAccountToken.Path, v.token, nil)
		case s.DownwardAPI != nil:
			for _, item := range s.DownwardAPI.Items {
				value, err := v.pod.field(cmp.Or(item.FieldRef, &corev1.ObjectFieldSelector{}).FieldPath)
				errs = append(errs, err)
				add(item.Path, value, item.Mode)
			}
		}
	}
	return files, errors.Join(errs...)
}

// requestToken gets, once, a token that lasts as long as the pod or a day.
func (v *volumes) requestToken(ctx context.Context) error {
	if v.token != "" {
		return nil
	}
	p := v.pod
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(24 * 60 * 60)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.Name, UID: p.object.UID},
	}}
	err := p.kubelet.api.Core.Post().Namespace(p.Namespace).Resource("serviceaccounts").Name(p.object.Spec.ServiceAccountName).
		SubResource("token").Body(request).Do(ctx).Into(request)
	v.token = request.Status.Token
	return err
}

// swapIn replaces a volume's files in one step, as the kubelet does: each name
// is a link through ..data, which is itself a link to the current folder.
func (v *volumes) swapIn(dir string, files map[string]file) error {
	current := time.Now().Format("..2006_01_02_15_04_05.000000000")
	if err := os.MkdirAll(filepath.Join(dir, current), 0o755); err != nil {
		return err
	}
	keep := map[string]bool{"..data": true, current: true}
	for name, f := range files {
		path := filepath.Join(dir, current, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(f.content), 0o600), os.Chmod(path, f.mode))
		if group := v.pod.object.Spec.SecurityContext.FSGroup; group != nil && !rootless() {
			err = errors.Join(err, os.Chown(path, 0, int(*group)), os.Chmod(path, f.mode|0o440))
		}
		top, _, _ := strings.Cut(name, "/")
		keep[top] = true
		if linkErr := os.Symlink("..data/"+top, filepath.Join(dir, top)); !errors.Is(linkErr, fs.ErrExist) {
			err = errors.Join(err, linkErr)
		}
		if err != nil {
			return err
		}
	}
	next := filepath.Join(dir, "..data_tmp")
	if err := errors.Join(os.Symlink(current, next), os.Rename(next, filepath.Join(dir, "..data"))); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (v *volumes) remove() {
	for name := range v.written {
		_ = unix.Unmount(v.dir(name), unix.MNT_DETACH) // most are not mounts
		_ = os.RemoveAll(v.dir(name))
	}
}
