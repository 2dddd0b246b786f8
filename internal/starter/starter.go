// Package starter holds the configuration that a new user starts from.
package starter

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/platen-ingress/platen/libraries"
)

// FileName is the name to give the file.
const FileName = "config.yaml"

//go:embed config.yaml.tmpl
var source string

// Config returns the default configuration as YAML, with a sample snippet and its test.
func Config() (string, error) {
	config, err := libraries.Default(libraries.Options{})
	if err != nil {
		return "", err
	}
	// The sample's own tags take the usual delimiters.
	t, err := template.New(FileName).Delims("[[", "]]").Parse(source)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, config.Spec)
	return text.String(), err
}
