package rig

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

const nodeName = "rig"

// The kubelet schedules every pod to its one node, and runs it.
type kubelet struct {
	api                 *Client
	images              Images
	dir                 string
	logServer           *httptest.Server
	secrets, configMaps cache.SharedIndexInformer

	mu   sync.Mutex
	pods map[types.UID]*Pod // ended ones too, for their logs
}

func newKubelet(ctx context.Context, api *Client, images Images) (*kubelet, error) {
	dir, err := os.MkdirTemp("", "pods")
	if err != nil {
		return nil, err
	}
	k := &kubelet{
		api: api, images: images, dir: dir, pods: map[types.UID]*Pod{},
		secrets:    newInformer(api.Core, "secrets", &corev1.Secret{}, nil),
		configMaps: newInformer(api.Core, "configmaps", &corev1.ConfigMap{}, nil),
	}
	listener, err := net.Listen("tcp", NodeAddress+":0")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	k.logServer = &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}

	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{corev1.LabelHostname: nodeName}},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: NodeAddress}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(listener.Addr().(*net.TCPAddr).Port)}},
		},
	}
	return k, api.Core.Post().Resource("nodes").Body(node).Do(ctx).Error()
}

// run ends, with every container, when ctx does.
func (k *kubelet) run(ctx context.Context) {
	k.logServer.StartTLS()
	defer k.logServer.Close()
	var running sync.WaitGroup
	defer running.Wait()

	running.Go(func() { k.secrets.RunWithContext(ctx) })
	running.Go(func() { k.configMaps.RunWithContext(ctx) })
	// An optional Secret must not look absent merely because none has been read yet.
	cache.WaitForCacheSync(ctx.Done(), k.secrets.HasSynced, k.configMaps.HasSynced)

	pods := newInformer(k.api.Core, "pods", &corev1.Pod{}, nil)
	onEvent(pods, func(object *corev1.Pod, gone bool) {
		k.mu.Lock()
		defer k.mu.Unlock()
		p := k.pods[object.UID]
		if p == nil {
			p = newPod(ctx, k, object)
			k.pods[object.UID] = p
			running.Go(p.run)
		}
		switch {
		case gone:
			p.abort()
		case object.DeletionTimestamp != nil:
			p.terminate(*object.DeletionGracePeriodSeconds)
		}
	})
	pods.RunWithContext(ctx)
}

// persist repeats a request until the API server accepts it, or says that the object is gone or taken.
func persist(ctx context.Context, request func() error) error {
	return Poll(ctx, func() error {
		if err := request(); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		return nil
	})
}

// serveLog answers `kubectl logs` with all that a container has printed, whatever the options.
func (k *kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	for _, p := range k.all() {
		if p.Namespace == r.PathValue("namespace") && p.Name == r.PathValue("pod") && !p.ended() {
			_, _ = io.WriteString(w, p.Log(r.PathValue("container")))
			return
		}
	}
	http.NotFound(w, r)
}

func (k *kubelet) all() []*Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	pods := make([]*Pod, 0, len(k.pods))
	for _, p := range k.pods {
		pods = append(pods, p)
	}
	return pods
}
