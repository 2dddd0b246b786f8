// Package validatortest runs a validator sidecar inside a test.
package validatortest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Valid is the answer that finds nothing.
const Valid = `{"protocol_version":1,"result":"valid","warnings":[],"errors":[]}`

// A Server answers each request's JSON with what its function returns.
type Server struct {
	Socket string
	// Accepted counts connections.
	Accepted atomic.Int32

	t      testing.TB
	answer func(request string) string
	stop   func()
}

// Start listens on a new socket until the test ends.
func Start(t testing.TB, answer func(request string) string) *Server {
	dir, err := os.MkdirTemp("", "v") // a socket's path has to be short
	require.NoError(t, err)
	s := &Server{Socket: filepath.Join(dir, "s"), t: t, answer: answer}
	s.Resume()
	t.Cleanup(func() {
		s.Stop()
		_ = os.RemoveAll(dir)
	})
	return s
}

// Stop closes the socket and every connection.
func (s *Server) Stop() { s.stop() }

// Resume listens again after Stop.
func (s *Server) Resume() {
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", s.Socket)
	require.NoError(s.t, err)
	var running sync.WaitGroup
	s.stop = func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.Accepted.Add(1)
			running.Go(func() {
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				s.serve(conn)
				_ = conn.Close()
			})
		}
	})
}

func (s *Server) serve(conn net.Conn) {
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		request := make([]byte, size)
		if _, err := io.ReadFull(conn, request); err != nil {
			return
		}
		answer := s.answer(string(request))
		if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...)); err != nil {
			return
		}
	}
}
