package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/input"
	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/render"
)

// rendered is the output of `platen render -o json`. No member is ever null.
type rendered struct {
	Config        string              `json:"config"`
	Maps          map[string]string   `json:"maps"`
	Files         map[string]string   `json:"files"`
	Certificates  []string            `json:"certificates"`
	SecretFiles   []string            `json:"secretFiles"`
	Objects       []any               `json:"objects"`
	StatusPatches []statuspatch.Patch `json:"statusPatches"`
	Events        []statuspatch.Event `json:"events"`
	Warnings      []string            `json:"warnings"`
}

func printRendered(w io.Writer, config string, in *input.Inputs, out *render.Output) error {
	r := rendered{
		Config: config, Maps: map[string]string{}, Files: map[string]string{},
		Certificates: []string{}, SecretFiles: []string{}, Objects: []any{}, Warnings: []string{},
		StatusPatches: append([]statuspatch.Patch{}, out.StatusPatches...),
		Events:        append([]statuspatch.Event{}, out.Events...),
	}
	for _, f := range out.Files {
		// The base name, unless the template put the file in a subfolder.
		_, name, _ := strings.Cut(f.Path, "/")
		switch {
		case f.Kind == bundle.Cert:
			r.Certificates = append(r.Certificates, f.Path)
		case f.Kind.Sensitive():
			r.SecretFiles = append(r.SecretFiles, f.Path)
		case f.Kind == bundle.Map:
			r.Maps[name] = f.Content.String()
		default:
			r.Files[name] = f.Content.String()
		}
	}
	for _, resource := range out.Resources {
		for n, err := range document.Parse("k8sResources."+resource.Name, []byte(resource.YAML)) {
			if err != nil {
				return err
			}
			r.Objects = append(r.Objects, maskSecret(n).Value())
		}
	}
	for _, warning := range in.Warnings {
		r.Warnings = append(r.Warnings, warning.Error())
	}
	for _, warning := range out.Warnings {
		r.Warnings = append(r.Warnings, warning.String())
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// maskSecret hides the values of n, if it is a Secret.
func maskSecret(n document.Node) document.Node {
	if n.Get("kind").Text == "Secret" {
		for _, values := range [][]document.Node{n.Get("data").Items, n.Get("stringData").Items} {
			for i := range values {
				values[i] = document.Node{Kind: document.String, Key: values[i].Key, Text: redact.Mask}
			}
		}
	}
	return n
}

// maskPasswords hides the passwords in config that did not come from spec, and so
// may have come from a Secret. Those that a template spells out are no secret,
// and masking them would only spoil a configuration that is piped to a file.
func maskPasswords(config string, spec *merge.Spec) (_ string, masked bool) {
	hidden := redact.Config(config)
	if hidden == config {
		return config, false
	}
	source, _ := json.Marshal(spec) // it was decoded from YAML or JSON
	lines, hiddenLines := strings.Split(config, "\n"), strings.Split(hidden, "\n")
	for i, line := range lines {
		if line == hiddenLines[i] {
			continue
		}
		quoted, _ := json.Marshal(strings.TrimSpace(line))
		if !bytes.Contains(source, quoted[1:len(quoted)-1]) {
			lines[i], masked = hiddenLines[i], true
		}
	}
	return strings.Join(lines, "\n"), masked
}

// treeIndex lists the files that the last render wrote, so that the next can
// remove those that it no longer has, and never touch any other.
const treeIndex = ".platen-files"

func writeTree(dir string, settings merge.Dataplane, b bundle.Bundle) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	previous, err := root.ReadFile(treeIndex)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files := append(slices.Clip(b.Files), bundle.File{Path: path.Base(settings.ConfigFile), Content: b.Config})
	var index []string
	for _, f := range files {
		index = append(index, f.Path)
	}
	// Files are removed before they are written too, so that none keeps a laxer mode.
	for _, name := range slices.Concat(strings.Split(string(previous), "\n"), index) {
		if err := root.Remove(name); err != nil && name != "" && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := root.WriteFile(treeIndex, []byte(strings.Join(index, "\n")), 0o644); err != nil {
		return err
	}
	// A template may name a folder that has no file yet, as in "crt ssl/".
	for _, folder := range []string{settings.MapsDir, settings.SSLCertsDir, settings.GeneralStorageDir} {
		if err := root.MkdirAll(path.Base(folder), 0o755); err != nil {
			return err
		}
	}
	for i, f := range files {
		content, mode := f.Content.String(), fs.FileMode(0o644)
		if f.Kind.Sensitive() || i == len(b.Files) && redact.Config(content) != content {
			mode = 0o600
		}
		if err := errors.Join(root.MkdirAll(path.Dir(f.Path), 0o755), root.WriteFile(f.Path, []byte(content), mode)); err != nil {
			return err
		}
	}
	return nil
}
