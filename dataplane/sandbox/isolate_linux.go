package sandbox

import (
	"os"
	"syscall"
)

// isolations lists the ways to start HAProxy, the strictest first. Containers often forbid
// namespaces; the rewritten configuration is confined without them too.
func isolations() []*syscall.SysProcAttr {
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return []*syscall.SysProcAttr{
		{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: same(os.Geteuid()),
			GidMappings: same(os.Getegid()),
		},
		nil,
	}
}
