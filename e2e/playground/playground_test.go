package playground_test

import (
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlayground(t *testing.T) {
	b := openTab(t)
	b.run(chromedp.Navigate(b.origin + "/"))
	b.await("#failure", "Open the link")

	t.Log("It opens with an example, checked and tested.")
	evaluate[string](b, `location.hash = "key"`)
	b.await("#status .passed", `Rendered\nHAProxy \S+ accepts it\n1 test passed`)

	t.Log("A click on a line jumps to its template and its object.")
	b.click("#output .cm-line", "127.0.0.1:9002")
	b.await("#templates .line-target", `^ *server {{ address }}`)
	b.await("#manifests .line-target", `discovery\.k8s\.io`)
	b.await("#why", `Service/default/api.*EndpointSlice/default/api-1`)
	b.screenshot("why")

	t.Log("The output follows the typing, and what is typed stays text.")
	const markup = `<img src=x onerror="console.log('run')">`
	b.insert("#templates", "return status 404", " # "+markup)
	b.await("#output .line-changed", `404 # <img src=x`)
	b.click("#output .cm-line", "return status")
	b.await("#why .quote", `<img src=x`)
	assert.Zero(t, evaluate[int](b, `document.querySelectorAll("main img[src=x]").length`))

	t.Log("An edit outlasts a reload. A fault is shown at its line, beside the last good output.")
	b.run(chromedp.Reload())
	b.await("#output .cm-line", `<img src=x`)
	b.insert("#templates", "service.metadata.names", "s")
	b.await("#templates .cm-lintRange-error", `^namesspace$`)
	b.await("#problems", `did you mean "namespace"`)
	b.await("#output.stale", "backend default_web")
	b.screenshot("fault")

	t.Log("So is a line that HAProxy refuses, and the tests fail.")
	b.click("#reset", "Reset")
	b.await("#status .passed", "accepts")
	b.insert("#templates", "balance round", "-")
	b.await("#templates .cm-lintRange-error", `^balance$`)
	b.await("#output .cm-lintRange-error", `balance round-robin`)
	b.await("#status .error", `refuses it\n1 test failed`)
	b.screenshot("refused")
	b.click("#status-tests", "failed")
	b.await("#tests:not([hidden]) .error .error", `haproxy_valid.*balance`)
	b.screenshot("tests")

	t.Log("A request is followed, and a library's line opens its snippet.")
	dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, dark)
	require.NoError(t, err)
	b.choose("custom snippet")
	b.await("#status .passed", `1 test passed`)
	b.click("#panels [role=tab]", "Request")
	b.click("#request button", "Send")
	b.await("#journey", `answers 503`)
	b.click("#journey dd:last-child .place", "haproxy.cfg")
	b.await("#output .line-own.line-target", `Retry-After`)
	b.screenshot("request")
	b.click("#journey .place", "maps/host.map")
	b.click("#output .cm-line", "blog.test")
	b.await("#templates .bundled[aria-selected=true]", "^map-host-")
	b.await("#templates .line-target", `{{ Group`)
	b.screenshot("library")
}
