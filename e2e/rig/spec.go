package rig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/platen-ingress/platen/internal/kubetest"
)

const containerPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// sandbox translates the container's spec for the launcher.
func (c *container) sandbox() (*sandbox, error) {
	image, err := c.pod.kubelet.images.resolve(c.spec.Image)
	if err != nil {
		return nil, err
	}
	env, err := c.environment()
	if err != nil {
		return nil, err
	}
	s := &sandbox{
		Root: filepath.Join(c.pod.dir, "root"), Hostname: c.pod.Name[:min(len(c.pod.Name), 63)],
		Image: image, Dir: cmp.Or(c.spec.WorkingDir, "/"),
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.Env = append(s.Env, name+"="+env[name])
	}
	command := c.spec.Command
	if len(command) == 0 {
		command = image.Entrypoint
	}
	for _, word := range slices.Concat(command, c.spec.Args) {
		s.Command = append(s.Command, expand(word, env))
	}
	for _, m := range c.spec.VolumeMounts {
		source := filepath.Join(c.pod.volumes.dir(m.Name), m.SubPath)
		if _, err := os.Stat(source); err != nil {
			if err := makeOpenDir(source); err != nil {
				return nil, err
			}
		}
		s.Mounts = append(s.Mounts, mount{source, m.MountPath, m.ReadOnly || c.pod.volumes.readOnly(m.Name)})
	}
	return s, c.applySecurityContext(s)
}

func (c *container) applySecurityContext(s *sandbox) error {
	pod, own := c.pod.object.Spec.SecurityContext, cmp.Or(c.spec.SecurityContext, &corev1.SecurityContext{})
	s.User = int(*cmp.Or(own.RunAsUser, pod.RunAsUser, &s.Image.User))
	s.Group = int(*cmp.Or(own.RunAsGroup, pod.RunAsGroup, &s.Image.User))
	s.ReadOnlyRoot = *cmp.Or(own.ReadOnlyRootFilesystem, new(false))
	if pod.FSGroup != nil {
		s.Groups = append(s.Groups, int(*pod.FSGroup))
	}
	for _, g := range pod.SupplementalGroups {
		s.Groups = append(s.Groups, int(g))
	}
	if s.User == 0 && *cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot, new(false)) {
		return errors.New("runAsNonRoot is set, and the container would run as root")
	}
	return nil
}

func (c *container) environment() (map[string]string, error) {
	env := map[string]string{
		"PATH": containerPath, "HOME": "/", "HOSTNAME": c.pod.Name,
		"KUBERNETES_SERVICE_HOST": nthAddress(kubetest.ServiceRange, 1), "KUBERNETES_SERVICE_PORT": "443",
	}
	if len(c.spec.EnvFrom) > 0 {
		return nil, errors.New("the rig does not support envFrom")
	}
	for _, v := range c.spec.Env {
		value, set, err := expand(v.Value, env), true, error(nil)
		if v.ValueFrom != nil {
			value, set, err = c.valueFrom(v.ValueFrom)
		}
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", v.Name, err)
		}
		if set {
			env[v.Name] = value
		}
	}
	return env, nil
}

func (c *container) valueFrom(from *corev1.EnvVarSource) (value string, set bool, err error) {
	pick := func(data map[string][]byte, name, key string, optional *bool) (string, bool, error) {
		value, ok := data[key]
		if !ok && !*cmp.Or(optional, new(false)) {
			return "", false, fmt.Errorf("no key %s in %s", key, name)
		}
		return string(value), ok, nil
	}
	switch {
	case from.FieldRef != nil:
		value, err := c.pod.field(from.FieldRef.FieldPath)
		return value, true, err
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		return pick(c.pod.secret(ref.Name), ref.Name, ref.Key, ref.Optional)
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		return pick(c.pod.configMap(ref.Name), ref.Name, ref.Key, ref.Optional)
	case from.ResourceFieldRef != nil:
		kind, resource, _ := strings.Cut(from.ResourceFieldRef.Resource, ".")
		list := map[string]corev1.ResourceList{"limits": c.spec.Resources.Limits, "requests": c.spec.Resources.Requests}[kind]
		amount, ok := list[corev1.ResourceName(resource)]
		divisor := cmp.Or(from.ResourceFieldRef.Divisor.MilliValue(), 1000)
		return strconv.FormatInt((amount.MilliValue()+divisor-1)/divisor, 10), ok, nil
	}
	return "", false, errors.New("the rig does not support this source")
}

// field answers the downward API.
func (p *Pod) field(path string) (string, error) {
	value, ok := map[string]string{
		"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": string(p.object.UID),
		"spec.nodeName": nodeName, "spec.serviceAccountName": p.object.Spec.ServiceAccountName,
		"status.podIP": p.Address(), "status.hostIP": NodeAddress,
	}[path]
	if !ok {
		return "", fmt.Errorf("the rig does not support field %s", path)
	}
	return value, nil
}

// secret returns a Secret's data, or nil if there is no such Secret.
func (p *Pod) secret(name string) map[string][]byte {
	secret := cached[corev1.Secret](p.kubelet.secrets, p.Namespace+"/"+name)
	if secret == nil {
		return nil
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	return data
}

// configMap is like secret.
func (p *Pod) configMap(name string) map[string][]byte {
	configMap := cached[corev1.ConfigMap](p.kubelet.configMaps, p.Namespace+"/"+name)
	if configMap == nil {
		return nil
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) as Kubernetes does: an unknown name stays, and $$ is one $.
func expand(s string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(s, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}
