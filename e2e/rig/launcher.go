package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// launcherName is the argv[0] under which this executable becomes a container.
const launcherName = "rig-launcher"

// A sandbox describes one run of a container. The kubelet starts the launcher in
// new mount, process and host-name namespaces, and hands it this on stdin.
type sandbox struct {
	Root         string // an empty folder to build the file system on
	Hostname     string
	Image        Image
	Mounts       []mount
	ReadOnlyRoot bool
	User, Group  int
	Groups       []int
	Dir          string
	Command, Env []string
}

type mount struct {
	Source, Target string
	ReadOnly       bool
}

// hostPaths are what programs need of the host in order to run.
var hostPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/ssl/certs",
}

// launch replaces this process with the container's command. It returns only on failure.
func launch() error {
	var s sandbox
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		return fmt.Errorf("reading the sandbox: %w", err)
	}
	unix.Umask(0o022)
	if err := s.buildRoot(); err != nil {
		return err
	}
	if err := errors.Join(unix.Sethostname([]byte(s.Hostname)), unix.Chroot(s.Root), unix.Chdir(s.Dir)); err != nil {
		return fmt.Errorf("entering the container: %w", err)
	}
	if !rootless() {
		// Leaving root also drops all capabilities.
		if err := errors.Join(syscall.Setgroups(s.Groups), syscall.Setgid(s.Group), syscall.Setuid(s.User)); err != nil {
			return fmt.Errorf("becoming user %d: %w", s.User, err)
		}
	}
	if err := os.Setenv("PATH", containerPath); err != nil {
		return err
	}
	path, err := exec.LookPath(s.Command[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("running %s: %w", path, syscall.Exec(path, s.Command, s.Env))
}

func (s *sandbox) buildRoot() error {
	in := func(path string) string { return filepath.Join(s.Root, path) }
	if err := mountTmpfs(s.Root, "mode=755"); err != nil {
		return err
	}
	for _, path := range hostPaths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if err := bind(path, in(path), true); err != nil {
			return err
		}
	}
	err := errors.Join(
		mountTmpfs(in("/usr/local"), "mode=755"), mountProc(in("/proc")), bind("/dev", in("/dev"), false),
		os.Mkdir(in("/tmp"), 0o777), os.Chmod(in("/tmp"), os.ModeSticky|0o777),
		os.WriteFile(in("/etc/hosts"), []byte("127.0.0.1 localhost\n"), 0o644),
		os.WriteFile(in("/etc/resolv.conf"), []byte("nameserver 127.0.0.1\n"), 0o644))
	for _, target := range slices.Sorted(maps.Keys(s.Image.Files)) {
		err = errors.Join(err, bind(s.Image.Files[target], in(target), true))
	}
	for link, target := range s.Image.Links {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(in(link)), 0o755), os.Symlink(target, in(link)))
	}
	// A folder comes before whatever is mounted inside it.
	slices.SortFunc(s.Mounts, func(a, b mount) int { return strings.Compare(a.Target, b.Target) })
	for _, m := range s.Mounts {
		err = errors.Join(err, bind(m.Source, in(m.Target), m.ReadOnly))
	}
	if s.ReadOnlyRoot {
		err = errors.Join(err, makeReadOnly(s.Root))
	}
	return err
}

func mountProc(target string) error {
	return mountNew("proc", target, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

func mountTmpfs(target, options string) error { return mountNew("tmpfs", target, 0, options) }

func mountNew(kind, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", kind, target, err)
	}
	return nil
}

// bind makes a file or folder appear at target.
func bind(source, target string, readOnly bool) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if _, missing := os.Stat(target); missing != nil {
		if info.IsDir() {
			err = os.MkdirAll(target, 0o755)
		} else {
			err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
		}
	}
	if err == nil {
		err = unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err == nil && readOnly {
		err = makeReadOnly(target)
	}
	if err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}

func makeReadOnly(target string) error {
	return unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
