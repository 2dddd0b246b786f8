//go:build !linux

package local

import "syscall"

// processAttributes keeps the terminal's signals from HAProxy, which we stop in
// our own time.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
