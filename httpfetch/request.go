package httpfetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/platen-ingress/platen/internal/fetchdecl"
	"github.com/platen-ingress/platen/internal/task"
)

const maxRedirects = 10

var errTooLarge = fmt.Errorf("the body is larger than %d MiB", maxBody>>20)

// validators make a request conditional.
type validators struct{ etag, lastModified string }

type reply struct {
	version    *version // nil if not modified
	validators validators
}

// fetch gets d, with its retries.
func (s *Store) fetch(ctx context.Context, d *fetchdecl.Declaration, known validators) (reply, error) {
	for attempt := 0; ; attempt++ {
		r, err := s.get(ctx, d, known)
		if err == nil || attempt == d.Retries || errors.Is(err, errTooLarge) || !task.Sleep(ctx, time.Second<<attempt) {
			return r, err
		}
	}
}

func (s *Store) get(ctx context.Context, d *fetchdecl.Declaration, known validators) (reply, error) {
	select {
	case s.inFlight <- struct{}{}:
		defer func() { <-s.inFlight }()
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.URL, nil)
	if err != nil {
		return reply{}, withoutURL(err)
	}
	req.Header.Set("User-Agent", "platen")
	for name, content := range d.Headers {
		req.Header.Set(name, content)
	}
	if known.etag != "" {
		req.Header.Set("If-None-Match", known.etag)
	}
	if known.lastModified != "" {
		req.Header.Set("If-Modified-Since", known.lastModified)
	}
	client := http.Client{Transport: s.transport, CheckRedirect: redirectPolicy(d)}
	resp, err := client.Do(req)
	if err != nil {
		return reply{}, withoutURL(err)
	}
	defer resp.Body.Close()

	switch {
	case resp.StatusCode == http.StatusNotModified && known != (validators{}):
		return reply{validators: known}, nil
	case resp.StatusCode != http.StatusOK && !slices.Contains(d.AcceptStatus, resp.StatusCode):
		return reply{}, fmt.Errorf("status %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case resp.ContentLength > maxBody:
		return reply{}, errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	if err != nil {
		return reply{}, fmt.Errorf("reading the body: %w", err)
	}
	if len(body) > maxBody {
		return reply{}, errTooLarge
	}
	return reply{
		version:    &version{body: string(body), sum: sha256.Sum256(body)},
		validators: validators{resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")},
	}, nil
}

// redirectPolicy keeps credentials from other origins. net/http guards only Authorization and
// Cookie, and only by domain.
func redirectPolicy(d *fetchdecl.Declaration) func(*http.Request, []*http.Request) error {
	return func(req *http.Request, via []*http.Request) error {
		if slices.Contains(d.AcceptStatus, req.Response.StatusCode) {
			return http.ErrUseLastResponse
		}
		if len(via) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		req.Header.Del("Referer") // it would carry the query
		if first := via[0].URL; req.URL.Scheme != first.Scheme || req.URL.Host != first.Host {
			for name := range d.Headers {
				req.Header.Del(name)
			}
		}
		return nil
	}
}

// withoutURL drops the URL that net/http puts in its errors, as a query can hold a token.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
