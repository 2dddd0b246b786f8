package rig

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// restartDelay replaces the kubelet's growing back-off, which tests cannot afford.
const restartDelay = time.Second

var errNotRunning = errors.New("the container is not running")

// A container is one entry of a pod's spec, over all its runs.
type container struct {
	pod  *Pod
	spec *corev1.Container
	// oneShot marks an init container that is not a sidecar.
	oneShot bool
	// initialized is closed once the next container may start: when a one-shot
	// has succeeded, or another has passed its startup probe.
	initialized     chan struct{}
	markInitialized func()

	mu     sync.Mutex
	status corev1.ContainerStatus
	run    *run // nil between runs
}

// A run is one life of a container.
type run struct {
	pod     *Pod
	sandbox *sandbox
	process *os.Process
	alive   context.Context // ends with the process
}

func newContainer(p *Pod, spec *corev1.Container, init bool) *container {
	c := &container{pod: p, spec: spec, oneShot: init && spec.RestartPolicy == nil, initialized: make(chan struct{})}
	c.markInitialized = sync.OnceFunc(func() { close(c.initialized) })
	c.status = corev1.ContainerStatus{
		Name: spec.Name, Image: spec.Image, Started: new(false),
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
	}
	return c
}

func (p *Pod) logFile(container string) string { return filepath.Join(p.dir, container+".log") }

// note adds a line of the kubelet's to the container's log.
func (c *container) note(format string, args ...any) {
	if f, err := c.openLog(); err == nil {
		fmt.Fprintf(f, "%s kubelet: %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
		_ = f.Close()
	}
}

func (c *container) openLog() (*os.File, error) {
	return os.OpenFile(c.pod.logFile(c.spec.Name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
}

func (c *container) update(change func(*corev1.ContainerStatus)) {
	c.mu.Lock()
	change(&c.status)
	c.mu.Unlock()
	c.pod.statusChanged()
}

func (c *container) snapshot() corev1.ContainerStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

func (c *container) current() *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.run
}

func (c *container) signal(s os.Signal) error {
	if r := c.current(); r != nil {
		return r.process.Signal(s)
	}
	return errNotRunning
}

// supervise runs the container for as long as its restart policy and its pod want.
func (c *container) supervise() {
	policy := c.pod.object.Spec.RestartPolicy
	if c.spec.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*c.spec.RestartPolicy)
	}
	for {
		code, err := c.runOnce()
		switch {
		case err != nil:
			c.update(func(s *corev1.ContainerStatus) {
				s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: err.Error()}}
			})
		case code == 0 && c.oneShot:
			c.update(func(s *corev1.ContainerStatus) { s.Ready = true })
			c.markInitialized()
			return
		case policy == corev1.RestartPolicyNever, policy == corev1.RestartPolicyOnFailure && code == 0:
			return
		}
		if !pause(c.pod.wanted, restartDelay) {
			return
		}
	}
}

// runOnce returns the container's exit code, or why it could not start.
func (c *container) runOnce() (int32, error) {
	s, err := c.sandbox()
	if err != nil {
		return 0, err
	}
	description, err := json.Marshal(s)
	if err != nil {
		return 0, err
	}
	output, err := c.openLog()
	if err != nil {
		return 0, err
	}
	defer output.Close()
	cmd := exec.CommandContext(c.pod.alive, "/proc/self/exe")
	cmd.Args = []string{launcherName}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(description), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS}

	alive, died := context.WithCancel(c.pod.alive)
	defer died()
	r := &run{pod: c.pod, sandbox: s, alive: alive}
	if err := c.begin(r, cmd); err != nil {
		return 0, err
	}
	var probes sync.WaitGroup
	probes.Go(func() { c.probe(r) })
	_ = cmd.Wait()
	died()
	probes.Wait()

	code := int32(cmd.ProcessState.ExitCode())
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		code = 128 + int32(status.Signal())
	}
	c.note("exited with code %d", code)
	c.update(func(s *corev1.ContainerStatus) {
		c.run = nil
		s.Ready, s.Started = false, new(false)
		s.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, StartedAt: s.State.Running.StartedAt, FinishedAt: metav1.Now(), ContainerID: s.ContainerID,
		}}
	})
	return code, nil
}

// begin starts the process, unless stop has already looked for one.
func (c *container) begin(r *run, cmd *exec.Cmd) (err error) {
	c.update(func(s *corev1.ContainerStatus) {
		if err = c.pod.wanted.Err(); err != nil {
			return
		}
		if err = c.pod.network.Load().within(cmd.Start); err != nil {
			return
		}
		r.process, c.run = cmd.Process, r
		if s.ContainerID != "" {
			s.RestartCount++
			s.LastTerminationState = s.State
		}
		s.ContainerID = "rig://" + strconv.Itoa(cmd.Process.Pid)
		s.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	})
	return err
}

// stop runs the preStop hook, awaits its turn, signals the container, and waits for its end.
func (c *container) stop(awaitTurn func()) {
	r := c.current()
	if r == nil {
		awaitTurn()
		return
	}
	if c.spec.Lifecycle != nil && c.spec.Lifecycle.PreStop != nil {
		c.note("running the preStop hook")
		if err := c.hook(r, c.spec.Lifecycle.PreStop); err != nil {
			c.note("preStop hook failed: %v", err)
		}
	}
	awaitTurn()
	signal := cmp.Or(r.sandbox.Image.StopSignal, syscall.SIGTERM)
	c.note("sending %s", unix.SignalName(signal))
	_ = r.process.Signal(signal)
	<-r.alive.Done()
}

// exec runs a command among the container's processes, with its files, network, user and environment.
func (r *run) exec(ctx context.Context, command []string) (string, error) {
	proc := "/proc/" + strconv.Itoa(r.process.Pid)
	// env searches the container's PATH.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", command...)
	cmd.Env, cmd.Dir = r.sandbox.Env, r.sandbox.Dir
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: proc + "/root"}
	if !rootless() {
		user := &syscall.Credential{Uid: uint32(r.sandbox.User), Gid: uint32(r.sandbox.Group)}
		for _, g := range r.sandbox.Groups {
			user.Groups = append(user.Groups, uint32(g))
		}
		cmd.SysProcAttr.Credential = user
	}
	// Until the launcher has moved in, the process's root is the node's.
	err := Poll(ctx, func() error {
		if _, err := os.Stat(proc + "/root" + r.sandbox.Root); err == nil {
			return errNotRunning
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	err = r.pod.network.Load().within(func() error {
		namespace, err := os.Open(proc + "/ns/pid")
		if err != nil {
			return err
		}
		defer namespace.Close()
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWPID); err != nil {
			return err
		}
		return cmd.Start()
	})
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return output.String(), fmt.Errorf("%s: %w: %s", command[0], err, bytes.TrimSpace(output.Bytes()))
	}
	return output.String(), nil
}
