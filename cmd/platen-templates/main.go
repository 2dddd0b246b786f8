// Platen-templates makes Kubernetes objects from Templates and TemplateInstances.
package main

import (
	"fmt"
	"os"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/operator/cli"
	"github.com/platen-ingress/platen/internal/operator/helm"
	"github.com/platen-ingress/platen/internal/operator/plan"
)

func main() { os.Exit(command.Main(cli.New(cli.Helm{New: newEngine, Work: helm.Work}))) }

func newEngine(repositories []string, plainHTTP bool) (plan.Charts, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, which renders charts in a process of their own: %w", err)
	}
	return helm.New(helm.Options{Command: []string{self, cli.WorkerCommand}, Repositories: repositories, PlainHTTP: plainHTTP}), nil
}
