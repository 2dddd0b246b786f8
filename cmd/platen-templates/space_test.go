package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

// patience outlasts the operator's longest wait between two tries, on a busy machine.
const patience = 90 * time.Second

// A space is a namespace in which a test acts as the administrator.
type space struct {
	*installation
	t    *testing.T
	name string
}

var spaces atomic.Int32

func (in *installation) newSpace(t *testing.T) *space {
	return in.namedSpace(t, fmt.Sprintf("team-%03d", spaces.Add(1)))
}

func (in *installation) namedSpace(t *testing.T, name string) *space {
	s := &space{in, t, name}
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`)
	return s
}

func (s *space) another() *space { return s.newSpace(s.t) }

func (s *space) until(what string, done func() bool) {
	s.t.Helper()
	s.eventually(func() string {
		if done() {
			return ""
		}
		return "waited in vain until " + what
	})
}

// eventually polls until there is no complaint.
func (s *space) eventually(complaint func() string) {
	s.t.Helper()
	for start := time.Now(); ; time.Sleep(20*time.Millisecond + time.Since(start)/10) {
		if text := complaint(); text == "" {
			return
		} else if time.Since(start) > patience {
			s.t.Fatal(text)
		}
	}
}

var apiVersions = map[string]string{
	"Template": api.APIVersion, "TemplateInstance": api.APIVersion, "Widget": "example.test/v1",
	"ClusterRole": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1", "CustomResourceDefinition": kube.CRDs.APIVersion,
}

func (s *space) resource(kind string) (r kube.Resource) {
	s.t.Helper()
	apiVersion, ok := apiVersions[kind]
	if !ok {
		apiVersion = "v1"
	}
	s.until(kind+" is served", func() bool {
		var err error
		r, err = s.admin.ResourceFor(s.t.Context(), apiVersion, kind)
		return err == nil
	})
	return r
}

func (s *space) ref(kind, name string) kube.Ref { return s.resource(kind).Ref(s.name, name) }

func (s *space) apply(documents string) {
	s.t.Helper()
	manifests, err := gotemplate.Split("test", documents)
	require.NoError(s.t, err)
	for _, m := range manifests {
		r, err := s.admin.ResourceFor(s.t.Context(), m.APIVersion(), m.Kind())
		require.NoError(s.t, err)
		_, err = s.admin.ApplyObject(s.t.Context(), r.Ref(s.name, m.Name()), m, kube.ApplyOptions{FieldManager: "test", Force: true, Strict: true})
		require.NoError(s.t, err)
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// templateYAML gives a Template. Spec is the inside of a flow map.
func templateYAML(name, spec string, documents ...string) string {
	if len(documents) > 0 {
		spec = "gotemplate: " + quote(strings.Join(documents, "\n---\n")) + ", " + spec
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: Template, metadata: {name: %s}, spec: {%s}}\n", api.APIVersion, name, spec)
}

// instanceYAML gives an instance, of the Template of the same name unless spec names another.
func instanceYAML(name, spec string) string {
	if !strings.Contains(spec, "templateRef") {
		spec = "templateRef: {name: " + name + "}, " + spec
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: TemplateInstance, metadata: {name: %s}, spec: {%s}}\n", api.APIVersion, name, spec)
}

// configMap gives a ConfigMap whose key v has a value. Name may go on with more metadata.
func configMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  v: " + value + "\n"
}

func secret(name, value string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\nstringData:\n  v: " + value + "\n"
}

const (
	revert = "sync: {mode: revert}, "
	// withP declares one parameter, and printP prints it.
	withP  = "parameters: [{name: p}], "
	printP = "{{ .parameters.p | toString | quote }}"
)

func fromP(source string) string { return "parameters: [{name: p, valueFrom: {" + source + "}}], " }

func (s *space) template(name, spec string, documents ...string) {
	s.t.Helper()
	s.apply(templateYAML(name, spec, documents...))
}

func (s *space) instance(name, spec string) {
	s.t.Helper()
	s.apply(instanceYAML(name, spec))
}

// get returns an object, or a result that does not exist.
func (s *space) get(kind, name string) gjson.Result {
	s.t.Helper()
	object, err := s.admin.Get(s.t.Context(), s.ref(kind, name))
	if !apierrors.IsNotFound(err) {
		require.NoError(s.t, err)
	}
	return gjson.ParseBytes(object)
}

func (s *space) value(name string) string { return s.get("ConfigMap", name).Get("data.v").Str }

// objects lists the ConfigMaps and Secrets.
func (s *space) objects() (names []string) {
	for _, r := range []kube.Resource{api.ConfigMaps, kube.Secrets} {
		require.NoError(s.t, s.admin.List(s.t.Context(), kube.Selection{Resource: r, Namespace: s.name}, func(object []byte) error {
			names = append(names, r.Kind+" "+gjson.GetBytes(object, "metadata.name").Str)
			return nil
		}))
	}
	slices.Sort(names)
	return names
}

func (s *space) tryPatch(kind, name, patch string) error {
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(s.t, err)
	_, err = s.admin.MergePatch(s.t.Context(), s.ref(kind, name), body)
	return err
}

func (s *space) patch(kind, name, patch string) {
	s.t.Helper()
	require.NoError(s.t, s.tryPatch(kind, name, patch))
}

func (s *space) delete(kind, name string) {
	s.t.Helper()
	require.NoError(s.t, s.admin.Delete(s.t.Context(), s.ref(kind, name), ""))
}

func (s *space) await(kind, name, path, want string) {
	s.t.Helper()
	s.eventually(func() string {
		if object := s.get(kind, name); object.Get(path).String() != want {
			return fmt.Sprintf("%s of %s %s is not %q: %s", path, kind, name, want, object.Get("[data,status]"))
		}
		return ""
	})
}

func (s *space) awaitGone(kind, name string) {
	s.t.Helper()
	s.await(kind, name, "metadata.name", "")
}

// condition returns "True Success", or "" if the object has no such condition for its generation.
func condition(object gjson.Result, typ string) (state, message string) {
	c := object.Get(`status.conditions.#(type=="` + typ + `")`)
	if !c.Exists() || c.Get("observedGeneration").Int() != object.Get("metadata.generation").Int() {
		return "", ""
	}
	return c.Get("status").Str + " " + c.Get("reason").Str, c.Get("message").Str
}

