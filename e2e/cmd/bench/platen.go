package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

const platenName = "Platen"

// platen is the chart with its defaults, but one pod of each kind and no access log.
type platen struct {
	*settings
	rig     *rig.Rig
	release *harness.Release

	controller, haproxy *rig.Pod
}

func (p *platen) name() string { return platenName }

func (p *platen) install(ctx context.Context) (err error) {
	values := fmt.Sprintf(`
haproxyVersion: %q
ingressClass: {name: %s}
haproxy: {replicaCount: 0, service: {type: LoadBalancer}}
controller:
  replicaCount: 0
  shutdownDelaySeconds: 0
  webhook: {enabled: %t}
  config: {templatingSettings: {extraContext: {accessLog: {target: ""}}}}
`, p.HAProxy, class, p.Webhook)
	p.release, err = harness.Install(ctx, p.rig, values, p.helm...)
	return err
}

// start lets HAProxy come up empty first, so that the kubelet's probe periods do not count.
func (p *platen) start(ctx context.Context) (*instance, error) {
	if p.release == nil {
		if err := p.install(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	if p.haproxy, err = p.startPod(ctx, harness.HAProxy, "haproxy"); err != nil {
		return nil, err
	}
	if p.controller, err = p.startPod(ctx, harness.Controller, "controller"); err != nil {
		return nil, err
	}
	began, errBegan := p.controller.Started("controller")
	controller, errController := p.controller.PID("controller")
	agent, errAgent := p.haproxy.PID("agent")
	haproxy, errHAProxy := p.haproxy.PID("haproxy")
	return &instance{
		began: began, address: p.haproxy.Address() + ":80", metrics: p.controller.Address() + ":9090",
		controller: controller, helpers: []int{agent, haproxy},
	}, errors.Join(errBegan, errController, errAgent, errHAProxy)
}

func (p *platen) startPod(ctx context.Context, c harness.Component, container string) (pod *rig.Pod, err error) {
	if err := p.release.Scale(ctx, c, 1); err != nil {
		return nil, err
	}
	err = rig.Poll(ctx, func() error {
		pods := p.release.Running(c)
		if len(pods) == 0 {
			return fmt.Errorf("%s has no pod", c.Deployment)
		}
		pod = pods[0]
		_, err := pod.PID(container)
		return err
	})
	return pod, err
}

func (p *platen) stop(ctx context.Context) error {
	return errors.Join(p.release.Scale(ctx, harness.Controller, 0), p.release.Scale(ctx, harness.HAProxy, 0), p.release.Settle(ctx))
}

// uninstall removes the release, whose webhook and IngressClass would get in other controllers' way.
func (p *platen) uninstall(ctx context.Context) error {
	p.release = nil
	_, err := p.rig.Helm(ctx, "", "uninstall", harness.Name, "--namespace", harness.Namespace, "--cascade=foreground", "--wait")
	return err
}

func (p *platen) logTail() string {
	var output strings.Builder
	if p.release != nil {
		p.release.WriteLogs(&output, 20)
	}
	return output.String()
}

// timeHAProxy measures what HAProxy alone needs to check and to load the current configuration.
func (p *platen) timeHAProxy(ctx context.Context) (check, reload time.Duration, err error) {
	began := time.Now()
	if _, err := p.haproxy.Exec(ctx, "haproxy", "haproxy", "-c", "-f", "/etc/haproxy/haproxy.cfg"); err != nil {
		return 0, 0, err
	}
	check = time.Since(began)
	pid, err := p.haproxy.PID("haproxy")
	if err != nil {
		return 0, 0, err
	}
	began = time.Now()
	master, err := new(net.Dialer).DialContext(ctx, "unix", "/proc/"+strconv.Itoa(pid)+"/root/run/platen/master.sock")
	if err != nil {
		return 0, 0, err
	}
	defer master.Close()
	_, err = io.WriteString(master, "reload\n")
	answer := make([]byte, len("Success=1"))
	if err == nil {
		_, err = io.ReadFull(master, answer)
	}
	if err != nil || string(answer) != "Success=1" {
		return 0, 0, errors.Join(fmt.Errorf("reloading HAProxy: %q", answer), err)
	}
	return check, time.Since(began), nil
}

// saveProfile fetches a profile of the controller, if -profile asks for them. A failure spoils no measurement.
func (p *platen) saveProfile(ctx context.Context, path, file string) {
	if p == nil || p.profile == "" {
		return
	}
	// Debug pages answer on the pod's loopback only.
	client := http.Client{Transport: &http.Transport{DialContext: p.controller.Dial, DisableKeepAlives: true}}
	err := func() error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:8080/debug/pprof/"+path, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		data, err := io.ReadAll(resp.Body)
		return errors.Join(err, os.MkdirAll(p.profile, 0o755), os.WriteFile(filepath.Join(p.profile, file+".pprof"), data, 0o644))
	}()
	if err != nil {
		log.Printf("no profile %s: %v", file, err)
	}
}
