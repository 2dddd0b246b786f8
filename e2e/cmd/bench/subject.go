package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/platen-ingress/platen/e2e/rig"
	"github.com/platen-ingress/platen/internal/kubetest"
)

// A subject is a controller with its proxy.
type subject interface {
	name() string
	// start returns once both have been started from nothing, without waiting for them to serve.
	start(ctx context.Context) (*instance, error)
	// stop ends both, and leaves what is installed in the cluster.
	stop(ctx context.Context) error
	logTail() string
}

// An instance is a subject while it runs.
type instance struct {
	// began is when the controller's process started.
	began time.Time
	// address is the proxy's plain HTTP port.
	address string
	// controller is the root of the controller's processes, and helpers are the roots of any others.
	controller int
	helpers    []int
	// metrics is where Platen's own are; "" for another controller.
	metrics string
}

// A command is a controller that a shell command starts, together with its proxy.
type command struct {
	Name    string `json:"name"`
	Command string `json:"command"`
	Address string `json:"address"`

	env  []string
	dir  string
	cmd  *exec.Cmd
	done chan struct{}
}

func readCommands(path string, r *rig.Rig) ([]subject, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var commands []*command
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&commands); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	kubectl, err := kubetest.Binary("kubectl")
	if err != nil {
		return nil, err
	}
	var subjects []subject
	for _, c := range commands {
		if c.Name == "" || c.Command == "" || c.Address == "" {
			return nil, fmt.Errorf("%s: each controller needs a name, a command and an address", path)
		}
		c.env = []string{
			"KUBECONFIG=" + r.Kubeconfig, "INGRESS_CLASS=" + class, "NODE_ADDRESS=" + rig.NodeAddress,
			"PATH=" + filepath.Dir(kubectl) + ":" + os.Getenv("PATH"),
		}
		subjects = append(subjects, c)
	}
	return subjects, nil
}

func (c *command) name() string { return c.Name }

func (c *command) start(context.Context) (_ *instance, err error) {
	if c.dir, err = os.MkdirTemp("", "run"); err != nil {
		return nil, err
	}
	output, err := os.Create(c.dir + ".log")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	c.cmd = exec.Command("sh", "-c", c.Command)
	c.cmd.Env = append(append(os.Environ(), c.env...), "STATE_DIR="+c.dir)
	c.cmd.Stdout, c.cmd.Stderr = output, output
	// In a process namespace of its own, even a proxy that has detached stays its descendant, and ends with it.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	began := time.Now()
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		_ = c.cmd.Wait()
	}()
	return &instance{began: began, address: c.Address, controller: c.cmd.Process.Pid}, nil
}

// stop gives the controller time to release a Lease.
func (c *command) stop(context.Context) error {
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-c.done:
	case <-time.After(10 * time.Second):
		_ = c.cmd.Process.Kill()
		<-c.done
	}
	return os.RemoveAll(c.dir)
}

func (c *command) logTail() string {
	output, _ := os.ReadFile(c.dir + ".log")
	return string(output[max(0, len(output)-4000):])
}

// explain adds the end of a subject's output to an error.
func explain(s subject, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", s.name(), err, s.logTail())
}
