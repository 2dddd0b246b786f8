// Package shown presents a render's output to people: as named texts that hold no
// secret, and as the difference between two renders.
package shown

import (
	"strings"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/templating/render"
)

// A File is one text of an output.
type File struct {
	// Name is haproxy.cfg, the path of a file, or k8s/NAME for an entry of k8sResources.
	Name string
	// TraceKey is its key in a [render.Trace].
	TraceKey string
	// Secret says that none of it may be shown.
	Secret bool

	content string
	secrets *Secrets
}

// Text returns the content with every line in its place and every credential
// masked. It is empty for a secret file.
func (f File) Text() string {
	if f.Secret || f.content == "" {
		return ""
	}
	return f.secrets.Mask(f.content)
}

// Files lists out's texts, haproxy.cfg first. secrets has observed its render.
func Files(out *render.Output, secrets *Secrets) []File {
	files := []File{{render.ConfigName, render.ConfigName, false, out.Config.String(), secrets}}
	for _, f := range out.Files {
		files = append(files, File{f.Path, f.Path, f.Kind.Sensitive(), f.Content.String(), secrets})
	}
	for _, r := range out.Resources {
		if strings.TrimSpace(r.YAML) != "" {
			files = append(files, File{"k8s/" + r.Name, r.Name, mayHoldSecret(r.YAML), r.YAML, secrets})
		}
	}
	return files
}

func mayHoldSecret(yaml string) bool {
	for n, err := range document.Parse("", []byte(yaml)) {
		if kind := n.Get("kind").Text; err != nil || kind == "Secret" || strings.HasSuffix(kind, "List") {
			return true
		}
	}
	return false
}
