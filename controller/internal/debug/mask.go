package debug

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

// credentialKey matches the names under which users put credentials in free-form
// settings such as extraContext.
var credentialKey = regexp.MustCompile(`(?i)(passw(or)?d|secret|seed|token|credential|api_?key|private_?key|authorization)s?$`)

// masked returns v as plain JSON values, without anything that looks secret.
func (p pages) masked(v any) (any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	var plain any
	if err := json.Unmarshal(data, &plain); err != nil {
		return nil, err
	}
	return p.mask(plain, false, false), nil
}

// mask hides all of v if it is secret. Among free-form settings that holds for
// nested maps too; elsewhere a map named "secrets" is a watch or a snippet.
func (p pages) mask(v any, secret, freeForm bool) any {
	switch v := v.(type) {
	case string:
		if secret {
			return redact.Mask
		}
		return p.Secrets.Mask(v)
	case []any:
		for i := range v {
			v[i] = p.mask(v[i], secret, freeForm)
		}
	case map[string]any:
		for key := range v {
			v[key] = p.mask(v[key], secret && freeForm || credentialKey.MatchString(key), freeForm || key == "extraContext" || key == "testExtraContext")
		}
	}
	return v
}

// pick selects part of a value by a JSONPath, with or without kubectl's braces.
// Where there is nothing it gives nil.
func pick(v any, field string) (any, error) {
	path, err := jsonpath.Parse(strings.TrimSuffix(strings.TrimPrefix(field, "{"), "}"))
	if err != nil {
		return nil, fmt.Errorf("field: %w", err)
	}
	return path.Get(v), nil
}