// awaitCondition waits for a state, with a message that holds some text, and returns the object.
func (s *space) awaitCondition(kind, name, typ, want, text string) (object gjson.Result) {
	s.t.Helper()
	s.eventually(func() string {
		object = s.get(kind, name)
		if state, message := condition(object, typ); state != want || !strings.Contains(message, text) {
			return fmt.Sprintf("%s of %s %s is not %q with %q: %s", typ, kind, name, want, text, object.Get("status"))
		}
		return ""
	})
	return object
}

// ready returns the instance's status.
func (s *space) ready(name string) gjson.Result {
	s.t.Helper()
	status := s.awaitCondition("TemplateInstance", name, "Ready", "True Reconciled", "").Get("status")
	assert.Equal(s.t, "Ready", status.Get("phase").Str)
	return status
}

func (s *space) fails(name, typ, reason, text string) {
	s.t.Helper()
	instance := s.awaitCondition("TemplateInstance", name, typ, "False "+reason, text)
	ready, _ := condition(instance, "Ready")
	assert.Equal(s.t, "False "+reason, ready)
	assert.Equal(s.t, "Failed", instance.Get("status.phase").Str)
}

// settle returns when the operator has looked at an instance anew, and so has
// done what it was going to. It names the same Template in another way.
func (s *space) settle(name string) gjson.Result {
	s.t.Helper()
	namespace := "null"
	if !s.get("TemplateInstance", name).Get("spec.templateRef.namespace").Exists() {
		namespace = s.name
	}
	s.patch("TemplateInstance", name, "spec: {templateRef: {namespace: "+namespace+"}}")
	return s.ready(name)
}
