package local

import "syscall"

// processAttributes keeps the terminal's signals from HAProxy, which we stop in
// our own time, and ends it even if we are killed.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
