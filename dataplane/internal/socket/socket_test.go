package socket

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestUnsafeTextIsNeverSent(t *testing.T) {
	nowhere := Master(filepath.Join(t.TempDir(), "absent.sock"))
	for _, text := range []string{"", "a\nb", "a\rb", "a\x00", "a\tb", "\x7f"} {
		_, err := nowhere.Ask(t.Context(), "add map", "m", text)
		assert.ErrorIs(t, err, ErrUnsafe, "%q", text)
		_, err = nowhere.AskWithPayload(t.Context(), []string{"k v", text}, "add map", "m")
		assert.ErrorIs(t, err, ErrUnsafe, "%q", text)
	}
	_, err := nowhere.Ask(t.Context(), "add map", "m", "k", "<<")
	assert.ErrorIs(t, err, ErrUnsafe)
}

func TestAnOversizedPayloadNeverLooksLikeSuccess(t *testing.T) {
	h := haproxytest.Start(t, haproxytest.Oldest(t), bundle.Bundle{
		Config: bundle.NewText("global\n maxconn 10\nfrontend f\n mode http\n bind unix@f.sock\n use_backend %[path,map(m)]\n"),
		Files:  []bundle.File{{Path: "m"}},
	})
	payload := strings.Split(strings.Repeat("key value\n", 1700)+"last value", "\n")
	// Through the master, 2.6 may not answer at all.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	reply, err := Master(filepath.Join(h.Dir, haproxytest.MasterSocket)).AskWithPayload(ctx, payload, "add map", "m")
	assert.True(t, err != nil || reply != "")
}

func FuzzEncode(f *testing.F) {
	f.Add(`a b;c\`, "k v")
	f.Fuzz(func(t *testing.T, argument, line string) {
		request, err := encode([]string{line}, "verb", []string{argument})
		if err != nil {
			return
		}
		command, payload, _ := strings.Cut(request, " <<\n")
		require.Equal(t, line+"\n\n", payload)
		bare := strings.NewReplacer(`\\`, "", `\ `, "", `\;`, "").Replace(strings.TrimPrefix(command, "@1 verb "))
		require.False(t, strings.ContainsAny(bare, " ;\\\n"), bare)
	})
}

// HAProxy takes a while to start, and is asked for its worker all that time.
func TestAskingForAMissingWorkerDoesNotWedgeTheMaster(t *testing.T) {
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		h := haproxytest.Start(t, binary, bundle.Bundle{Config: bundle.NewText("global\n maxconn 10\nfrontend f\n bind unix@f.sock\n")})
		master := Master(filepath.Join(h.Dir, haproxytest.MasterSocket))
		ctx, cancel := context.WithTimeout(t.Context(), haproxytest.Patience)
		defer cancel()
		for range 300 {
			_, err := master.exchange(ctx, "@9 show version\n", readReply)
			require.ErrorContains(t, err, "has no worker")
			_, err = master.exchange(ctx, "@9 show map\n", readListing)
			require.ErrorContains(t, err, "has no worker")
			reply, err := master.Ask(ctx, "show version")
			require.NoError(t, err)
			require.Contains(t, reply, binary.Version.String())
		}
	})
}

func TestLongListingsDoNotWedgeTheMaster(t *testing.T) {
	const entries = 3500
	var lines strings.Builder
	for i := range entries {
		fmt.Fprintf(&lines, "host-%d.example.test/some/path backend_%d\n", i, i)
	}
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		h := haproxytest.Start(t, binary, bundle.Bundle{
			Config: bundle.NewText("global\n maxconn 10\nfrontend f\n mode http\n bind unix@f.sock\n use_backend %[path,map(m)]\n"),
			Files:  []bundle.File{{Path: "m", Content: bundle.NewText(lines.String())}},
		})
		for range 50 {
			reply, err := Master(filepath.Join(h.Dir, haproxytest.MasterSocket)).List(t.Context(), "show map", "m")
			require.NoError(t, err)
			require.Equal(t, entries, strings.Count(reply, " backend_"))
		}
	})
}

// scripted returns a master that gives one reply, and then keeps its session
// open if it is stuck. The channel says how the client's side ended.
func scripted(t *testing.T, reply string, stuck bool) (Master, <-chan error) {
	listener, err := net.Listen("unix", filepath.Join(haproxytest.Dir(t), "m.sock"))
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	ended := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		conn.Read(make([]byte, 256))
		io.WriteString(conn, reply)
		if stuck {
			_, err = conn.Read(make([]byte, 1))
			ended <- err
		}
	}()
	return Master(listener.Addr().String()), ended
}

// Real HAProxy gets stuck in this way only about once in a hundred listings.
func TestAListingEndsAtItsBlankLineAndResetsTheSession(t *testing.T) {
	for _, listing := range []string{"", "one\n", strings.Repeat("0x1 key value\n", 50_000)} {
		master, ended := scripted(t, listing+"\n", true)
		reply, err := master.List(t.Context(), "show map", "m")
		require.NoError(t, err)
		assert.Equal(t, strings.TrimSpace(listing), reply)
		if how := <-ended; runtime.GOOS == "linux" {
			assert.ErrorIs(t, how, syscall.ECONNRESET)
		}
	}
}

func TestALostWorkerIsAnErrorAndNotAReply(t *testing.T) {
	const lost = "Can't connect to the target CLI!\n"
	master, _ := scripted(t, lost, false)
	_, err := master.Ask(t.Context(), "add map", "m", "k", "v")
	require.ErrorContains(t, err, "lost its worker")
	master, _ = scripted(t, "0x1 key value\n"+lost, false)
	_, err = master.List(t.Context(), "show map", "m")
	require.ErrorContains(t, err, "cut short")
}
