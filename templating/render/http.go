package render

import (
	"context"
	"errors"
	"fmt"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/fetchdecl"
	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/templating/internal/eval"
	"github.com/platen-ingress/platen/templating/internal/memo"
)

// A Fetcher serves http.Fetch. A [Session] repeats each fetch at the start of
// every render, to see whether its answer has changed, so it should be cheap.
type Fetcher interface {
	// Fetch returns the body, or a failure that the template sees as its err. An
	// error that wraps [ErrFatalFetch] fails the render.
	Fetch(ctx context.Context, url string, options, auth map[string]any) (string, error)
	// Pending reports whether the URL's first content is yet to be accepted.
	Pending(url string) bool
}

// ErrFatalFetch marks a failure of a [Fetcher] that no template may ignore.
var ErrFatalFetch = fetchdecl.ErrFatal

var errNoFetcher = errors.New("http.Fetch is turned off here")

type httpClient struct{}

// probe asks the render's fetcher a question, now and before each later render.
func probe(env native.Env, question string, ask func(context.Context, Fetcher) any) any {
	put := func(ctx context.Context) any { return ask(ctx, hostOf(ctx).fetcher) }
	run := env.(*eval.Run)
	answer := put(run.Context())
	run.Probe(question, answer, func(p *memo.Pass) any { return put(p.Owner.(*eval.Run).Context()) })
	return answer
}

type fetched struct {
	Body string
	Err  error
}

// Fetch is http.Fetch(url, options?, auth?).
func (httpClient) Fetch(env native.Env, url string, more ...any) (string, error) {
	var settings [2]map[string]any
	for i, arg := range more {
		m, ok := value.Plain(arg).(map[string]any)
		if i >= len(settings) || !ok && arg != nil {
			panic(errors.New("http.Fetch takes a URL, a map of options and a map for auth"))
		}
		settings[i] = m
	}
	answer := probe(env, fmt.Sprintf("http.Fetch\x00%q %#v", url, settings), func(ctx context.Context, fetcher Fetcher) any {
		if fetcher == nil {
			return fetched{Err: errNoFetcher}
		}
		body, err := fetcher.Fetch(ctx, url, settings[0], settings[1])
		return fetched{body, err}
	}).(fetched)
	if errors.Is(answer.Err, ErrFatalFetch) {
		panic(answer.Err)
	}
	return answer.Body, answer.Err
}

// Pending is http.Pending(url).
func (httpClient) Pending(env native.Env, url string) bool {
	return probe(env, "http.Pending\x00"+url, func(_ context.Context, fetcher Fetcher) any {
		return fetcher != nil && fetcher.Pending(url)
	}).(bool)
}
