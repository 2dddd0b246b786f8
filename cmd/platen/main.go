// Platen turns Kubernetes objects into a running HAProxy through templates.
package main

import (
	"os"

	"github.com/platen-ingress/platen/internal/cli"
)

func main() { os.Exit(cli.Main()) }
