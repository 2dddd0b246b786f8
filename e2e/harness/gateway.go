package harness

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/platen-ingress/platen/e2e/rig"
)

// InstallGatewayAPI installs the CRDs of the experimental channel, from the module that go.mod names.
func InstallGatewayAPI(ctx context.Context, r *rig.Rig) error {
	root, err := rig.SourceDir()
	if err != nil {
		return err
	}
	list := exec.CommandContext(ctx, "go", "list", "-f", "{{.Module.Dir}}", "sigs.k8s.io/gateway-api/apis/v1")
	list.Dir = filepath.Join(root, "e2e")
	module, err := list.Output()
	if err != nil {
		return fmt.Errorf("finding the Gateway API's module: %w", err)
	}
	crds := filepath.Join(strings.TrimSpace(string(module)), "config", "crd", "experimental")
	if _, err := r.Kubectl(ctx, "", "create", "--kustomize", crds); err != nil {
		return err
	}
	_, err = r.Kubectl(ctx, "", "wait", "--for=condition=Established", "--timeout=2m", "customresourcedefinitions", "--all")
	return err
}
