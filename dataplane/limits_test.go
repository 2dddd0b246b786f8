package dataplane_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/limittest"
)

func numbered(n int, format string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(format, i)
	}
	return lines
}

func newHeavyPod(t *testing.T, connect connector) *pod {
	limittest.Heavy(t)
	p := newPod(t, haproxytest.Newest(t), connect)
	p.route("web", echo(t))
	p.apply(dataplane.ModeReload)
	return p
}

// atRuntime applies the site, and returns why that took a reload, if it did.
func (p *pod) atRuntime() error {
	result, err := p.try(dataplane.Request{})
	require.NoError(p.t, err)
	if p.settle(result); result.Mode != dataplane.ModeRuntime {
		return fmt.Errorf("%s: %q", result.Mode, result.Reasons)
	}
	return nil
}

// Limit: All files of one HAProxy
// Cap: 6144 MiB
func TestBundleSizeLimit(t *testing.T) {
	p := newHeavyPod(t, connectAgent)
	mebibyte := bundle.NewText(strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024))
	limittest.Between(t, 511, 512, "limit of 512 MiB", func(n int) error { return p.withFiles(numbered(n, "general/%d"), mebibyte) })
}

// Limit: All files of one HAProxy
// Cap: 2048 MiB
func TestFileCountLimit(t *testing.T) {
	p := newHeavyPod(t, connectLocal)
	limittest.At(t, 255, "longer than 255", func(n int) error { return p.withFiles([]string{"general/" + strings.Repeat("x", n)}, bundle.Text{}) })
	p.extra = nil
	own := len(p.bundle().Files)
	limittest.At(t, 200_000, "limit of 200000", func(n int) error { return p.withFiles(numbered(n-own, "general/%d"), bundle.Text{}) })
}

func (p *pod) withFiles(paths []string, content bundle.Text) error {
	p.extra = nil
	for _, path := range paths {
		p.extra = append(p.extra, bundle.File{Path: path, Kind: bundle.General, Content: content})
	}
	_, err := p.try(dataplane.Request{})
	return err
}

// Limit: Runtime operations in one change
func TestOperationLimit(t *testing.T) {
	p := newHeavyPod(t, connectLocal)
	p.backends["many"] = numbered(10_001, "server s%d 127.0.0.1:1")
	p.apply(dataplane.ModeReload)
	limittest.At(t, 10_000, "reload.*10001 runtime operations", func(n int) error {
		copy(p.backends["many"], numbered(n, "server s%d 127.0.0.1:"+strconv.Itoa(n)))
		return p.atRuntime()
	})
}

// Limit: One certificate, CA file, crt-list line or map entry sent at runtime
func TestPayloadLimit(t *testing.T) {
	p := newHeavyPod(t, connectLocal)
	limittest.Between(t, 14_900, 15_001, "reload", func(n int) error {
		p.hosts["long.test"] = strings.Repeat("x", n)
		return p.atRuntime()
	})
	limittest.Between(t, 14_400, 15_100, "reload", func(n int) error {
		pem := keyPair(t, "default")
		for len(pem) < n {
			link, _ := haproxytest.Certificate(t, "link")
			pem += link
		}
		p.certs["default"] = pem
		return p.atRuntime()
	})
}

// Limit: Patterns of an ACL file replaced at runtime
func TestPatternLimit(t *testing.T) {
	p := newHeavyPod(t, connectLocal)
	limittest.At(t, 10_000, "reload.*10000 patterns", func(n int) error {
		p.denied = numbered(n, "/"+strconv.Itoa(n)+"/%d")
		return p.atRuntime()
	})
}

// Limit: One reload
func TestReloadLimit(t *testing.T) {
	p := newHeavyPod(t, connectAgent)
	// The script stalls under a master, and so not in the check.
	try := func(seconds int) error {
		script := fmt.Sprintf("if os.getenv('HAPROXY_MWORKER') then io.popen('sleep %d'):read('a') end\n", seconds)
		p.global, p.extra = "insecure-fork-wanted\nlua-load general/stall.lua", []bundle.File{{Path: "general/stall.lua", Kind: bundle.General, Content: bundle.NewText(script)}}
		_, err := p.try(dataplane.Request{ReloadTimeout: time.Hour})
		return err
	}
	require.NoError(t, try(50))
	require.ErrorContains(t, try(65), "reload")
}

// Limit: Pods updated at a time
func TestConcurrencyLimit(t *testing.T) {
	inFleet(t, dataplane.FleetOptions{}, func(t *testing.T, fleet *dataplane.Fleet, deploy func(string)) {
		var begun atomic.Int32
		for i := range 17 {
			fleet.Add(fmt.Sprint(i), script(func(ctx context.Context, _ dataplane.Request) (dataplane.Result, error) {
				begun.Add(1)
				<-ctx.Done()
				return dataplane.Result{}, ctx.Err()
			}))
		}
		deploy("1")
		synctest.Wait()
		assert.EqualValues(t, 16, begun.Load())
		time.Sleep(time.Second + time.Millisecond)
		assert.EqualValues(t, 17, begun.Load())
	})
}

// Limit: HAProxy's message in an error
func TestMessageLimit(t *testing.T) {
	for n, cut := range map[int]bool{15: false, 17: true} {
		config := "global\n" + strings.Repeat(strings.Repeat("x", 950)+"\n", n)
		err := (&dataplane.Checker{Binary: haproxytest.Newest(t).Path}).Check(t.Context(), bundle.Bundle{Config: bundle.NewText(config)})
		refusal, ok := errors.AsType[*dataplane.ValidationError](err)
		require.True(t, ok, err)
		assert.Equal(t, cut, strings.HasSuffix(refusal.Message, "…"))
		assert.InDelta(t, 16<<10-500, len(refusal.Message), 1000)
	}
}
