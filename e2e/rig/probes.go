package rig

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// probeClient is like the kubelet's: a new connection each time, and any certificate.
var probeClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// probe runs the container's probes until the run ends.
func (c *container) probe(r *run) {
	if c.oneShot {
		return
	}
	// healthy restarts the container on a failed verdict, unless the pod is stopping anyway.
	healthy := func(kind string, verdict error) bool {
		if verdict != nil && c.pod.wanted.Err() == nil {
			c.note("%s probe failed: %v", kind, verdict)
			grace := time.AfterFunc(seconds(*c.pod.object.Spec.TerminationGracePeriodSeconds), func() { _ = r.process.Signal(os.Kill) })
			defer grace.Stop()
			c.stop(func() {})
		}
		return verdict == nil
	}
	started := false
	for verdict := range c.verdicts(r, c.spec.StartupProbe) {
		started = healthy("startup", verdict)
		break
	}
	if !started {
		return
	}
	c.update(func(s *corev1.ContainerStatus) { s.Started = new(true) })
	c.markInitialized()

	var liveness sync.WaitGroup
	defer liveness.Wait()
	liveness.Go(func() {
		for verdict := range c.verdicts(r, c.spec.LivenessProbe) {
			if !healthy("liveness", verdict) {
				return
			}
		}
	})
	for verdict := range c.verdicts(r, c.spec.ReadinessProbe) {
		if ready := verdict == nil; ready != c.snapshot().Ready {
			c.note("ready: %t (%v)", ready, cmp.Or(verdict, errors.New("passed")))
			c.update(func(s *corev1.ContainerStatus) { s.Ready = ready })
		}
	}
}

// verdicts yields a probe's result whenever it has come out alike as often as
// its threshold demands. A missing probe passes, once.
func (c *container) verdicts(r *run, p *corev1.Probe) func(yield func(error) bool) {
	return func(yield func(error) bool) {
		if p == nil {
			yield(nil)
			return
		}
		var successes, failures int32
		for wait := p.InitialDelaySeconds; pause(r.alive, seconds(wait)); wait = p.PeriodSeconds {
			ctx, cancel := context.WithTimeout(r.alive, seconds(p.TimeoutSeconds))
			err := c.check(ctx, r, p.ProbeHandler)
			cancel()
			if err == nil {
				successes, failures = successes+1, 0
			} else {
				successes, failures = 0, failures+1
			}
			if r.alive.Err() != nil || (successes == p.SuccessThreshold || failures == p.FailureThreshold) && !yield(err) {
				return
			}
		}
	}
}

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }

func (c *container) hook(r *run, h *corev1.LifecycleHandler) error {
	if h.Sleep != nil {
		pause(r.alive, seconds(h.Sleep.Seconds))
		return nil
	}
	return c.check(r.alive, r, corev1.ProbeHandler{Exec: h.Exec, HTTPGet: h.HTTPGet})
}

func (c *container) check(ctx context.Context, r *run, h corev1.ProbeHandler) error {
	switch {
	case h.Exec != nil:
		_, err := r.exec(ctx, h.Exec.Command)
		return err
	case h.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address(h.TCPSocket.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	case h.HTTPGet != nil:
		url := strings.ToLower(string(h.HTTPGet.Scheme)) + "://" + c.address(h.HTTPGet.Port) + h.HTTPGet.Path
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		for _, header := range h.HTTPGet.HTTPHeaders {
			req.Header.Add(header.Name, header.Value)
		}
		resp, err := probeClient.Do(req)
		if err != nil {
			return err
		}
		_ = resp.Body.Close()
		if resp.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("%s: %s", url, resp.Status)
		}
		return nil
	}
	return errors.New("the rig does not support this kind of probe")
}

// address resolves a port, whose name only the container's own ports can answer.
func (c *container) address(port intstr.IntOrString) string {
	number := port.String()
	for _, p := range c.spec.Ports {
		if p.Name == number {
			number = strconv.Itoa(int(p.ContainerPort))
		}
	}
	return net.JoinHostPort(c.pod.Address(), number)
}
