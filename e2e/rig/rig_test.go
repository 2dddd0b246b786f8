package rig_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestPodsAndServices(t *testing.T) {
	ctx := t.Context()
	_, err := rig.HAProxy("3.0")
	kubetest.Require(t, err)
	r, err := rig.Start(ctx, rig.StandardImages())
	kubetest.Require(t, err)
	defer r.Stop()
	defer func() {
		for _, p := range r.AllPods("default", nil) {
			for _, c := range p.Containers() {
				t.Logf("%s/%s:\n%s", p.Name, c, p.Log(c))
			}
		}
	}()
	eventually := func(check func(*assert.CollectT)) {
		t.Helper()
		require.EventuallyWithT(t, check, 2*time.Minute, 100*time.Millisecond)
	}
	kubectl := func(t require.TestingT, args ...string) string {
		out, err := r.Kubectl(ctx, "", args...)
		require.NoError(t, err)
		return out
	}
	served := func(t *assert.CollectT) {
		service, err := rig.Get[corev1.Service](ctx, r.API.Core, "services", "default", "proxy")
		require.NoError(t, err)
		require.Len(t, service.Status.LoadBalancer.Ingress, 1)
		reply, err := get(ctx, "http://"+service.Status.LoadBalancer.Ingress[0].IP)
		require.NoError(t, err)
		assert.Equal(t, "echo", reply.Pod)
		assert.Equal(t, "hello default", reply.Header.Get("X-Greeting"))
	}

	eventually(func(t *assert.CollectT) {
		_, err := rig.Get[corev1.ServiceAccount](ctx, r.API.Core, "serviceaccounts", "default", "default")
		assert.NoError(t, err)
	})
	kubectl(t, "apply", "-f", "testdata/proxy.yaml")
	eventually(served)
	proxy := r.Pods("default", map[string]string{"app": "proxy"})[0]

	_, err = proxy.Exec(ctx, "haproxy", "touch", "/tmp/x")
	require.ErrorContains(t, err, "Read-only file system")
	token, err := proxy.Exec(ctx, "haproxy", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")
	require.NoError(t, err)
	require.Contains(t, kubectl(t, "--server=https://10.96.0.1", "--token="+token, "auth", "whoami"), "system:serviceaccount:default:default")

	require.NoError(t, proxy.SetConnected(false))
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_, err = get(brief, "http://"+proxy.Address())
	require.Error(t, err)
	require.NoError(t, proxy.SetConnected(true))

	require.NoError(t, proxy.Kill("haproxy"))
	eventually(func(t *assert.CollectT) { assert.Equal(t, 1, proxy.Restarts()) })
	eventually(served)
	require.Contains(t, kubectl(t, "logs", proxy.Name, "-c", "haproxy"), "exited with code 137")

	kubectl(t, "patch", "secret", "greeting", "-p", `{"stringData": {"word": "bye"}}`)
	eventually(func(t *assert.CollectT) {
		word, err := proxy.Exec(ctx, "haproxy", "cat", "/greeting/word")
		require.NoError(t, err)
		assert.Equal(t, "bye", word)
	})

	kubectl(t, "delete", "deployment", "proxy", "--cascade=foreground", "--timeout=2m")
	require.Regexp(t, `(?s)preStop hook\n[^\n]*sending SIGUSR1.*exited with code 0`, proxy.Log("haproxy"))
}

func get(ctx context.Context, url string) (reply rig.Reply, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return reply, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %s", url, resp.Status)
	}
	return reply, json.NewDecoder(resp.Body).Decode(&reply)
}
