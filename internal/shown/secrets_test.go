package shown

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
)

func storeOf(t testing.TB, values ...string) *k8sstore.Snapshot {
	store, err := k8sstore.New(k8sstore.Options{IndexBy: []string{"metadata.name"}})
	require.NoError(t, err)
	for i, value := range values {
		data, _ := json.Marshal([]byte(value))
		secret, err := k8sstore.NewObject(fmt.Appendf(nil, `{"metadata":{"name":"s%d"},"data":{"v":%s}}`, i, data))
		require.NoError(t, err)
		store = store.With(secret)
	}
	return store
}

func (s *Secrets) read(t testing.TB, store *k8sstore.Snapshot) k8sstore.Reader {
	reader := s.Follow(merge.Watch{Resources: "secrets"}, store, store)
	_, err := reader.List(t.Context())
	require.NoError(t, err)
	return reader
}

func TestMask(t *testing.T) {
	const long = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/0123456789"
	for _, c := range []struct{ name, value, text, want string }{
		{"within a word", "open-sesame", "keyopen-sesames", "key#s"},
		{"base64", "open-sesame", "a b3Blbi1zZXNhbWU= b", "a # b"},
		{"short, and alone", "s3cr", "s3cr be_s3cr s3crs as3cr 's3cr'", "# be_# s3crs as3cr '#'"},
		{"too short, but for its base64", "80", "port 80 ODA=", "port 80 #"},
		{"saved with a line break", "hunter2\r\n", "x hunter2\ny", "x #\ny"},
		{"quoted", "a\"b\nc\\d", `"a\"b\nc\\d"`, `"#"`},
		{"one word of it", "Bearer abcdefgh12", "unknown keyword 'abcdefgh12'", "unknown keyword '#'"},
		{"escaped", "abcdefgh12 x", "abcdefgh12%20x", "#%20x"},
		{"long", long, "<" + long + "\n" + long + ">", "<#\n#>"},
		{"cut short", long, long[:32] + "…", "#…"},
		{"a line of a key", "-----BEGIN PRIVATE KEY-----\n" + long + "\n-----END PRIVATE KEY-----\n", "keyword '" + long + "'", "keyword '#'"},
		{"a certificate is public", "-----BEGIN CERTIFICATE-----\n" + long + "\n-----END CERTIFICATE-----\n", long, long},
		{"a value does not unmask a password", "password", "user a password b", "user a # #"},
	} {
		var s Secrets
		store := storeOf(t, c.value)
		s.read(t, store)
		want := strings.ReplaceAll(c.want, "#", "<redacted>")
		assert.Equal(t, want, s.Mask(c.text), c.name)
		assert.Equal(t, want, new(Masker).Mask(&s, bundle.NewText(c.text)), c.name)
	}
}

func TestTheTemplatesOwnWordsAreNotBlanked(t *testing.T) {
	var s Secrets
	s.Exempt(&merge.Spec{HAProxyConfig: merge.Template{Template: "backend {{ name }} # by certificate"}})
	s.read(t, storeOf(t, "backend", "not a certificate", "open-sesame"))
	assert.Equal(t, "backend <redacted> certificates.txt <redacted>", s.Mask("backend open-sesame certificates.txt not a certificate"))
}

func TestAFollowedStoreStaysIncremental(t *testing.T) {
	var s Secrets
	before := storeOf(t, "first", "second")
	after := before.Without(k8sstore.ID{Name: "s1"})
	keys, known := s.read(t, after).(k8sstore.Differ).ChangedKeys(s.read(t, before))
	assert.True(t, known)
	assert.Equal(t, [][]string{{"s1"}}, keys)
}

func TestValuesGoWithTheirSecret(t *testing.T) {
	s := Secrets{afterlife: time.Nanosecond}
	kept := storeOf(t, "shared", "stays")
	s.read(t, kept)
	s.read(t, storeOf(t, "shared", "leaves"))
	assert.Eventually(t, func() bool {
		runtime.GC()
		s.mu.RLock()
		defer s.mu.RUnlock()
		return len(s.known) == 2
	}, time.Minute, time.Millisecond)
	assert.Equal(t, "<redacted> <redacted> leaves", s.Mask("shared stays leaves"))
	runtime.KeepAlive(kept)
}

// BenchmarkMask masks 4 MB beside 5,000 private keys, in full and after a small change.
func BenchmarkMask(b *testing.B) {
	var keys []string
	var config strings.Builder
	for i := range 5000 {
		key := "-----BEGIN PRIVATE KEY-----\n"
		for line := range 26 {
			key += fmt.Sprintf("%.64s\n", base64.StdEncoding.EncodeToString(new(sha512.Sum512(fmt.Append(nil, i, line)))[:]))
		}
		keys = append(keys, key)
		config.WriteString(strings.Repeat(fmt.Sprintf("  server s%d 10.0.0.1:8080 check weight 1\n", i), 20))
	}
	var s Secrets
	store, text := storeOf(b, keys...), bundle.NewText(config.String())
	s.read(b, store)
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			new(Masker).Mask(&s, text)
		}
	})
	b.Run("changed", func(b *testing.B) {
		var m Masker
		m.Mask(&s, text)
		for b.Loop() {
			text = text.Replace(bundle.Edit{New: "#\n"})
			m.Mask(&s, text)
		}
	})
	runtime.KeepAlive(store)
}
