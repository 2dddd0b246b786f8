package child

import "syscall"

func attributes(a syscall.SysProcAttr) *syscall.SysProcAttr {
	a.Setpgid, a.Pdeathsig = true, syscall.SIGKILL
	return &a
}
