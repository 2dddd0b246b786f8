package worker

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane/internal/plan"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

const fuzzedConfig = `global
  maxconn 10
  nbthread 1
frontend f
  mode http
  bind unix@f.sock ssl crt-list l
  use_backend %[path,map(m)]
backend b
  mode http
  server s 127.0.0.1:1
`

// newSite returns a maker of bundles that differ in their map and the end of their crt-list.
func newSite(tb testing.TB) func(entries, listed string) bundle.Bundle {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(tb, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	pair := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	return func(entries, listed string) bundle.Bundle {
		return bundle.Bundle{Config: bundle.NewText(fuzzedConfig), Files: []bundle.File{
			{Path: "c.pem", Kind: bundle.Cert, Content: bundle.NewText(pair)},
			{Path: "l", Kind: bundle.CrtList, Content: bundle.NewText("c.pem first.test\nc.pem " + listed + "\n")},
			{Path: "m", Kind: bundle.Map, Content: bundle.NewText(entries), Ordered: true},
		}}
	}
}

func ignoreRetired(_, _ string) {}

func startWorker(tb testing.TB, binary haproxytest.Binary, b bundle.Bundle) *Worker {
	h := haproxytest.Start(tb, binary, b)
	return New(socket.Master(filepath.Join(h.Dir, haproxytest.MasterSocket)), h.Dir, socket.Worker{Version: binary.Version}, ignoreRetired)
}

// FuzzFilesOnHAProxy has HAProxy load a map and a crt-list. If our readers of
// these files or of its listings differ from its own, that shows as drift.
func FuzzFilesOnHAProxy(f *testing.F) {
	f.Add("a 1\r\n# c\n  #k\t v  w \n\nbare\nc 3\runread\nd\x00 unread\nb 2", "[alpn h2] a.test !b.test\r\n#c.pem\n\nc.pem\t*.c.test")
	f.Add("", "[open a.test\nc.pem b.test\x00 unread")
	f.Add("", "misplaced.test [alpn h2] a.test")
	site := newSite(f)
	h := haproxytest.Start(f, haproxytest.Newest(f), site("", ""))
	master := socket.Master(filepath.Join(h.Dir, haproxytest.MasterSocket))
	// HAProxy spins for ever over an unknown option if a name stands before the bracket.
	misplaced := regexp.MustCompile(`[^ \t\n][ \t]+[^ \t\n\[].*\[`)
	f.Fuzz(func(t *testing.T, entries, listed string) {
		if misplaced.MatchString("c.pem " + strings.ReplaceAll(listed, "[alpn h2]", "")) {
			return
		}
		if strings.Contains(listed, "/") {
			return // HAProxy is to read only the test's own files
		}
		b := site(entries, listed)
		haproxytest.Write(t, h.Dir, b)
		loaded, err := master.Reload(t.Context())
		if _, refused := errors.AsType[*socket.ReloadError](err); refused {
			return
		}
		require.NoError(t, err)
		drift, _, err := New(master, h.Dir, loaded, ignoreRetired).Verify(t.Context(), plan.NewState(b))
		require.NoError(t, err)
		require.Empty(t, drift)
	})
}

// The worker must never be sent a line that it would spin over.
func TestAMisplacedNameDoesNotReachTheWorker(t *testing.T) {
	site, binary := newSite(t), haproxytest.Newest(t)
	w := startWorker(t, binary, site("", "a.test"))
	from := plan.NewState(site("", "a.test"))
	p := from.Plan(site("", "a.test\nc.pem misplaced.test [unknown] b.test"), plan.Target{Version: binary.Version})
	require.Empty(t, p.Reload)
	failure := w.Run(t.Context(), from, p)
	require.NotNil(t, failure)
	require.ErrorContains(t, failure, "unknown ssl keyword")
}

// FuzzMapChangesOnHAProxy requires that a change which HAProxy is said to have taken has arrived as it is.
func FuzzMapChangesOnHAProxy(f *testing.F) {
	f.Add("a 1\nb 2\n", "a x;y \\ z\nc;\\ <3\n")
	f.Add("a 1\n", "@1 #2\n<<  é\na <<\n")
	site := newSite(f)
	binary := haproxytest.Newest(f)
	w := startWorker(f, binary, site("", ""))
	f.Fuzz(func(t *testing.T, first, second string) {
		state := plan.NewState(site("", ""))
		require.NoError(t, w.replace(t.Context(), "m", false, bundle.Text{}, state.MaxPayload()))
		for _, entries := range []string{first, second} {
			p := state.Plan(site(entries, ""), plan.Target{Version: binary.Version})
			if len(p.Reload) > 0 || w.Run(t.Context(), state, p) != nil {
				return
			}
			state = p.Next
			same, err := w.sameMap(t.Context(), state.Bundle.Files[2])
			require.NoError(t, err)
			require.True(t, same, "%q", entries)
		}
	})
}

// FuzzReplies has a stand-in give an arbitrary reply to one kind of command.
// Every reader must end, and none may take a reply that it does not know for success.
func FuzzReplies(f *testing.F) {
	usual := [][2]string{
		{"show info", "Name: HAProxy\nVersion: 3.4.1\nPid: 7\nStart_time_sec: 1.5\n"},
		{"show servers state", "1\n# be_id\n3 b 1 s 127.0.0.1 2 0 1 1 5 1 0 2 0 0 0 0 - 1 - 0 0 - - 0\n"},
		{"show map m", "0x1 a 1\n"},
		{"show map", "# id (file) description\n1 (m) pattern loaded from file 'm'\n"},
		{"show ssl crt-list -n", "# l\nc.pem:1 first.test\nc.pem:2 [alpn h2] a.test\n"},
		{"show ssl crt-list", "l\n"},
		{"show ssl cert", "# filename\nc.pem\n"},
		{"set server", "IP changed from '127.0.0.1' to '127.0.0.2'\n"},
		{"add ssl crt-list", "Inserting certificate 'c.pem' in crt-list 'l'.\nSuccess!\n"},
		{"del ssl crt-list", "Entry 'c.pem' deleted in crtlist 'l'!\n"},
		{"set map", ""},
	}
	for i, row := range usual {
		f.Add(uint8(i), row[1]+"\n")
	}
	master := socket.Master(filepath.Join(haproxytest.Dir(f), "master"))
	listener, err := net.Listen("unix", string(master))
	require.NoError(f, err)
	f.Cleanup(func() { listener.Close() })
	var odd atomic.Pointer[[2]string]
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			command, _ := bufio.NewReader(conn).ReadString('\n')
			for _, row := range usual {
				if strings.HasPrefix(command, "@1 "+row[0]) {
					if row[1] += "\n"; row[0] == odd.Load()[0] {
						row = *odd.Load()
					}
					io.WriteString(conn, row[1])
					break
				}
			}
			conn.Close()
		}
	}()

	site, target := newSite(f), plan.Target{Version: capabilities.Version{Major: 3, Minor: 4}}
	from, to := plan.NewState(site("a 1\n", "[alpn h2] a.test")), site("a 2\n", "b.test")
	to.Files[0], to.Config = from.Bundle.Files[0], bundle.NewText(strings.Replace(fuzzedConfig, "127.0.0.1", "127.0.0.2", 1))
	change := from.Plan(to, target)
	require.Len(f, change.Ops, 5)
	known := map[string]string{"set server": "change", "add ssl crt-list": "Success!", "del ssl crt-list": "deleted"}
	f.Fuzz(func(t *testing.T, which uint8, reply string) {
		row := usual[int(which)%len(usual)]
		odd.Store(&[2]string{row[0], reply})
		identity, err := master.Worker(t.Context())
		if err != nil {
			return
		}
		w := New(master, "/base", identity, ignoreRetired)
		w.Verify(t.Context(), from)
		failure := w.Run(t.Context(), from, change)
		switch word := known[row[0]]; {
		case reply == row[1]+"\n":
			require.Nil(t, failure)
		case !strings.Contains(reply, word), row[0] == "set map" && strings.TrimSpace(reply) != "":
			require.NotNil(t, failure)
		}
	})
}
