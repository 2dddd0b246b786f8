package kubetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/platen-ingress/platen/internal/child"
)

// A process is one running program of the control plane.
type process struct {
	cmd  *exec.Cmd
	log  string
	done <-chan struct{} // closed once the program has ended
}

func startProcess(dir, name string, args ...string) (*process, error) {
	path, err := Binary(name)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(path, args...), log: filepath.Join(dir, name+".log")}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, log, log
	life, err := child.Start(p.cmd)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	p.done = life.Done()
	return p, nil
}

// kill ends the process, if there is one, and waits for it.
func (p *process) kill() {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Kill()
	<-p.done
}

// failure wraps err with the end of the program's output.
func (p *process) failure(err error) error {
	out, _ := os.ReadFile(p.log)
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, out[max(0, len(out)-4000):])
}

// A port is a TCP port that no other cluster will pick, even while its server
// restarts. It lies below the range of outgoing connections and of listeners on
// port 0, and the UDP port of the same number is held as a lock.
type port struct {
	number int
	lock   net.PacketConn
}

func reservePort() (*port, error) {
	for range 100 {
		number := 20000 + rand.IntN(10000)
		address := "127.0.0.1:" + strconv.Itoa(number)
		lock, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		if l, err := net.Listen("tcp", address); err == nil {
			_ = l.Close()
			return &port{number, lock}, nil
		}
		_ = lock.Close()
	}
	return nil, errors.New("no free port on loopback")
}

func (p *port) release() { _ = p.lock.Close() }
