package plan

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/templating/gotemplate"
)

const (
	redacted = "[redacted]"
	withheld = "details withheld: they may hold a secret"
	// A shorter value turns up in other text by chance, so it is only hidden where it stands alone.
	minSubstring = 4
)

// Secrets remembers what an instance has read from Secrets.
//
// A template can reshape a value in any way, so looking for it is not enough.
// Once a Secret has been read, messages that could quote data are withheld
// whole, and Redact is for the names and values that must be shown.
type Secrets struct {
	used    bool
	unknown bool     // values were read in the past, and are not at hand
	values  []string // longest first
}

// Used reports whether any Secret was read.
func (s *Secrets) Used() bool { return s.used }

// add notes a value of a Secret's data, as it is stored.
func (s *Secrets) add(encoded string) {
	s.used = true
	plain, _ := base64.StdEncoding.DecodeString(encoded) // the API server has checked it
	for _, value := range []string{encoded, strings.TrimSpace(string(plain))} {
		if value != "" {
			at, _ := slices.BinarySearchFunc(s.values, len(value), func(v string, n int) int { return n - len(v) })
			s.values = slices.Insert(s.values, at, value)
		}
	}
}

func (s *Secrets) addAll(secret []byte) {
	s.used = true
	for _, value := range gjson.GetBytes(secret, "data").Map() {
		s.add(value.Str)
	}
}

// Redact replaces the secret values in text, plain or in base64.
func (s *Secrets) Redact(text string) string {
	for _, value := range s.values {
		if len(value) >= minSubstring || text == value {
			text = strings.ReplaceAll(text, value, redacted)
		}
	}
	return text
}

// Explain returns as much of err's message as is safe to show.
func (s *Secrets) Explain(err error) string {
	if !s.used {
		return err.Error()
	}
	if fault, ok := errors.AsType[*gotemplate.Error](err); ok {
		return fault.Discreet()
	}
	return s.Redact(Discreet(err))
}

// Discreet returns what an error says about where and what kind of fault it
// is, without the values that it may quote.
func Discreet(err error) string {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "it failed (" + withheld + ")"
	}
	status := refusal.Status()
	if status.Details != nil && apierrors.IsForbidden(err) {
		// This is how RBAC ends its message; it names only the account and the verb.
		if _, denial, ok := strings.Cut(status.Message, "is forbidden: User "); ok && strings.Contains(denial, " cannot ") {
			return "User " + denial
		}
	}
	var causes []string
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			field, _, _ := strings.Cut(cause.Field, "[") // a map's key may be data
			causes = append(causes, fmt.Sprintf(", %s at %s", cause.Type, field))
		}
	}
	return fmt.Sprintf("the API server answered %d %s%s (%s)", status.Code, status.Reason, strings.Join(causes, ""), withheld)
}
