package helm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/savedtest"
)

// FuzzFindChart requires the version that was asked for, with a URL, or an error that quotes nothing.
func FuzzFindChart(f *testing.F) {
	f.Add("entries:\n  web:\n  - &a {version: 1.0.0, urls: [s3cr3t.tgz]}\n  - {<<: *a, version: v1.2.0, digest: s3cr3t}\n")
	f.Fuzz(func(t *testing.T, index string) {
		entry, err := findChart([]byte(index), api.Repository{Name: "web", Version: "1.2.0"})
		if err != nil {
			require.NotContains(t, err.Error(), "s3cr3t")
		} else {
			require.True(t, strings.TrimPrefix(entry.Version, "v") == "1.2.0" && len(entry.URLs) > 0, "%+v", entry)
		}
	})
}

// FuzzDockerConfig requires that a login is only ever taken from an entry for the host.
func FuzzDockerConfig(f *testing.F) {
	f.Add(`{"auths":{"https://registry.test/v1/":{"auth":"YTpi"},"other.test":{"username":"u","password":"s3cr3t"}}}`)
	f.Fuzz(func(t *testing.T, config string) {
		if _, err := credentialsFor("registry.test", map[string]string{".dockerconfigjson": config}); err != nil {
			require.NotContains(t, err.Error(), "s3cr3t")
		} else if !strings.ContainsAny(config, "\\\x00") {
			require.Contains(t, config, "registry.test")
		}
	})
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	for key, text := range map[string]string{"token": "abc\n", ".dockerconfigjson": "{\n\t\"auths\": {\"h\": {\"auth\": \"YTpi\"}}\n}\n"} {
		want, err := credentialsFor("h", map[string]string{key: strings.TrimSpace(text)})
		require.NoError(t, err)
		for form, saved := range savedtest.Forms(text) {
			got, err := credentialsFor("h", map[string]string{key: saved})
			assert.NoError(t, err, form)
			assert.Equal(t, want, got, form)
		}
	}
}
