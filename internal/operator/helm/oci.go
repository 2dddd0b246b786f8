package helm

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/plaintext"
)

const (
	chartLayer       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartLayer = "application/tar+gzip"
	maxOCIManifest   = 4 << 20
)

type credentials struct {
	Username, Password string
	Token              string
}

// credentialsFor reads the data of a repository's Secret. An error quotes none of it.
func credentialsFor(host string, secret map[string]string) (credentials, error) {
	value := func(key string) string { return plaintext.Value(secret[key]) }
	switch {
	case secret == nil:
		return credentials{}, nil
	case value("username") != "":
		return credentials{Username: value("username"), Password: value("password")}, nil
	case value("token") != "":
		return credentials{Token: value("token")}, nil
	case value(".dockerconfigjson") == "":
		return credentials{}, errors.New("the repository's Secret has none of username, token and .dockerconfigjson")
	}
	var config struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	if json.Unmarshal([]byte(value(".dockerconfigjson")), &config) != nil {
		return credentials{}, errors.New(".dockerconfigjson in the repository's Secret is not valid")
	}
	for server, entry := range config.Auths {
		if registryHost(server) != registryHost(host) {
			continue
		}
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		return credentials{Username: entry.Username, Password: entry.Password}, nil
	}
	return credentials{}, fmt.Errorf(".dockerconfigjson in the repository's Secret has no entry for %s", host)
}

// registryHost reduces a key of a Docker configuration, which may be a URL, to its host.
func registryHost(server string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/")
	return host
}

// pullOCI uses the library under Helm's registry client. That client takes no
// context, bounds no download, and falls back on the process's own logins.
func (e *Engine) pullOCI(ctx context.Context, base *url.URL, repository api.Repository, login credentials) ([]byte, error) {
	remoteRepository, err := remote.NewRepository(base.Host + path.Join("/", base.Path, repository.Name))
	if err != nil {
		return nil, err
	}
	remoteRepository.PlainHTTP = e.opts.PlainHTTP
	remoteRepository.Client = &auth.Client{
		Client:     e.http,
		Cache:      auth.NewCache(),
		Credential: auth.StaticCredential(base.Host, auth.Credential{Username: login.Username, Password: login.Password, AccessToken: login.Token}),
	}
	// A tag cannot hold a plus sign.
	_, body, err := remoteRepository.FetchReference(ctx, strings.ReplaceAll(repository.Version, "+", "_"))
	if err != nil {
		return nil, registryError(err)
	}
	defer body.Close()
	data, err := readAll(body, maxOCIManifest)
	if err != nil {
		return nil, fmt.Errorf("the manifest: %w", err)
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(data, &manifest) != nil {
		return nil, errors.New("the registry's manifest is not valid")
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType != chartLayer && layer.MediaType != legacyChartLayer {
			continue
		}
		if layer.Size > maxArchive {
			return nil, fmt.Errorf("the archive is larger than %d MiB", maxArchive>>20)
		}
		archive, err := content.FetchAll(ctx, remoteRepository.Blobs(), layer) // checks the size and the digest
		return archive, registryError(err)
	}
	return nil, errors.New("what the registry has under this name is not a Helm chart")
}

// registryError leaves out what the server said, which may echo the credentials.
func registryError(err error) error {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(response.StatusCode)
	}
	if errors.Is(err, errdef.ErrNotFound) {
		return errors.New("the registry has no such chart or version")
	}
	return networkError(err)
}
