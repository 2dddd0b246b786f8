package k8sstore

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/platen-ingress/platen/internal/fieldpath"
)

// A labelSelector matches an object that meets every requirement.
type labelSelector []requirement

type requirement struct {
	key    string
	op     string // in, notin, <, >, "" (present) or ! (absent)
	values []string
}

var (
	requirementSyntax = regexp.MustCompile(`^\s*(!?)\s*([^\s!=<>(),]+)` +
		`(?:\s*(==|=|!=|<|>)\s*([^\s!=<>(),]*)|\s+(in|notin)\s*\(([^()]*)\))?\s*(,|$)`)
	labelName   = regexp.MustCompile(`^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$`)
	labelPrefix = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
)

func parseLabelSelector(text string) (labelSelector, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) && !strings.ContainsRune(" \t\r\n", r) }) {
		return nil, fmt.Errorf("%+q holds a kind of space that the API server refuses", text)
	}
	var selector labelSelector
	for more := strings.TrimSpace(text) != ""; more; {
		m := requirementSyntax.FindStringSubmatch(text)
		if m == nil || m[1] != "" && m[3]+m[5] != "" {
			return nil, fmt.Errorf("cannot read %q; a requirement is key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)", text)
		}
		r := requirement{key: m[2], op: m[1] + m[3] + m[5]}
		switch r.op {
		case "=", "==":
			r.op = "in"
		case "!=":
			r.op = "notin"
		}
		for value := range strings.SplitSeq(m[4]+m[6], ",") {
			r.values = append(r.values, strings.TrimSpace(value))
		}
		if err := r.check(); err != nil {
			return nil, err
		}
		selector = append(selector, r)
		text, more = text[len(m[0]):], m[7] == ","
	}
	return selector, nil
}

func (r requirement) check() error {
	prefix, name, prefixed := strings.Cut(r.key, "/")
	if !prefixed {
		name = r.key
	}
	if !labelName.MatchString(name) || prefixed && (len(prefix) > 253 || !labelPrefix.MatchString(prefix)) {
		return fmt.Errorf("%q is not a valid label key", r.key)
	}
	for _, value := range r.values {
		if value != "" && !labelName.MatchString(value) {
			return fmt.Errorf("%q is not a valid label value", value)
		}
	}
	if r.op == "<" || r.op == ">" {
		if _, err := strconv.ParseInt(r.values[0], 10, 64); err != nil {
			return fmt.Errorf("%s needs an integer, not %q", r.op, r.values[0])
		}
	}
	return nil
}

func (s labelSelector) matches(o *Object) bool {
	if len(s) == 0 {
		return true
	}
	labels := gjson.Get(o.json, "metadata.labels")
	for _, r := range s {
		if label := labels.Get(gjson.Escape(r.key)); !r.matches(label.String(), label.Exists()) {
			return false
		}
	}
	return true
}

func (r requirement) matches(value string, present bool) bool {
	switch r.op {
	case "":
		return present
	case "!":
		return !present
	case "in":
		return present && slices.Contains(r.values, value)
	case "notin":
		return !present || !slices.Contains(r.values, value)
	}
	have, err := strconv.ParseInt(value, 10, 64)
	bound, _ := strconv.ParseInt(r.values[0], 10, 64)
	return err == nil && (r.op == "<" && have < bound || r.op == ">" && have > bound)
}

// A fieldSelector compares one field with a text. A missing field never matches,
// and a nil selector always does.
type fieldSelector struct {
	path    fieldpath.Path
	value   string
	negated bool
}

func parseFieldSelector(text string) (*fieldSelector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	i := fieldpath.IndexOutside(text, "=")
	if i < 0 {
		return nil, errors.New("must be path=value or path!=value")
	}
	field, negated := strings.CutSuffix(text[:i], "!")
	path, err := fieldpath.Parse(field)
	return &fieldSelector{path, strings.TrimSpace(strings.TrimPrefix(text[i+1:], "=")), negated}, err
}

func (s *fieldSelector) matches(o *Object) bool {
	if s == nil {
		return true
	}
	value, found := s.path.First(o.json)
	return found && (value == s.value) != s.negated
}
