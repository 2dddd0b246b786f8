package shown

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/merge"
)

// minSecret is the length from which a value is masked. A shorter one, such as
// a user's name or a port, stands in many lines that it has nothing to do with.
const minSecret = 8

// Secrets learns the values of the Secrets that renders read, in order to mask them
// wherever a template prints them. The zero value is ready, and safe for concurrent use.
type Secrets struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer // nil if values has grown since it was made
}

// Observe returns stores for a render, through which s learns what it reads.
func (s *Secrets) Observe(spec *merge.Spec, stores map[string]k8sstore.Reader) map[string]k8sstore.Reader {
	observed := maps.Clone(stores)
	for alias, store := range stores {
		if spec.WatchedResources[alias].Resources == "secrets" {
			observed[alias] = observer{store, s}
		}
	}
	return observed
}

// Mask hides the values learnt so far, and all that [redact.Config] does. It keeps every line in its place.
func (s *Secrets) Mask(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		var pairs []string
		// The longest first, since one value may start with another.
		for _, value := range slices.SortedFunc(maps.Keys(s.values), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
			pairs = append(pairs, value, redact.Mask)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	return replacer.Replace(redact.Config(text))
}

func (s *Secrets) learn(secrets []*k8sstore.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, secret := range secrets {
		for _, encoded := range gjson.Get(secret.JSON(), "data").Map() {
			decoded, _ := base64.StdEncoding.DecodeString(encoded.Str) // or else the encoded form is all that there is
			forms := []string{encoded.Str}
			// Certificates are public, and redact knows a private key when it sees one.
			if text := string(decoded); !strings.Contains(text, "-----BEGIN ") {
				forms = append(forms, strings.Split(text, "\n")...)
			}
			for _, form := range forms {
				if form = strings.TrimSpace(form); len(form) >= minSecret && !s.values[form] {
					s.values[form], s.replacer = true, nil
				}
			}
		}
	}
}

type observer struct {
	store   k8sstore.Reader
	secrets *Secrets
}

func (o observer) List(ctx context.Context) ([]*k8sstore.Object, error) {
	objects, err := o.store.List(ctx)
	o.secrets.learn(objects)
	return objects, err
}

func (o observer) Fetch(ctx context.Context, keys ...string) ([]*k8sstore.Object, error) {
	objects, err := o.store.Fetch(ctx, keys...)
	o.secrets.learn(objects)
	return objects, err
}
