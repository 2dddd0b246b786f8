package worker

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/limittest"
)

// The worker tries no delete here, just as if each server had a connection.
//
// Limit: Removed servers that wait for their last connection
func TestRetiringLimit(t *testing.T) {
	limittest.Heavy(t)
	var config strings.Builder
	config.WriteString("global\n maxconn 10\nfrontend f\n bind unix@f.sock\n")
	for i := range 20_001 {
		fmt.Fprintf(&config, "backend b%d\n server s 127.0.0.1:1\n", i)
	}
	binary := haproxytest.Newest(t)
	h := haproxytest.Start(t, binary, bundle.Bundle{Config: bundle.NewText(config.String())})
	w := New(socket.Master(filepath.Join(h.Dir, haproxytest.MasterSocket)), h.Dir, socket.Worker{Version: binary.Version}, func(_, _ string) {})
	limittest.At(t, 20_000, "20000 servers waiting", func(n int) (err error) {
		for i := len(w.retiring); i < n && err == nil; i++ {
			err = w.serverOp(t.Context(), plan.Op{Kind: plan.DelServer, Backend: fmt.Sprint("b", i), Server: plan.Server{Name: "s"}})
		}
		return err
	})
}
