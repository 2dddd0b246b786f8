// Platen-templates makes Kubernetes objects from Templates and TemplateInstances.
package main

import (
	"os"

	"github.com/platen-ingress/platen/internal/command"
	"github.com/platen-ingress/platen/internal/operator/cli"
	"github.com/platen-ingress/platen/internal/operator/helm/worker"
)

func main() { os.Exit(command.Main(cli.New(worker.Work))) }
