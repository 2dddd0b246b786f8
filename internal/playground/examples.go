package playground

import (
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/examples"
	"github.com/platen-ingress/platen/internal/starter"
	"github.com/platen-ingress/platen/k8sstore/files"
)

// firstExample is the one whose whole output fits on a screen.
const firstExample = "from-scratch"

// An example is a set of files that the page can open.
type example struct {
	Title string `json:"title"`
	// URL is a request worth trying.
	URL       string `json:"url"`
	Templates []File `json:"templates"`
	Manifests []File `json:"manifests"`
}

var sampleRequest = regexp.MustCompile(`--request (https?://\S+)`)

func (s *server) examples(context.Context, call) (any, error) {
	config, err := starter.Config()
	if err != nil {
		return nil, err
	}
	readmes, err := fs.Glob(examples.Files, "*/README.md")
	if err != nil {
		return nil, err
	}
	var all []example
	for _, name := range readmes {
		readme, inputs, err := readExample(path.Dir(name))
		if err != nil {
			return nil, err
		}
		heading, _, _ := strings.Cut(readme, "\n")
		e := newExample(strings.TrimLeft(heading, "# "), inputs, config)
		if match := sampleRequest.FindStringSubmatch(readme); match != nil {
			e.URL = match[1]
		}
		if path.Dir(name) == firstExample {
			all = slices.Insert(all, 0, e)
		} else {
			all = append(all, e)
		}
	}
	if len(s.Files) > 0 {
		all = slices.Insert(all, 0, newExample("Your files", s.Files, config))
	}
	return all, nil
}

func readExample(folder string) (readme string, inputs []File, _ error) {
	entries, err := examples.Files.ReadDir(folder)
	for _, entry := range entries {
		data, err := examples.Files.ReadFile(path.Join(folder, entry.Name()))
		if err != nil {
			return "", nil, err
		}
		if entry.Name() == "README.md" {
			readme = string(data)
		} else {
			inputs = append(inputs, File{entry.Name(), string(data)})
		}
	}
	return readme, inputs, err
}

// newExample sorts inputs into the page's two editors, and leaves neither empty.
func newExample(title string, inputs []File, defaultConfig string) example {
	e := example{Title: title, URL: "http://shop.test/"}
	for _, f := range inputs {
		// A broken file may be the config, and the default must not stand beside it.
		if parsed, err := files.Parse(f.Name, []byte(f.Text)); err != nil || len(parsed.Configs)+len(parsed.Libraries) > 0 {
			e.Templates = append(e.Templates, f)
		} else {
			e.Manifests = append(e.Manifests, f)
		}
	}
	if e.Templates == nil {
		e.Templates = []File{{"platen-" + starter.FileName, defaultConfig}}
	}
	if e.Manifests == nil {
		e.Manifests = []File{{"platen-manifests.yaml", "# Paste Ingresses, Services and EndpointSlices here.\n"}}
	}
	return e
}
