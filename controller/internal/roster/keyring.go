package roster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/internal/plaintext"
)

// The keys of the credentials Secret.
const (
	usernameKey = "dataplane_username"
	passwordKey = "dataplane_password"
)

// keyringSize is how many generations of credentials are remembered.
const keyringSize = 3

type credentials struct{ user, password string }

// A Keyring holds the agents' credentials, and the ones before them. An agent
// reads its credentials when it starts, so after a rotation the pods that are
// still running know only the old ones. The zero value is empty.
type Keyring struct {
	mu     sync.Mutex
	recent []credentials // newest first
}

func (k *Keyring) add(c credentials) {
	k.mu.Lock()
	defer k.mu.Unlock()
	older := slices.DeleteFunc(slices.Clone(k.recent), func(old credentials) bool { return old == c })
	k.recent = append([]credentials{c}, older[:min(len(older), keyringSize-1)]...)
}

func (k *Keyring) all() []credentials {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.recent
}

// A Secret feeds a keyring from the credentials Secret.
type Secret struct {
	Ref    kube.Ref
	mirror *kube.Mirror[credentials]
	listed chan struct{}
}

// Follow returns the follower of a Secret, which starts with [Secret.Run].
func (k *Keyring) Follow(namespace, name string) *Secret {
	s := &Secret{Ref: kube.Secrets.Ref(namespace, name), listed: make(chan struct{})}
	var once sync.Once
	s.mirror = kube.NewMirror(decodeCredentials, func(_, _ string) {
		if s.Err() == nil {
			c, _ := s.mirror.Get(namespace, name)
			k.add(c)
		}
		once.Do(func() { close(s.listed) })
	})
	return s
}

func decodeCredentials(object []byte) (credentials, error) {
	var secret struct{ Data map[string][]byte }
	err := json.Unmarshal(object, &secret)
	value := func(key string) string { return plaintext.Value(string(secret.Data[key])) }
	return credentials{value(usernameKey), value(passwordKey)}, err
}

// Run follows the Secret until ctx ends.
func (s *Secret) Run(ctx context.Context, client *kube.Client) {
	s.mirror.Run(ctx, client, kube.Named(s.Ref))
}

// Listed is closed once it is known whether the Secret exists.
func (s *Secret) Listed() <-chan struct{} { return s.listed }

// Err says why the Secret gives no credentials, if it does not.
func (s *Secret) Err() error {
	if err := s.mirror.Err(); err != nil {
		return fmt.Errorf("read %s: %w", s.Ref, err)
	}
	switch c, ok := s.mirror.Get(s.Ref.Namespace, s.Ref.Name); {
	case !ok:
		return fmt.Errorf("%s does not exist", s.Ref)
	case c.user == "" || c.password == "":
		return fmt.Errorf("%s needs the keys %s and %s", s.Ref, usernameKey, passwordKey)
	}
	return nil
}

// A keyed transport stays with the credentials that its pod accepts.
type keyed struct {
	dataplane.Transport
	keyring *Keyring
	using   atomic.Pointer[credentials]
}

func (k *Keyring) connect(connect Connect, address string) (dataplane.Transport, error) {
	t := &keyed{keyring: k}
	t.using.Store(new(credentials))
	if recent := k.all(); len(recent) > 0 {
		t.using.Store(&recent[0])
	}
	var err error
	t.Transport, err = connect(address, func() (user, password string) {
		c := t.using.Load()
		return c.user, c.password
	})
	return t, err
}

// try repeats a refused request with the keyring's other credentials.
func (t *keyed) try(request func() error) error {
	first := t.using.Load()
	err := request()
	for _, c := range t.keyring.all() {
		if errors.Is(err, dataplane.ErrUnauthorized) && c != *first {
			t.using.Store(&c)
			err = request()
		}
	}
	return err
}

func (t *keyed) Version(ctx context.Context) (version capabilities.Version, err error) {
	err = t.try(func() error {
		version, err = t.Transport.Version(ctx)
		return err
	})
	return version, err
}

func (t *keyed) Apply(ctx context.Context, request dataplane.Request) (result dataplane.Result, err error) {
	err = t.try(func() error {
		result, err = t.Transport.Apply(ctx, request)
		return err
	})
	return result, err
}
