// Command rig starts a private cluster, runs one command beside it, and stops.
//
//	go run ./cmd/rig bash
//
// The command finds kubectl, helm and a freshly built platen on its PATH, and
// KUBECONFIG set. Pods can use the images of rig.StandardImages.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if err := rig.Isolate(rig.Platen); err != nil {
		return err
	}
	if len(os.Args) < 2 {
		return errors.New("usage: rig COMMAND [ARGUMENT...]")
	}
	kubectl, err := kubetest.Binary("kubectl")
	if err != nil {
		return err
	}
	r, err := rig.Start(ctx, rig.StandardImages())
	if err != nil {
		return err
	}
	defer r.Stop()

	path := filepath.Dir(rig.Program("platen")) + ":" + filepath.Dir(kubectl) + ":" + os.Getenv("PATH")
	if err := errors.Join(os.Setenv("PATH", path), os.Setenv("KUBECONFIG", r.Kubeconfig)); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
