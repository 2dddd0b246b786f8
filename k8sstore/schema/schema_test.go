package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestEveryEmbeddedSchemaUnpacks(t *testing.T) {
	set := Embedded()
	for _, r := range set.byKind {
		assert.True(t, r.Schema().HasField("metadata.creationTimestamp"), r.Kind)
		assert.Same(t, r.Schema(), Embedded().ByPlural(r.APIVersion, r.Plural).Schema())
	}
	route := set.ByPlural("gateway.networking.k8s.io/v1", "httproutes").Schema()
	assert.True(t, route.HasField("spec.rules.retry"))
	assert.True(t, route.HasField("metadata.labels.anything"))
	assert.False(t, route.HasField("spec.rules.nonsense"))
	assert.False(t, route.HasField("spec.hostnames.below"))
	assert.Nil(t, set.ByPlural("v1", "nonsense").Schema())
}

func TestDescribe(t *testing.T) {
	set := Embedded()
	for kind, plural := range map[string]string{"Widget": "widgets", "Policy": "policies", "Gateway": "gateways", "Class": "classes", "Mesh": "meshes", "Box": "boxes"} {
		assert.Equal(t, plural, set.Describe("example.org/v1", kind).Plural)
	}
	assert.Equal(t, "endpoints", set.Describe("v1", "Endpoints").Plural)
	assert.True(t, set.Describe("networking.k8s.io/v1beta1", "IngressClass").ClusterScoped)
	assert.True(t, set.HasOtherVersion("networking.k8s.io/v1beta1", "ingresses"))
	assert.False(t, set.HasOtherVersion("networking.k8s.io/v1", "ingresses"))
}

func TestAdmitFillsInDefaults(t *testing.T) {
	for _, c := range []struct{ apiVersion, kind, object, path, want string }{
		{"v1", "Service", `{"spec":{"ports":[{"port":1,"targetPort":"web"},{"port":2,"protocol":null}]}}`, "spec.ports",
			`[{"port":1,"targetPort":"web","protocol":"TCP"},{"port":2,"targetPort":2,"protocol":"TCP"}]`},
		{"v1", "Secret", `{"data":{"a":"b2xk","b":"Yg\n=="},"stringData":{"a":"new"}}`, "{type,data,stringData}", `{"type":"Opaque","data":{"a":"bmV3","b":"Yg=="}}`},
		{"v1", "Namespace", `{"metadata":{"name":"shop","namespace":"x"}}`, "metadata", `{"name":"shop","labels":{"kubernetes.io/metadata.name":"shop"}}`},
		{"v1", "Endpoints", `{"subsets":[{"ports":[{"port":1}]}]}`, "subsets", `[{"ports":[{"port":1,"protocol":"TCP"}]}]`},
		{"v1", "ConfigMap", `{"metadata":{"namespace":"","creationTimestamp":null},"data":{"a":null}}`, "@this", `{"metadata":{"namespace":"default"},"data":{"a":""}}`},
		{"discovery.k8s.io/v1", "EndpointSlice", `{"addressType":"IPv4","ports":[{"port":1}]}`, "ports", `[{"port":1,"name":"","protocol":"TCP"}]`},
		{"gateway.networking.k8s.io/v1", "HTTPRoute", `{"spec":{"rules":[{"backendRefs":[{"name":"a"}]}]}}`, "spec.rules",
			`[{"backendRefs":[{"name":"a","group":"","kind":"Service","weight":1}],"matches":[{"path":{"type":"PathPrefix","value":"/"}}]}]`},
		{"example.org/v1", "Widget", `{"metadata":{"name":"a"},"spec":{"x":null}}`, "@this", `{"metadata":{"name":"a","namespace":"default"},"spec":{"x":null}}`},
	} {
		admitted, faults := Embedded().Describe(c.apiVersion, c.kind).Admit(c.object)
		assert.Empty(t, faults, c.kind)
		assert.JSONEq(t, c.want, gjson.Get(admitted, c.path).Raw, c.kind)
	}
}

func TestAdmitFaults(t *testing.T) {
	describe := func(kind, object string) (admitted bool, lines []string) {
		result, faults := Embedded().ByKind("v1", kind).Admit(object)
		for _, f := range faults {
			lines = append(lines, fmt.Sprint(f.Warning, " ", f.Field(), ": ", f.Message))
		}
		return result != "", lines
	}
	admitted, faults := describe("Service", `{"metadata":{"labels":{"a":true}},"spec":{"ports":[{"port":"80","targetPort":1.5},{}],"selector":[]}}`)
	assert.False(t, admitted)
	assert.Equal(t, []string{
		"false metadata.labels.a: must be of type string, not boolean; put it in quotes",
		"false spec.ports[0].port: must be of type integer, not string",
		"false spec.ports[0].targetPort: must be of type integer or string, not number",
		"true spec.ports[1].port: is missing, and a cluster requires it",
		"false spec.selector: must be of type object, not array",
	}, faults)

	admitted, faults = describe("Secret", `{"data":{"password":"hunter 2"}}`)
	assert.True(t, admitted)
	assert.Equal(t, []string{"true data.password: is not base64; plain text belongs under stringData"}, faults)
}

