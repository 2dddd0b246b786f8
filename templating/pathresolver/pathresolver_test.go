package pathresolver_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/templating/pathresolver"
)

func Example() {
	r := pathresolver.New("/etc/haproxy", pathresolver.Dirs{})
	hosts, _ := r.GetPath("host.map", "map")
	cert, _ := r.GetPath("example.com.pem", "cert")
	fmt.Println(r.GetBaseDir(), hosts, cert)
	// Output: /etc/haproxy maps/host.map ssl/example_com.pem
}

func TestGetPath(t *testing.T) {
	r := pathresolver.New("", pathresolver.Dirs{Certs: "/etc/haproxy/certs/"})
	assert.Equal(t, "/etc/haproxy", r.GetBaseDir())
	for _, tc := range []struct{ name, fileType, want string }{
		{"a.b.map", "map", "maps/a.b.map"},
		{"504.http", "file", "general/504.http"},
		{"rules/a.conf", "file", "general/rules/a.conf"},
		{"a..b", "file", "general/a..b"},
		{"", "cert", "certs"},
		{"*.example.com.pem", "cert", "certs/_example_com.pem"},
		{"ns/name.pem", "cert", "certs/ns_name.pem"},
		{"a.pem verify none", "cert", "certs/a_pem_verify_none"},
		{"plain", "cert", "certs/plain"},
		{"cert.list.txt", "crt-list", "general/cert_list.txt"},
		{"ca.a.pem", "ca-file", "general/ca.a.pem"},
		{"token", "secret", "secrets/token"},
		{"keys.map", "sensitive-map", "secrets/keys.map"},
	} {
		got, err := r.GetPath(tc.name, tc.fileType)
		require.NoError(t, err, tc.name)
		assert.Equal(t, tc.want, got)
	}
}

func TestGetPathRefuses(t *testing.T) {
	r := pathresolver.New("", pathresolver.Dirs{})
	for _, name := range []string{"..", "../x", "a/../../x", "/etc/passwd", ".", "./", "a\nb", strings.Repeat("x", 256)} {
		_, err := r.GetPath(name, "file")
		require.ErrorIs(t, err, pathresolver.ErrInvalidName, name)
	}
	_, err := r.GetPath("../x.pem", "cert")
	require.ErrorIs(t, err, pathresolver.ErrInvalidName)
	_, err = r.GetPath("x", "maps")
	require.ErrorIs(t, err, pathresolver.ErrUnknownType)
	require.ErrorIs(t, pathresolver.CheckType("maps"), pathresolver.ErrUnknownType)
	require.NoError(t, pathresolver.CheckType("map"))
}

func FuzzGetPathStaysInFolder(f *testing.F) {
	f.Add("a/./b")
	f.Add("../a.pem")
	r := pathresolver.New("", pathresolver.Dirs{})
	f.Fuzz(func(t *testing.T, name string) {
		for fileType, dir := range map[string]string{"file": "general/", "cert": "ssl/"} {
			if got, err := r.GetPath(name, fileType); err == nil && name != "" {
				assert.True(t, strings.HasPrefix(path.Clean(got), dir), got)
			}
		}
	})
}
