// Generate makes the archive of embedded schemas from the published modules of
// Kubernetes and the Gateway API.
package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

type resource struct{ apiVersion, plural string }

// builtins lists the resources to take from each of Kubernetes' OpenAPI documents.
var builtins = []struct {
	file, apiVersion string
	plurals          []string
}{
	{"api__v1", "v1", []string{"configmaps", "endpoints", "namespaces", "pods", "secrets", "services"}},
	{"apis__discovery.k8s.io__v1", "discovery.k8s.io/v1", []string{"endpointslices"}},
	{"apis__networking.k8s.io__v1", "networking.k8s.io/v1", []string{"ingressclasses", "ingresses"}},
}

func main() {
	kubernetes := flag.String("kubernetes", "", "`version` of k8s.io/kubernetes")
	gateway := flag.String("gateway-api", "", "`version` of sigs.k8s.io/gateway-api")
	out := flag.String("o", "", "the `file` to write")
	flag.Parse()
	if err := generate(context.Background(), *kubernetes, *gateway, *out); err != nil {
		log.Fatal(err)
	}
}

func generate(ctx context.Context, kubernetes, gateway, out string) error {
	var set schema.Set
	core, err := addBuiltins(ctx, &set, kubernetes)
	if err != nil {
		return err
	}
	custom, err := addGatewayAPI(ctx, &set, gateway)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, wanted := range append(core, custom...) {
		r := set.ByPlural(wanted.apiVersion, wanted.plural)
		if r == nil {
			continue // a version that is not served
		}
		scope := "Namespaced"
		if r.ClusterScoped {
			scope = "Cluster"
		}
		entry, err := w.CreateHeader(&zip.FileHeader{Name: r.APIVersion + "/" + r.Plural, Comment: r.Kind + " " + scope, Method: zip.Deflate})
		if err != nil {
			return err
		}
		if err := json.NewEncoder(entry).Encode(r.Schema()); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(out, archive.Bytes(), 0o644)
}

func addBuiltins(ctx context.Context, set *schema.Set, version string) (added []resource, _ error) {
	dir, err := download(ctx, "k8s.io/kubernetes@"+version)
	if err != nil {
		return nil, err
	}
	for _, b := range builtins {
		data, err := os.ReadFile(filepath.Join(dir, "api/openapi-spec/v3", b.file+"_openapi.json"))
		if err != nil {
			return nil, err
		}
		if err := set.Add(data); err != nil {
			return nil, fmt.Errorf("%s: %w", b.file, err)
		}
		for _, plural := range b.plurals {
			added = append(added, resource{b.apiVersion, plural})
		}
	}
	return added, nil
}

func addGatewayAPI(ctx context.Context, set *schema.Set, version string) (added []resource, _ error) {
	dir, err := download(ctx, "sigs.k8s.io/gateway-api@"+version)
	if err != nil {
		return nil, err
	}
	files, err := filepath.Glob(filepath.Join(dir, "config/crd/experimental/gateway.networking.k8s.io_*.yaml"))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for doc, err := range document.Parse(file, data) {
			if err != nil {
				return nil, err
			}
			if doc.Get("kind").Text != "CustomResourceDefinition" {
				continue
			}
			if err := set.Add(doc.AppendJSON(nil)); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			spec := doc.Get("spec")
			for _, v := range spec.Get("versions").Items {
				added = append(added, resource{spec.Get("group").Text + "/" + v.Get("name").Text, spec.Get("names").Get("plural").Text})
			}
		}
	}
	return added, nil
}

// download returns the folder that holds a module's files.
func download(ctx context.Context, module string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	cmd.Dir, cmd.Stderr = os.TempDir(), os.Stderr // outside this module, whose go.sum must not change
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w: %s", module, err, out)
	}
	var info struct{ Dir string }
	err = json.Unmarshal(out, &info)
	return info.Dir, err
}
