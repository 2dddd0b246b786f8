// Package kubetest runs a real Kubernetes control plane for tests: etcd,
// kube-apiserver and, on request, kube-controller-manager.
//
// The programs come from kubernetes/bin in $PLATEN_CACHE (by default "platen"
// in the user's cache directory), which `make test` fills. There is no kubelet;
// the e2e module adds one.
package kubetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// ErrNotInstalled means that a program is missing from the cache folder.
var ErrNotInstalled = errors.New("not installed; `make test` installs it")

// ServiceRange is where Services get their cluster IPs.
const ServiceRange = "10.96.0.0/16"

// Options adjust a control plane. The zero value gives etcd and an API server
// on loopback, with RBAC, where Pods need no ServiceAccount.
type Options struct {
	// GarbageCollector runs the controllers that delete ownerless objects and
	// the contents of deleted namespaces. They notice a new CRD within 30 s.
	GarbageCollector bool
	// Controllers names further controllers of kube-controller-manager to run.
	Controllers []string
	// Address, if set, is a local address other than loopback. The API server
	// listens there and publishes it as the endpoint of Service "kubernetes".
	Address string
	// APIServerArgs and ManagerArgs are further flags.
	APIServerArgs, ManagerArgs []string
}

// A Cluster is a running control plane. Its processes end with Stop, and on
// Linux also when this process dies.
type Cluster struct {
	// Kubeconfig is the path of a file that grants what Config grants.
	Kubeconfig string

	dir      string
	config   *rest.Config
	ports    []*port
	etcd     *process
	api      *process
	manager  *process
	apiFlags []string
}

// Start launches a cluster that stops when the test ends. If the programs are
// missing it skips the test, or fails it if CI is set.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Launch(t.Context(), opts)
	Require(t, err)
	t.Cleanup(c.Stop)
	return c
}

// Require ends the test unless err, a result of Launch or Binary, is nil.
func Require(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "":
		t.Skip(err)
	default:
		t.Fatal(err)
	}
}

// CacheDir returns the folder that holds the programs that tests run.
func CacheDir() (string, error) {
	if dir := os.Getenv("PLATEN_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "platen"), err
}

// Binary returns the path of a Kubernetes program, such as kubectl or helm.
func Binary(name string) (string, error) {
	dir, err := CacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubernetes", "bin", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s: %w", path, ErrNotInstalled)
	}
	return path, nil
}

// Launch starts a cluster and waits until it is ready. The context bounds only
// the wait; the caller must call Stop.
func Launch(ctx context.Context, opts Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "kubetest")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := c.launch(ctx, opts); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) launch(ctx context.Context, opts Options) error {
	for range 3 {
		p, err := reservePort()
		if err != nil {
			return err
		}
		c.ports = append(c.ports, p)
	}
	etcdURL := "http://127.0.0.1:" + strconv.Itoa(c.ports[0].number)
	peerURL := "http://127.0.0.1:" + strconv.Itoa(c.ports[1].number)
	apiPort := strconv.Itoa(c.ports[2].number)

	var err error
	c.etcd, err = startProcess(c.dir, "etcd",
		"--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	if err != nil {
		return err
	}

	token := rand.Text()
	if err := writeCredentials(c.dir, token); err != nil {
		return err
	}
	address := opts.Address
	if address == "" {
		// Endpoints may not hold a loopback address.
		address = "127.0.0.1"
		c.apiFlags = []string{"--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount"}
	}
	c.apiFlags = append(c.apiFlags,
		"--etcd-servers="+etcdURL, "--bind-address="+address, "--advertise-address="+address, "--secure-port="+apiPort,
		"--cert-dir=certs", "--token-auth-file="+tokenFile, "--authorization-mode=RBAC",
		"--service-account-key-file="+signingKeyFile, "--service-account-signing-key-file="+signingKeyFile,
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range="+ServiceRange)
	c.apiFlags = append(c.apiFlags, opts.APIServerArgs...)
	c.config = &rest.Config{
		Host:            "https://" + net.JoinHostPort(address, apiPort),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(c.dir, "certs", "apiserver.crt")},
		QPS:             -1,
	}
	if err := WriteKubeconfig(c.Kubeconfig, c.config); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return c.startManager(opts)
}

func (c *Cluster) startManager(opts Options) (err error) {
	var controllers []string
	if opts.GarbageCollector {
		controllers = []string{"garbagecollector", "namespace"}
	}
	controllers = append(controllers, opts.Controllers...)
	if len(controllers) == 0 {
		return nil
	}
	c.manager, err = startProcess(c.dir, "kube-controller-manager", append([]string{
		"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=1000", "--root-ca-file=" + c.config.CAFile,
		"--controllers=" + strings.Join(controllers, ","),
	}, opts.ManagerArgs...)...)
	return err
}

// Config returns an administrator's unthrottled client configuration, which the
// caller may change.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.config) }

// StopAPIServer kills the API server, as a crash would. Its data stays.
func (c *Cluster) StopAPIServer() { c.api.kill() }

// StartAPIServer undoes StopAPIServer, at the same address with the same
// credentials, and waits until the server is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	c.api, err = startProcess(c.dir, "kube-apiserver", c.apiFlags...)
	if err != nil {
		return err
	}
	return c.waitReady(ctx)
}

// RestartAPIServer is StopAPIServer followed by StartAPIServer.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

// Stop ends the cluster's processes and deletes its data.
func (c *Cluster) Stop() {
	c.manager.kill()
	c.api.kill()
	c.etcd.kill()
	for _, p := range c.ports {
		p.release()
	}
	_ = os.RemoveAll(c.dir)
}
