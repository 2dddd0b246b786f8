package kubetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	tokenFile      = "tokens.csv"
	signingKeyFile = "service-accounts.key"
	// startTimeout allows for a machine that is compiling other tests meanwhile.
	startTimeout = 4 * time.Minute
)

func writeCredentials(dir, token string) error {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, signingKeyFile), key, 0o600),
		os.WriteFile(filepath.Join(dir, tokenFile), []byte(token+",admin,admin,system:masters\n"), 0o600))
}

// WriteKubeconfig saves the server, CA file and bearer token of config at path.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "kubetest"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

func (c *Cluster) waitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		// Namespace "default" can appear a moment after readiness.
		err := c.get(ctx, "/readyz", "/api/v1/namespaces/default")
		if err == nil {
			return nil
		}
		select {
		case <-tick.C:
		case <-c.etcd.done:
			return c.etcd.failure(errors.New("ended at start"))
		case <-c.api.done:
			return c.api.failure(errors.New("ended at start"))
		case <-ctx.Done():
			return c.api.failure(fmt.Errorf("not ready (%w): %w", ctx.Err(), err))
		}
	}
}

// get requires 200 from each path, on connections that it does not keep, so
// that tests which look for leaked goroutines find none of ours.
func (c *Cluster) get(ctx context.Context, paths ...string) error {
	tlsConfig, err := rest.TLSConfigFor(c.config) // fails until the server has written its certificate
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}}
	for _, path := range paths {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.config.Host+path, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+c.config.BearerToken)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", path, resp.Status)
		}
	}
	return nil
}

// Kubectl runs kubectl as the administrator and returns its standard output.
// An error includes its standard error.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	return c.run(ctx, "kubectl", stdin, args)
}

// Helm runs helm as Kubectl runs kubectl.
func (c *Cluster) Helm(ctx context.Context, stdin string, args ...string) (string, error) {
	return c.run(ctx, "helm", stdin, args)
}

func (c *Cluster) run(ctx context.Context, name, stdin string, args []string) (string, error) {
	path, err := Binary(name)
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	// A home of its own keeps the user's settings out, and our caches out of theirs.
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.dir, "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
