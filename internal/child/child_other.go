//go:build !linux

package child

import "syscall"

func attributes(a syscall.SysProcAttr) *syscall.SysProcAttr {
	a.Setpgid = true
	return &a
}
