package helm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/platen-ingress/platen/internal/operator/api"
)

const (
	maxArchive  = 16 << 20
	maxIndex    = 32 << 20
	maxPullTime = time.Minute

	// Many instances of one Template share a download, and a failure.
	archiveTTL = 5 * time.Minute
	failureTTL = 10 * time.Second
	maxRecent  = 16
)

type pulled struct {
	archive []byte
	err     error
	expires time.Time
}

// Pull implements [plan.Charts].
func (e *Engine) Pull(ctx context.Context, repository api.Repository, secret map[string]string) ([]byte, error) {
	base, err := url.Parse(repository.URL)
	if err != nil {
		return nil, err
	}
	if !e.allows(base) {
		return nil, errors.New("the operator's --chart-repository flags do not name this repository")
	}
	// The credentials are part of the key, or one tenant would get another's private chart.
	encoded, _ := json.Marshal([]any{repository.URL, repository.Name, repository.Version, secret}) // only strings
	key := fmt.Sprintf("%x", sha256.Sum256(encoded))
	answer, _, _ := e.pulls.Do(key, func() (any, error) {
		p, ok := e.recall(key)
		if !ok {
			p.archive, p.err = e.download(ctx, base, repository, secret)
			if ctx.Err() == nil {
				e.remember(key, p)
			}
		}
		return p, nil
	})
	p := answer.(pulled)
	return p.archive, p.err
}

func (e *Engine) allows(u *url.URL) bool {
	return len(e.opts.Repositories) == 0 || slices.ContainsFunc(e.opts.Repositories, func(allowed string) bool {
		return strings.HasPrefix(u.Scheme+"://"+u.Host+path.Clean("/"+u.Path)+"/", strings.TrimSuffix(allowed, "/")+"/")
	})
}

func (e *Engine) recall(key string) (pulled, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.recent, func(_ string, p pulled) bool { return time.Now().After(p.expires) })
	p, ok := e.recent[key]
	return p, ok
}

func (e *Engine) remember(key string, p pulled) {
	if p.expires = time.Now().Add(archiveTTL); p.err != nil {
		p.expires = time.Now().Add(failureTTL)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for other := range e.recent {
		if len(e.recent) >= maxRecent {
			delete(e.recent, other)
		}
	}
	e.recent[key] = p
}

func (e *Engine) download(ctx context.Context, base *url.URL, repository api.Repository, secret map[string]string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, maxPullTime)
	defer cancel()
	login, err := credentialsFor(base.Host, secret)
	if err != nil {
		return nil, err
	}
	if base.Scheme == "oci" {
		return e.pullOCI(ctx, base, repository, login)
	}
	get := func(u *url.URL, limit int64) ([]byte, error) {
		// As in Helm, credentials do not follow an index to another server.
		if u.Scheme != base.Scheme || u.Host != base.Host {
			return e.get(ctx, u, credentials{}, limit)
		}
		return e.get(ctx, u, login, limit)
	}
	indexURL := base.JoinPath("index.yaml")
	index, err := get(indexURL, maxIndex)
	if err != nil {
		return nil, fmt.Errorf("index.yaml: %w", err)
	}
	entry, err := findChart(index, repository)
	if err != nil {
		return nil, err
	}
	location, err := indexURL.Parse(entry.URLs[0])
	if err != nil {
		return nil, errors.New("index.yaml gives a malformed URL for the chart")
	}
	if location.Scheme == "oci" { // an index may point into a registry
		repository.Name = ""
		location.Path, _, _ = strings.Cut(location.Path, ":")
		return e.pullOCI(ctx, location, repository, credentials{})
	}
	archive, err := get(location, maxArchive)
	if err != nil {
		return nil, fmt.Errorf("the archive: %w", err)
	}
	if entry.Digest != "" && strings.TrimPrefix(entry.Digest, "sha256:") != fmt.Sprintf("%x", sha256.Sum256(archive)) {
		return nil, errors.New("the archive does not have the digest that index.yaml gives")
	}
	return archive, nil
}

type indexEntry struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

// findChart reads an index. Helm's own reader would bring its plugin runtime along.
func findChart(index []byte, repository api.Repository) (indexEntry, error) {
	var file struct {
		Entries map[string]yaml.Node `yaml:"entries"`
	}
	// The parser's message is left out, as it may quote a page that is none of the tenant's business.
	notIndex := errors.New("index.yaml is not the index of a chart repository")
	if yaml.Unmarshal(index, &file) != nil || file.Entries == nil {
		return indexEntry{}, notIndex
	}
	node, ok := file.Entries[repository.Name]
	if !ok {
		return indexEntry{}, errors.New("the repository has no such chart")
	}
	var entries []indexEntry
	if node.Decode(&entries) != nil {
		return indexEntry{}, notIndex
	}
	for _, entry := range entries {
		if strings.TrimPrefix(entry.Version, "v") == strings.TrimPrefix(repository.Version, "v") && len(entry.URLs) > 0 {
			return entry, nil
		}
	}
	return indexEntry{}, errors.New("the repository has no such version of the chart")
}

func (e *Engine) get(ctx context.Context, u *url.URL, login credentials, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	if login.Token != "" {
		request.Header.Set("Authorization", "Bearer "+login.Token)
	} else if login.Username != "" {
		request.SetBasicAuth(login.Username, login.Password)
	}
	response, err := e.http.Do(request)
	if err != nil {
		return nil, networkError(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	return readAll(response.Body, limit)
}

func statusError(code int) error {
	return fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
}

// networkError leaves out the URL, which after a redirect may be a signed one.
func networkError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func readAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, err
}

func newHTTPClient() *http.Client {
	dialer := net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		return checkAddress(address)
	}}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = dialer.DialContext
	return &http.Client{Transport: transport}
}

// checkAddress keeps a Template's author away from link-local addresses, where
// clouds hand out the node's credentials.
func checkAddress(address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if err == nil && parsed.Addr().Unmap().IsLinkLocalUnicast() {
		return errors.New("a chart may not come from a link-local address")
	}
	return err
}
