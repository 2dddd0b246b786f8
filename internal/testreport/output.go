package testreport

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/platen-ingress/platen/internal/redact"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/suite"
)

type artefact struct {
	path, content string
	secret        bool
}

// artefactsOf lists all that a test rendered, or else why it rendered nothing.
func artefactsOf(result *suite.Result) ([]artefact, error) {
	out := result.Output
	if result.RenderErr != nil {
		return []artefact{{path: "error.txt", content: templating.Describe(result.RenderErr) + "\n"}}, nil
	}
	if out == nil {
		return nil, nil
	}
	all := []artefact{{path: "haproxy.cfg", content: out.Config.String()}}
	for _, f := range out.Files {
		all = append(all, artefact{f.Path, f.Content.String(), f.Kind.Sensitive()})
	}
	for _, r := range out.Resources {
		all = append(all, artefact{path: "k8s/" + fileName(r.Name) + ".yaml", content: r.YAML})
	}
	if len(out.StatusPatches) > 0 {
		patches, err := json.MarshalIndent(out.StatusPatches, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("test %s: status patches: %w", result.Name, err)
		}
		all = append(all, artefact{path: "status-patches.json", content: string(patches) + "\n"})
	}
	if len(out.Events) > 0 {
		var lines strings.Builder
		for _, event := range out.Events {
			fmt.Fprintln(&lines, event)
		}
		all = append(all, artefact{path: "events.txt", content: lines.String()})
	}
	return all, nil
}

// fileName makes one path element of any name; different names stay different.
func fileName(name string) string {
	escaped := strings.ReplaceAll(url.PathEscape(name), "%20", " ")
	if strings.Trim(escaped, ".") == "" {
		return "%" + escaped
	}
	return escaped
}

// Dump prints the output of every test. Secret files are named but not shown.
func Dump(w io.Writer, run *suite.Report) error {
	out := bufio.NewWriter(w)
	for _, result := range run.Results {
		artefacts, err := artefactsOf(result)
		if err != nil {
			return err
		}
		for _, a := range artefacts {
			content := redact.Config(a.content)
			if a.secret {
				content = redact.Mask
			}
			fmt.Fprintf(out, "==> %s: %s <==\n%s\n\n", result.Name, a.path, strings.TrimSuffix(content, "\n"))
		}
	}
	return out.Flush()
}

// Snapshot writes the output of every test to dir/TEST. It deletes nothing.
func Snapshot(dir string, run *suite.Report) error {
	for _, result := range run.Results {
		artefacts, err := artefactsOf(result)
		if err != nil {
			return err
		}
		for _, a := range artefacts {
			path, mode := filepath.Join(dir, fileName(result.Name), filepath.FromSlash(a.path)), os.FileMode(0o644)
			if a.secret {
				mode = 0o600
			}
			err := os.MkdirAll(filepath.Dir(path), 0o755)
			if err == nil {
				err = os.WriteFile(path, []byte(a.content), mode)
			}
			if err != nil {
				return fmt.Errorf("writing a snapshot: %w", err)
			}
		}
	}
	return nil
}
