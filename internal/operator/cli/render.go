package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/platen-ingress/platen/internal/operator/api"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f PATH",
		Short: "Print the manifests of each TemplateInstance, with no cluster",
		Long: `Print the manifests of each TemplateInstance among the inputs. The other objects
among them serve valueFrom. If an instance fails, nothing is printed.

Parameters follow the operator's rules. An object that the operator would not
write, because it lies outside the instance's namespace, is printed with a warning.`,
		Example: `  platen-templates render -f template.yaml -f instances/`,
		Args:    cobra.NoArgs,
	}
	paths, trusted, newCharts := addFileFlag(cmd), addTrustFlag(cmd), addChartFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := readInputs(cmd.Context(), *paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		charts, err := newCharts()
		if err != nil {
			return err
		}
		if len(in.instances) == 0 {
			cmd.PrintErrln("warning: there is no TemplateInstance among the inputs")
		}
		var out bytes.Buffer
		var errs []error
		for _, instance := range in.instances {
			id := instance.Namespace + "/" + instance.Name
			job := plan.Job{Instance: instance, Source: in, Offline: true, Trusted: *trusted}
			objects, fault := in.render(cmd.Context(), plan.Renderer{Charts: charts, Own: in}, job, func(refusal *plan.Fault) {
				cmd.PrintErrf("warning: TemplateInstance %s: %s\n", id, refusal.Message)
			})
			if fault != nil {
				errs = append(errs, fmt.Errorf("TemplateInstance %s: %w", id, fault))
			}
			for _, o := range objects {
				text, err := yaml.Marshal(o.Manifest)
				errs = append(errs, err)
				fmt.Fprintf(&out, "---\n# TemplateInstance %s\n%s", id, text)
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		_, err = out.WriteTo(cmd.OutOrStdout())
		return err
	}
	return cmd
}

func (in *inputs) render(ctx context.Context, renderer plan.Renderer, job plan.Job, warn func(*plan.Fault)) ([]plan.Object, *plan.Fault) {
	wanted := job.Instance.Template()
	i := slices.IndexFunc(in.templates, func(t *api.Template) bool { return t.Namespace == wanted.Namespace && t.Name == wanted.Name })
	if i < 0 {
		return nil, plan.Faultf(api.TemplateResolved, api.TemplateNotFound, "Template %s is not among the inputs", wanted)
	}
	job.Template = in.templates[i]
	if fault := plan.Admit(ctx, job.Template, job.Instance.Namespace, in); fault != nil {
		return nil, fault
	}
	parameters, fault := job.Resolve(ctx)
	if fault != nil {
		return nil, fault
	}
	manifests, fault := renderer.Render(ctx, job, parameters)
	if fault != nil {
		return nil, fault
	}
	objects, fault := job.Place(ctx, manifests, &parameters.Secrets)
	if refusal := job.Permit(objects, &parameters.Secrets); refusal != nil {
		warn(refusal)
	}
	return objects, fault
}
