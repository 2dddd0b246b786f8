// Package worker is the process in which a chart is rendered. It is the only
// package that links Helm's SDK, and only the binary imports it.
package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"sigs.k8s.io/yaml"

	"github.com/platen-ingress/platen/internal/operator/helm"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

const (
	maxManifests = 16 << 20
	maxError     = 4 << 10

	// helm3 is the version that a chart is told of when its Template asks for v3.
	helm3 = "v3.22.1"
)

// Work renders the one release that a [helm.Engine] sends, and may end the process.
func Work(ctx context.Context, in io.Reader, out io.Writer) error {
	debug.SetMemoryLimit(helm.MaxMemory / 2) // so that garbage does not count
	debug.SetMaxStack(helm.MaxMemory / 8)
	go watchdog()

	var release plan.Release
	if err := json.NewDecoder(in).Decode(&release); err != nil {
		return fmt.Errorf("read the release: %w", err)
	}
	var r helm.Result
	var err error
	if r.Manifests, err = render(ctx, release); err != nil {
		r.Error = fmt.Sprintf("%.*s", maxError, strings.TrimSpace(err.Error()))
	}
	return json.NewEncoder(out).Encode(r)
}

// watchdog ends the process when it is too large, or when it has outlived a parent that was killed.
func watchdog() {
	start := time.Now()
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		if metrics.Read(memory); memory[0].Value.Uint64()-memory[1].Value.Uint64() > helm.MaxMemory {
			os.Exit(helm.ExitMemory)
		}
		if time.Since(start) > 2*helm.MaxRenderTime {
			os.Exit(1)
		}
	}
}

func render(ctx context.Context, release plan.Release) (string, error) {
	c, err := loader.LoadArchive(bytes.NewReader(release.Archive))
	if err != nil {
		return "", fmt.Errorf("load the chart: %w", err)
	}
	capabilities, err := capabilitiesOf(release)
	if err != nil {
		return "", err
	}
	if err := checkInstallable(c, capabilities); err != nil {
		return "", err
	}
	if release.Values == nil {
		release.Values = map[string]any{}
	}
	if err := chartutil.ProcessDependencies(c, release.Values); err != nil {
		return "", err
	}
	if err := checkSchemas(c); err != nil {
		return "", err
	}
	values, err := commonutil.ToRenderValues(c, release.Values,
		common.ReleaseOptions{Name: release.Name, Namespace: release.Namespace, Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return "", err
	}
	files, err := engine.Engine{}.RenderWithContext(ctx, c, values)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, crd := range c.CRDObjects() {
		if err := appendManifests(&out, crd.Filename, string(crd.File.Data)); err != nil {
			return "", err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		if err := appendManifests(&out, name, files[name]); err != nil {
			return "", err
		}
	}
	return out.String(), nil
}

func capabilitiesOf(release plan.Release) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if release.HelmVersion == "v3" {
		capabilities.HelmVersion.Version = helm3
	}
	if release.Capabilities.KubeVersion != "" {
		version, err := common.ParseKubeVersion(release.Capabilities.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("the cluster's version: %w", err)
		}
		capabilities.KubeVersion, capabilities.APIVersions = *version, release.Capabilities.APIVersions
	}
	return capabilities, nil
}

// checkInstallable refuses what helm install would.
func checkInstallable(c *chart.Chart, capabilities *common.Capabilities) error {
	if c.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which makes no objects", c.Name())
	}
	if want, have := c.Metadata.KubeVersion, capabilities.KubeVersion.String(); want != "" && !chartutil.IsCompatibleRange(want, have) {
		return fmt.Errorf("the chart needs Kubernetes %s, and this is %s", want, have)
	}
	for _, dependency := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name }) {
			return fmt.Errorf("the chart depends on %s, which is not in its archive", dependency.Name)
		}
	}
	return nil
}

// checkSchemas refuses a values schema that refers to a file or a URL, which Helm would read.
func checkSchemas(c *chart.Chart) error {
	if c.Schema != nil {
		const location = "file:///values.schema.json"
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{"urn": anySchema{}})
		schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema))
		if err == nil {
			err = compiler.AddResource(location, schema)
		}
		if err == nil {
			_, err = compiler.Compile(location)
		}
		if err != nil {
			return fmt.Errorf("values.schema.json of %s must be valid, and may refer to nothing outside itself: %w", c.Name(), err)
		}
	}
	for _, sub := range c.Dependencies() {
		if err := checkSchemas(sub); err != nil {
			return err
		}
	}
	return nil
}

// anySchema resolves a URN as Helm does, to the schema that takes everything.
type anySchema struct{}

func (anySchema) Load(string) (any, error) { return true, nil }

// separator is where Helm cuts a file into documents.
var separator = regexp.MustCompile(`(?:^|\s*\n)---\s*`)

// appendManifests writes the documents of one file as JSON, less hooks. They are
// read by the library that Helm uses, which lets a key repeat; many charts rely on that.
func appendManifests(out *strings.Builder, name, text string) error {
	if out.Len()+len(text) > maxManifests {
		return fmt.Errorf("the chart's output is larger than %d MiB", maxManifests>>20)
	}
	for _, document := range separator.Split(strings.TrimSpace(text), -1) {
		object, err := yaml.YAMLToJSON([]byte(document + "\n"))
		var head struct {
			Metadata struct{ Annotations map[string]json.RawMessage }
		}
		if err == nil {
			err = json.Unmarshal(object, &head)
		}
		if err != nil {
			return fmt.Errorf("%s does not print valid manifests: %w", name, err)
		}
		if _, hook := head.Metadata.Annotations["helm.sh/hook"]; !hook && string(object) != "null" {
			out.Write(object)
			out.WriteByte('\n')
		}
	}
	if out.Len() > maxManifests { // aliases have been expanded
		return fmt.Errorf("the chart's output is larger than %d MiB", maxManifests>>20)
	}
	return nil
}
