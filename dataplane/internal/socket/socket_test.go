package socket

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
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
			_, err := master.exchange(ctx, "@9 show version\n", shutOnceAnswered)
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
		if binary.Version.Series() == "2.6" {
			t.Skip("on a busy machine its master now and then hangs, whenever the connection is shut")
		}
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
