package api

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
)

// A field that a CRD lacks is silently dropped by the API server.
func TestCRDsHaveEveryFieldOfTheTypes(t *testing.T) {
	types := map[kube.Resource]any{
		Configs: HAProxyTemplateConfig{}, Libraries: HAProxyTemplateLibrary{}, Cfgs: HAProxyCfg{},
		MapFiles: HAProxyMapFile{}, GeneralFiles: HAProxyGeneralFile{}, CRTListFiles: HAProxyCRTListFile{},
	}
	for node, err := range document.Parse("crds", CRDs()) {
		require.NoError(t, err)
		spec := gjson.GetBytes(node.AppendJSON(nil), "spec")
		r := resource(spec.Get("names.plural").Str, spec.Get("names.kind").Str, spec.Get("versions.0.subresources.status").Exists())
		require.Contains(t, types, r)
		checkFields(t, r.Kind, reflect.TypeOf(types[r]), spec.Get("versions.0.schema.openAPIV3Schema"))
		delete(types, r)
	}
	assert.Empty(t, types)
}

func checkFields(t *testing.T, path string, typ reflect.Type, schema gjson.Result) {
	if !assert.True(t, schema.Exists(), "%s is missing; run go generate ./internal/api", path) ||
		schema.Get("x-kubernetes-preserve-unknown-fields").Bool() || strings.HasPrefix(typ.PkgPath(), "k8s.io/") {
		return
	}
	switch typ.Kind() {
	case reflect.Pointer:
		checkFields(t, path, typ.Elem(), schema)
	case reflect.Slice:
		checkFields(t, path+"[]", typ.Elem(), schema.Get("items"))
	case reflect.Map:
		checkFields(t, path+".*", typ.Elem(), schema.Get("additionalProperties"))
	case reflect.Struct:
		for field := range typ.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				checkFields(t, path+"."+name, field.Type, schema.Get("properties."+name))
			} else {
				checkFields(t, path, field.Type, schema)
			}
		}
	default:
	}
}

func TestPackedContentComesBack(t *testing.T) {
	for text, wantCompressed := range map[string]bool{"": false, "ten bytes.": false, "eleven byte": true, "\xff": true} {
		content, compressed, err := Pack(text, 10)
		require.NoError(t, err)
		assert.Equal(t, wantCompressed, compressed, "%q", text)
		stored := Stored{Path: "f", Checksum: Checksum(text), Compressed: compressed}
		plain, err := stored.Unpack(content)
		require.NoError(t, err)
		assert.Equal(t, text, plain)

		stored.Checksum = Checksum("something else")
		_, err = stored.Unpack(content)
		require.ErrorContains(t, err, "f does not match its checksum")
	}
	assert.Equal(t, "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", Checksum("abc"))
}

func TestUnpackRefusesWhatIsDamagedOrTooLarge(t *testing.T) {
	_, err := Stored{Path: "f", Compressed: true}.Unpack("not zstd")
	require.ErrorContains(t, err, "decompress f")

	// Frames may follow each other, and whole base64 groups can be joined.
	var piece string
	for size := 1 << 20; piece == "" || strings.HasSuffix(piece, "="); size += 1 << 17 {
		piece, _, err = Pack(strings.Repeat("\x00", size), 0)
		require.NoError(t, err)
	}
	_, err = Stored{Path: "f", Compressed: true}.Unpack(strings.Repeat(piece, MaxContent>>20+1))
	require.ErrorContains(t, err, "larger than 64 MiB")
}
