// Package child runs a process, and whatever it forks, for no longer than we
// ourselves run.
package child

import (
	"context"
	"os/exec"
	"runtime"
	"syscall"
)

// Start starts cmd in a process group of its own, out of reach of the
// terminal's signals. The context ends when the process has, and the rest of
// its group has been killed. On Linux the process is killed if we are.
func Start(cmd *exec.Cmd) (life context.Context, err error) {
	var own syscall.SysProcAttr // the caller's, such as namespaces
	if cmd.SysProcAttr != nil {
		own = *cmd.SysProcAttr
	}
	cmd.SysProcAttr = attributes(own)
	life, end := context.WithCancel(context.Background())
	started := make(chan error)
	go func() {
		// The signal for a parent's death comes when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer end()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // its output says why it ended
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
	}()
	return life, <-started
}
