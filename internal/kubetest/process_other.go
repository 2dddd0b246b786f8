//go:build !linux

package kubetest

import "syscall"

// Only Linux has a parent-death signal.
func dieWithParent() *syscall.SysProcAttr { return nil }
