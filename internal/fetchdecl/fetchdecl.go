// Package fetchdecl reads the arguments of http.Fetch. The real fetcher and the one that
// serves validationTests share it, so that a test refuses what production would.
package fetchdecl

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/internal/plaintext"
)

// ErrFatal marks a failure of http.Fetch that ends the render.
var ErrFatal = errors.New("http.Fetch")

const (
	minInterval = 100 * time.Millisecond
	maxTimeout  = 10 * time.Minute
	maxRetries  = 10
)

// A Declaration is one call of http.Fetch, with defaults filled in.
type Declaration struct {
	URL          string
	Interval     time.Duration // 0: fetch once
	Timeout      time.Duration
	Retries      int
	Critical     bool
	AcceptStatus []int             // sorted, without 200
	Headers      map[string]string // what auth asks for; secret
}

// Equal reports whether the two calls mean the same.
func (d *Declaration) Equal(other *Declaration) bool { return reflect.DeepEqual(d, other) }

// Parse checks the arguments of one call. Its errors wrap ErrFatal and show no credential.
func Parse(rawURL string, options, auth map[string]any) (*Declaration, error) {
	d := &Declaration{URL: rawURL, Timeout: 30 * time.Second, Retries: 2}
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%w: %s is no http:// or https:// URL", ErrFatal, Redact(rawURL))
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := d.setOption(name, options[name]); err != nil {
			return nil, fmt.Errorf("%w: %s: option %s: %w", ErrFatal, Redact(rawURL), name, err)
		}
	}
	if d.Headers, err = authHeaders(auth); err != nil {
		return nil, fmt.Errorf("%w: %s: auth: %w", ErrFatal, Redact(rawURL), err)
	}
	return d, nil
}

// Redact returns a URL without the parts that carry credentials: user, password and query.
func Redact(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil || u.Opaque != "" || rawURL == "" {
		return "the first argument"
	}
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	if u.RawQuery != "" {
		return shown.String() + "?…"
	}
	return shown.String()
}

func (d *Declaration) setOption(name string, v any) (err error) {
	if v == nil {
		return nil
	}
	switch name {
	case "interval":
		if d.Interval, err = duration(v); d.Interval > 0 {
			d.Interval = max(d.Interval, minInterval)
		}
	case "timeout":
		timeout, err := duration(v)
		if timeout > 0 {
			d.Timeout = min(timeout, maxTimeout)
		}
		return err
	case "retries":
		d.Retries, err = integer(v, 0, maxRetries)
	case "critical":
		if d.Critical, err = strconv.ParseBool(scalar(v)); err != nil {
			return errors.New("want true or false")
		}
	case "acceptStatus":
		d.AcceptStatus, err = statuses(v)
	default:
		err = errors.New("unknown: want interval, timeout, retries, critical or acceptStatus")
	}
	return err
}

// scalar formats a string, number or bool. Other values can be cyclic, so they are only named.
func scalar(v any) string {
	switch rv := reflect.ValueOf(v); {
	case v == nil:
		return ""
	case rv.Kind() == reflect.String, rv.Kind() == reflect.Bool, rv.CanInt(), rv.CanUint(), rv.CanFloat():
		return fmt.Sprint(v)
	}
	return fmt.Sprintf("(%T)", v)
}

func duration(v any) (time.Duration, error) {
	if v == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(scalar(v))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is no duration such as \"90s\" or \"5m\"", scalar(v))
	}
	return d, nil
}

func integer(v any, least, most int) (int, error) {
	n, err := strconv.Atoi(scalar(v))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is no integer from %d to %d", scalar(v), least, most)
	}
	return n, nil
}

func statuses(v any) ([]int, error) {
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice {
		return nil, errors.New("want a list of status codes")
	}
	var codes []int
	for i := range list.Len() {
		code, err := integer(list.Index(i).Interface(), 100, 599)
		switch {
		case err != nil:
			return nil, err
		case code == 304:
			return nil, errors.New("304 means unchanged, and cannot count as content")
		case code != 200:
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return slices.Compact(codes), nil
}

// credential reads a value that comes, as a rule, from a Secret that was made from a file.
func credential(v any) string { return plaintext.Value(scalar(v)) }

func authHeaders(auth map[string]any) (map[string]string, error) {
	if len(auth) == 0 {
		return nil, nil
	}
	headers := map[string]string{}
	switch kind := scalar(auth["type"]); kind {
	case "bearer":
		headers["Authorization"] = "Bearer " + strings.TrimSpace(credential(auth["token"]))
	case "basic":
		pair := credential(auth["username"]) + ":" + credential(auth["password"])
		headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	case "header":
		given := reflect.ValueOf(auth["headers"])
		if given.Kind() != reflect.Map {
			return nil, errors.New("headers must be a map")
		}
		for name, content := range given.Seq2() {
			headers[textproto.CanonicalMIMEHeaderKey(scalar(name.Interface()))] = strings.TrimSpace(credential(content.Interface()))
		}
	default:
		return nil, fmt.Errorf("unknown type %.40q: want bearer, basic or header", kind)
	}
	return headers, nil
}

// Set holds the declarations of one render, by URL.
type Set map[string]*Declaration

// Add parses a call and records it. It fails if the URL has been declared differently.
func (s Set) Add(rawURL string, options, auth map[string]any) (*Declaration, error) {
	d, err := Parse(rawURL, options, auth)
	if err != nil {
		return nil, err
	}
	if earlier := s[rawURL]; earlier != nil && !earlier.Equal(d) {
		return nil, fmt.Errorf("%w: %s is fetched twice with different options or auth", ErrFatal, Redact(rawURL))
	}
	s[rawURL] = d
	return d, nil
}
