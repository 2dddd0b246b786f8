//go:build !linux

package sandbox

import "syscall"

// isolations lists the ways to start HAProxy. Only Linux has more than one.
func isolations() []*syscall.SysProcAttr { return []*syscall.SysProcAttr{nil} }