const cactusCRD = `{"kind":"CustomResourceDefinition","spec":{"group":"example.org","scope":"Cluster","names":{"kind":"Cactus","plural":"cacti"},"versions":[
	{"name":"v0","served":false},
	{"name":"v1","served":true,"schema":{"openAPIV3Schema":{"type":"object","properties":{"metadata":{"type":"object"},
		"spec":{"type":"object","default":{},"properties":{"size":{"type":"integer","default":0},"tags":{"type":"object","additionalProperties":true}}}}}}}]}}`

func TestAddCRD(t *testing.T) {
	set := Embedded()
	require.NoError(t, set.Add([]byte(cactusCRD)))
	assert.Nil(t, set.ByPlural("example.org/v0", "cacti"))
	assert.Nil(t, Embedded().ByKind("example.org/v1", "Cactus"), "adding must not change other sets")

	admitted, faults := set.ByPlural("example.org/v1", "cacti").Admit(`{"kind":"Cactus","metadata":{"name":"a"}}`)
	assert.Empty(t, faults)
	assert.JSONEq(t, `{"kind":"Cactus","metadata":{"name":"a"},"spec":{"size":0}}`, admitted)
	assert.True(t, set.ByKind("example.org/v1", "Cactus").Schema().HasField("spec.tags.any.depth"))

	assert.ErrorIs(t, set.Add([]byte(`{"kind":"Service"}`)), ErrNoSchema)
	assert.ErrorContains(t, set.Add([]byte(`{"kind":"CustomResourceDefinition"}`)), "needs spec.group")
}

const treeOpenAPI = `{"paths":{"/apis/example.org/v1/namespaces/{namespace}/forest/{name}":{"get":{"x-kubernetes-group-version-kind":{"group":"example.org","version":"v1","kind":"Tree"}}}},
	"components":{"schemas":{
	"Tree":{"type":"object","x-kubernetes-group-version-kind":[{"group":"example.org","version":"v1","kind":"Tree"}],"properties":{"root":{"allOf":[{"$ref":"#/components/schemas/Branch"}]}}},
	"TreeList":{"type":"object","x-kubernetes-group-version-kind":[{"group":"example.org","version":"v1","kind":"TreeList"}]},
	"Branch":{"type":"object","properties":{"port":{"format":"int-or-string"},"next":{"$ref":"#/components/schemas/Branch"}}}}}}`

func TestAddOpenAPI(t *testing.T) {
	var set Set
	require.NoError(t, set.Add([]byte(treeOpenAPI)))
	assert.Nil(t, set.ByKind("example.org/v1", "TreeList"))
	branch := set.ByPlural("example.org/v1", "forest").Schema().Properties["root"]
	assert.True(t, branch.Properties["port"].IntOrString)
	assert.Equal(t, &Schema{PreserveUnknownFields: true}, branch.Properties["next"])

	require.NoError(t, set.Add([]byte(`{"type":"object","properties":{"a":{"type":"string"}},"x-kubernetes-group-version-kind":[{"group":"","version":"v1","kind":"Node"}]}`)))
	assert.True(t, set.ByPlural("v1", "nodes").Schema().HasField("metadata.name"))
}

func TestReferencesThatMultiplyAreRefused(t *testing.T) {
	definitions := []string{`"root":{"$ref":"#/0","x-kubernetes-group-version-kind":[{"version":"v1","kind":"A"}]}`}
	for i := range 60 {
		definitions = append(definitions, fmt.Sprintf(`"%d":{"properties":{"a":{"$ref":"#/%d"},"b":{"$ref":"#/%[2]d"}}}`, i, i+1))
	}
	assert.ErrorContains(t, new(Set).Add([]byte(`{"components":{"schemas":{`+strings.Join(definitions, ",")+`}}}`)), "more than 200000 fields")
}

func FuzzAddAndAdmit(f *testing.F) {
	f.Add(cactusCRD, `{"spec":{"ports":[{"port":1}],"tags":{"a":1}},"stringData":{"a":"b"}}`)
	f.Add(treeOpenAPI, `{"root":{"next":{}},"metadata":null}`)
	f.Fuzz(func(t *testing.T, document, object string) {
		set := Embedded()
		if set.Add([]byte(document)) != nil || !json.Valid([]byte(object)) || object[0] != '{' {
			return
		}
		for _, r := range set.byKind {
			if admitted, _ := r.Admit(object); admitted != "" {
				require.True(t, json.Valid([]byte(admitted)), admitted)
				if again, _ := r.Admit(admitted); again != "" {
					require.JSONEq(t, admitted, again, "defaults were left to fill in")
				}
			}
		}
	})
}
