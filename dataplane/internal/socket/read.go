package socket

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
)

// A reader reads one reply, and leaves the connection ready to be closed.
//
// The master waits for more commands until we end the session. Ended in the
// wrong way or at the wrong time, the session stays for ever, and with ten of
// those the master answers nobody, not even a new worker.
type reader func(*net.UnixConn) (string, error)

// masterFault reads a first line in which the master speaks for a worker that
// it cannot reach. That is no refusal: a worker that was lost may have acted.
func masterFault(line string) error {
	switch {
	case strings.HasPrefix(line, "Can't find the target PID"):
		return errors.New("the HAProxy master has no worker")
	case strings.HasPrefix(line, "Can't connect to the target CLI"):
		return errors.New("the HAProxy master has lost its worker")
	}
	return nil
}

// readReply has the master mark the end of a reply by closing, which it does
// once we have shut our side. From 3.0, a master with no worker must not see
// that before it has answered.
func readReply(conn *net.UnixConn) (string, error) {
	buffered := bufio.NewReaderSize(conn, 256)
	first, err := buffered.ReadString('\n')
	if errors.Is(err, io.EOF) {
		return first, nil
	}
	if err := cmp.Or(err, masterFault(first)); err != nil {
		return "", err
	}
	_ = conn.CloseWrite() // a failure shows in the read
	rest, err := io.ReadAll(buffered)
	return first + string(rest), err
}

// readListing stops at the blank line that ends a listing, because after a
// reply of many buffers 2.6 and 3.0 now and then miss that their worker has
// finished, and never close. The last bytes are looked at but left unread, so
// that our close reaches the master as a reset, which ends any session.
func readListing(conn *net.UnixConn) (string, error) {
	const step = 16 << 10
	var reply []byte
	for {
		reply = slices.Grow(reply, step)
		next := reply[len(reply):cap(reply)]
		n, err := peek(conn, next)
		if err != nil {
			return "", err
		}
		if n == 0 {
			return "", errors.New("HAProxy's listing is cut short")
		}
		reply = reply[:len(reply)+n]
		if err := masterFault(string(reply[:min(len(reply), 64)])); err != nil {
			return "", err
		}
		if bytes.HasSuffix(reply, []byte("\n\n")) || string(reply) == "\n" {
			return string(reply), nil
		}
		if _, err := io.ReadFull(conn, next[:n]); err != nil {
			return "", err
		}
	}
}

// peek is Read without taking the bytes. It returns 0 at the end.
func peek(conn *net.UnixConn, buffer []byte) (n int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Read(func(fd uintptr) (done bool) {
		n, _, err = syscall.Recvfrom(int(fd), buffer, syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	return n, cmp.Or(waitErr, err)
}
