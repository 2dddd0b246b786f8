// Package playground_test drives the playground in headless Chromium. With
// -screenshots DIR it also saves what the page looks like along the way.
package playground_test

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/internal/playground"
)

var screenshots = flag.String("screenshots", "", "a `folder` for screenshots")

// A tab is a browser's tab on a playground of its own.
type tab struct {
	*testing.T
	ctx    context.Context
	origin string
}

func chromium(t *testing.T) string {
	for _, name := range []string{"chromium-headless-shell", "chromium", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "Chromium is not installed")
	t.Skip("Chromium is not installed; scripts/get.sh chromium gets it")
	return ""
}

// openTab fails the test, in the end, if the page threw or asked another origin for anything.
func openTab(t *testing.T) tab {
	browser := chromium(t)
	haproxy, err := sandbox.New(t.Context(), sandbox.Options{Binary: haproxytest.Newest(t).Path})
	require.NoError(t, err)
	server := httptest.NewServer(playground.Handler(playground.Options{Token: "key", Version: haproxy.Version(), HAProxy: haproxy}))
	t.Cleanup(server.Close)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	t.Cleanup(cancel)
	// Chromium's own sandbox does not start as root, and it sees only our page.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var faults []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled:
			faults = append(faults, fmt.Sprintf("console.%s: %s %s", e.Type, e.Args[0].Value, e.Args[len(e.Args)-1].Description))
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; !strings.HasPrefix(url, server.URL+"/") && !strings.HasPrefix(url, "data:") {
				faults = append(faults, "a request for "+url)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, faults)
	})
	b := tab{t, ctx, server.URL}
	b.run(chromedp.EmulateViewport(1440, 900))
	return b
}

func (b tab) run(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, actions...))
}

func evaluate[T any](b tab, script string) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b, err)
	return result
}

// await waits until an element that selector matches has text that matches pattern.
func (b tab) await(selector, pattern string) {
	b.Helper()
	require.EventuallyWithT(b, func(c *assert.CollectT) {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](
			fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("\n")`, selector)))
		require.NoError(c, err)
		assert.Regexp(c, pattern, text)
	}, 40*time.Second, 30*time.Millisecond, selector)
}

// click clicks, with the mouse, at the end of text in the first element under selector that has it.
func (b tab) click(selector, text string) {
	b.Helper()
	at := evaluate[[2]float64](b, fmt.Sprintf(`{
		const element = [...document.querySelectorAll(%[1]q)].find(e => e.textContent.includes(%[2]q));
		element.scrollIntoView({block: "nearest"});
		element.closest(".cm-scroller")?.scrollTo({left: 0});
		const range = document.createRange(), nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
		let offset = element.textContent.indexOf(%[2]q) + %[2]q.length;
		while (offset > nodes.nextNode().length) offset -= nodes.currentNode.length;
		range.setStart(nodes.currentNode, offset);
		range.collapse(true);
		const box = range.getBoundingClientRect();
		[box.x - 1, box.y + box.height / 2];
	}`, selector, text))
	b.run(chromedp.MouseClickXY(at[0], at[1]))
}

// insert types text after the first occurrence of another in an editor.
func (b tab) insert(pane, after, text string) {
	b.Helper()
	b.click(pane+" .cm-line", after)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b, err)
}

func (b tab) choose(example string) {
	b.Helper()
	evaluate[chromedp.Void](b, fmt.Sprintf(`{
		const menu = document.querySelector("#examples");
		menu.value = [...menu.options].find(o => o.text.includes(%q)).value;
		menu.dispatchEvent(new Event("change"));
	}`, example))
}

func (b tab) screenshot(name string) {
	b.Helper()
	if *screenshots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b, err)
		require.NoError(b, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
	}
}
