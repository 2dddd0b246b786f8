package plan

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/templating/gotemplate"
)

const (
	maxOutputs     = 50
	maxReleaseName = 53
)

// checkSpec finds the first fault in a Template, its parameters and its
// gotemplate aside. It repeats the CRD's rules, which files have not been through.
func checkSpec(spec *api.TemplateSpec) error {
	if (spec.GoTemplate == "") == (spec.Helm == nil) {
		return errors.New("give exactly one of gotemplate and helm")
	}
	if !slices.Contains([]api.SyncMode{"", api.SyncOff, api.SyncRevert, api.SyncStrict}, spec.Sync.Mode) {
		return fmt.Errorf("sync.mode %q is not off, revert or strict", spec.Sync.Mode)
	}
	_, err := IgnoredFields(spec.Sync)
	return cmp.Or(err, checkTargets(spec.TargetNamespaces), checkOutputs(spec.Outputs), checkHelm(spec.Helm))
}

// IgnoredFields compiles sync.ignoreFields.
func IgnoredFields(sync api.Sync) (paths []fieldpath.Path, _ error) {
	for _, text := range sync.IgnoreFields {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("sync.ignoreFields: %w", err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func checkTargets(target *api.TargetNamespaces) error {
	if target == nil {
		return nil
	}
	if target.Explicit != nil && target.Selector != nil {
		return errors.New("targetNamespaces: give explicit or selector, not both")
	}
	if _, err := metav1.LabelSelectorAsSelector(target.Selector); err != nil {
		return fmt.Errorf("targetNamespaces.selector: %w", err)
	}
	return nil
}

func checkParameters(parameters []api.Parameter) error {
	seen := map[string]bool{}
	for _, d := range parameters {
		var err error
		switch value := defaultOf(d); {
		case d.Name == "":
			err = errors.New("it has no name")
		case seen[d.Name]:
			err = errors.New("it is declared twice")
		case d.Required && d.DisableOverride:
			err = errors.New("it cannot be both required and disableOverride")
		case !slices.Contains([]string{"", "string", "number", "bool", "array", "object"}, d.Type):
			err = fmt.Errorf("type %q is not string, number, bool, array or object", d.Type)
		case value != nil:
			_, err = convert(value, d.Type)
		}
		if err != nil {
			return fmt.Errorf("parameter %q: %w", d.Name, err)
		}
		seen[d.Name] = true
	}
	return nil
}

func checkOutputs(outputs []api.Output) error {
	if len(outputs) > maxOutputs {
		return fmt.Errorf("there are more than %d outputs", maxOutputs)
	}
	fields := map[string]bool{}
	for _, o := range outputs {
		if err := checkOutput(o, fields); err != nil {
			return fmt.Errorf("output %q: %w", o.Name, err)
		}
	}
	return nil
}

func checkOutput(o api.Output, fields map[string]bool) error {
	if (o.From == nil) == (o.FromAll == nil) {
		return errors.New("give exactly one of from and fromAll")
	}
	kind, name := sourceOf(o)
	switch {
	case o.Name == "" || len(o.Fields) == 0:
		return errors.New("it needs a name and fields")
	case kind.APIVersion == "" || kind.Kind == "" || o.From != nil && name == "":
		return errors.New("its source needs an apiVersion, a kind and, for from, a name")
	case kind.Kind == "Secret":
		return errors.New("a Secret cannot be the source of an output")
	case o.ForEach != nil && (o.From == nil || o.KeyTemplate == ""):
		return errors.New("forEach needs from and keyTemplate")
	}
	for _, source := range []string{name, kind.Namespace, o.KeyTemplate} {
		if _, err := gotemplate.Parse("template", source); err != nil {
			return err
		}
	}
	for _, f := range o.Fields {
		if f.Name == "" || fields[f.Name] {
			return fmt.Errorf("field name %q is empty, or is used twice in the Template", f.Name)
		}
		fields[f.Name] = true
		if _, err := parseBraced(f.JSONPath); err != nil {
			return fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	return nil
}

var chartName = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)

func checkHelm(helm *api.Helm) error {
	if helm == nil {
		return nil
	}
	repository := helm.Chart.Repository
	address, err := url.Parse(repository.URL)
	_, versionErr := semver.StrictNewVersion(strings.TrimPrefix(repository.Version, "v"))
	switch {
	case err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "oci"}, address.Scheme):
		return errors.New("helm.chart.repository.url must start with http://, https:// or oci://")
	case address.User != nil:
		return errors.New("helm.chart.repository.url holds credentials; put them in the Secret that auth.secretRef names")
	case !chartName.MatchString(repository.Name):
		return fmt.Errorf("helm.chart.repository.name %q is not a chart's name", repository.Name)
	case versionErr != nil:
		return fmt.Errorf("helm.chart.repository.version %q is not an exact version, such as 1.2.3", repository.Version)
	case !slices.Contains([]string{"", "v3", "v4"}, helm.Version):
		return fmt.Errorf("helm.version %q is not v3 or v4", helm.Version)
	case helm.ReleaseName != "" && (len(helm.ReleaseName) > maxReleaseName || len(validation.IsDNS1123Subdomain(helm.ReleaseName)) > 0):
		return fmt.Errorf("helm.releaseName must be a DNS name of at most %d characters", maxReleaseName)
	}
	_, err = gotemplate.Parse(valuesName, helm.ValuesTemplate)
	return err
}
