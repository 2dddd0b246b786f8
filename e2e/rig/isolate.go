package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

const (
	// workEnv names the scratch folder, and marks a process as isolated.
	workEnv = "PLATEN_RIG_DIR"
	// rootlessEnv is set where the rig has a single user ID to work with.
	rootlessEnv = "PLATEN_RIG_ROOTLESS"
	// keepEnv, if set, leaves the scratch folder with its logs behind.
	keepEnv = "PLATEN_RIG_KEEP"
)

// ErrNoNamespaces means that this host does not let the user make namespaces.
var ErrNoNamespaces = errors.New("cannot make Linux namespaces here")

func isolated() bool { return os.Getenv(workEnv) != "" }
func rootless() bool { return os.Getenv(rootlessEnv) != "" }

// Isolate runs this program again, with the same arguments, in new network,
// mount and process namespaces, and exits with that run's status. It returns nil
// only inside them, where nothing can reach the outside or outlive the program.
// It must be the first call in main or TestMain.
//
// Beforehand, while modules can still be downloaded, it builds the named Go
// packages: "./cmd/platen" from the root of the checkout, or an import path from
// the e2e module. Program finds the results.
func Isolate(packages ...string) error {
	// This executable is also the start of each container, and the echo image.
	switch filepath.Base(os.Args[0]) {
	case launcherName:
		fatal(launch())
	case echoName:
		fatal(runEcho())
	}
	if isolated() {
		return furnish()
	}
	status, err := rerun(packages)
	if err == nil {
		os.Exit(status)
	}
	return err
}

func fatal(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Program returns the path of a command that Isolate built.
func Program(name string) string { return filepath.Join(os.Getenv(workEnv), "bin", name) }

func rerun(packages []string) (status int, err error) {
	dir, err := os.MkdirTemp("", "rig")
	if err != nil {
		return 0, err
	}
	if os.Getenv(keepEnv) == "" {
		defer os.RemoveAll(dir)
	} else {
		fmt.Fprintln(os.Stderr, "rig: logs stay in", dir)
	}
	for _, pkg := range packages {
		if err := build(pkg, filepath.Join(dir, "bin")); err != nil {
			return 0, err
		}
	}

	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// No proxy can be reached from inside, and none is needed.
	cmd.Env = append(os.Environ(), workEnv+"="+dir, "TMPDIR="+dir, "NO_PROXY=*", "no_proxy=*")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
	if os.Geteuid() != 0 {
		cmd.Env = append(cmd.Env, rootlessEnv+"=1")
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // the parent-death signal follows this thread
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNoNamespaces, err)
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

// build compiles a command. Platen's own are built in Platen's module, with the
// versions of its dependencies that users get.
func build(pkg, dir string) error {
	cmd := exec.Command("go", "build", "-o", dir+"/", pkg)
	if strings.HasPrefix(pkg, "./") {
		root, err := SourceDir()
		if err != nil {
			return err
		}
		cmd.Dir = root
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
}

// Platen is the package of the platen command, for Isolate.
const Platen = "./cmd/platen"

// SourceDir returns the root of the checkout that holds the working directory.
func SourceDir() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "e2e", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("the working directory is not in a checkout of Platen"), err)
}

// furnish readies the new namespaces.
func furnish() error {
	// Informers complain whenever a test restarts the API server.
	klog.SetLogger(logr.Discard())
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("%w: making mounts private: %w", ErrNoNamespaces, err)
	}
	if err := mountProc("/proc"); err != nil {
		return fmt.Errorf("%w: %w", ErrNoNamespaces, err)
	}
	return setUpNode()
}
