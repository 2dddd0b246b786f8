package scenarios_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

const (
	config      = "haproxytemplateconfig/" + harness.ConfigName
	baseLibrary = "haproxytemplatelibrary/" + harness.ConfigName + "-base"
	sslLibrary  = "haproxytemplatelibrary/" + harness.ConfigName + "-ssl"
)

func (c cluster) platen(args ...string) (string, error) {
	cmd := exec.CommandContext(c.Context(), rig.Program("platen"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

// awaitConfigStatus waits until the config's status mentions want.
func (c cluster) awaitConfigStatus(want string) {
	c.Helper()
	c.awaitOutput(want, "get", config, "--namespace", harness.Namespace, "-o", "jsonpath={.status}")
}

func (c cluster) awaitValidConfig() {
	c.Helper()
	c.awaitConfigStatus(`"validationStatus":"Valid"`)
}

// snippetPatch is a merge patch's entry for a snippet that sets a request header.
func snippetPatch(header, value string) string {
	return fmt.Sprintf(`"templateSnippets": {"frontend-filters-900-%s": {"template": "http-request set-header %s %s\n"}}`, strings.ToLower(header), header, value)
}

// tools checks what the controller publishes, and the commands that read it.
func tools(c cluster) {
	c.awaitValidConfig()
	c.awaitOutput("HAProxyTemplateConfig", "get", baseLibrary, "--namespace", harness.Namespace, "-o", "jsonpath={.metadata.ownerReferences}")
	c.eventually("the published configuration has the route", func() error {
		out, err := c.platen("config", "view", "--namespace", harness.Namespace)
		if err == nil && !strings.Contains(out, c.Pods("default", nil)[0].Address()+":8080") {
			err = fmt.Errorf("it is:\n%s", out)
		}
		return err
	})
	c.eventually("the doctor finds no fault", func() error {
		_, err := c.platen("doctor", "--namespace", harness.Namespace)
		return err
	})

	// The controller's own tests hold the alerts and the dashboard to its metrics; these are the pods'.
	for _, source := range []struct{ file, prefix, port string }{
		{"dashboard.json", "haproxy_", "8404"},
		{"alerts.yaml", "platen_agent_", "5557"},
	} {
		text, err := os.ReadFile("../../charts/platen/monitoring/" + source.file)
		require.NoError(c, err)
		metrics, err := harness.Scrape(c.Context(), c.Running(harness.HAProxy)[0].Address()+":"+source.port)
		require.NoError(c, err)
		series := strings.Join(slices.Collect(maps.Keys(metrics)), "\n")
		names := regexp.MustCompile(`\b`+source.prefix+`\w+`).FindAllString(string(text), -1)
		require.NotEmpty(c, names)
		for _, name := range names {
			require.Regexp(c, `(?m)^`+name+`\b`, series)
		}
	}
}

func admission(c cluster) {
	require.ErrorContains(c, c.createIngress("refused", map[string]string{"provoke": "template"}), "this Ingress asks to be refused")
	require.ErrorContains(c, c.createIngress("refused", map[string]string{"provoke": "haproxy"}), "no-such-keyword")

	// One that got in unchecked must block neither admission nor deployment.
	require.NoError(c, c.createIngress("unchecked", map[string]string{"provoke": "template", "unchecked": "true"}))
	c.awaitOutput("this Ingress asks to be refused", "get", "events", "--field-selector=involvedObject.name=unchecked")
	c.route("beside-a-bad-one")
	require.ErrorContains(c, c.createIngress("refused", map[string]string{"provoke": "haproxy"}), "no-such-keyword")
	_, err := harness.NewClient(false).Ask(c.Context(), "http://"+c.address, "unchecked.e2e.test")
	require.ErrorContains(c, err, "404")
	c.kubectl("", "delete", "ingress", "unchecked")
}

func libraryEdited(c cluster) {
	c.inRelease("patch", baseLibrary, "--type=merge", "-p", `{"spec": {`+snippetPatch("X-Edited", "in-place")+`}}`)
	c.eventually("the edit is served", c.header("X-Edited", "in-place"))
}

func tornApply(c cluster) {
	c.inRelease("patch", baseLibrary, "--type=merge", "-p", `{"spec": {"revision": "next", `+snippetPatch("X-Torn", "mended")+`}}`)
	c.awaitConfigStatus("next")
	c.changesFlow()
	require.NoError(c, c.header("X-Torn", "")(), "half of an apply took effect")

	c.inRelease("patch", config, "--type=json", "-p", `[{"op": "replace", "path": "/spec/libraryRefs/0/revision", "value": "next"}]`)
	c.eventually("the whole apply is served", c.header("X-Torn", "mended"))
	c.awaitValidConfig()
}

// libraryDeleted removes the library without which the traffic over TLS would fail.
func libraryDeleted(c cluster) {
	saved := c.inRelease("get", sslLibrary, "-o", "json")
	c.inRelease("delete", sslLibrary)
	c.awaitConfigStatus(harness.ConfigName + "-ssl")
	c.changesFlow()
	c.kubectl(saved, "create", "-f", "-")
	c.awaitValidConfig()
}

func configRejected(c cluster) {
	c.inRelease("patch", config, "--type=merge", "-p", `{"spec": {"templateSnippets": {"frontend-filters-900-broken": {"template": "{{ misspelt }}"}}}}`)
	c.awaitConfigStatus("misspelt")
	c.changesFlow()
	c.inRelease("patch", config, "--type=merge", "-p", `{"spec": {"templateSnippets": {"frontend-filters-900-broken": null}}}`)
	c.awaitValidConfig()
}

func crdInstalledAndRemoved(c cluster) {
	c.kubectl("", "apply", "-f", "testdata/widgets.yaml")
	c.eventually("the API server takes Widgets", func() error {
		_, err := c.Kubectl(c.Context(), `{"apiVersion": "e2e.test/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": {"colour": "red"}}`, "apply", "-f", "-")
		return err
	})
	c.eventually("the Widget is rendered", c.header("X-Widget", "red"))
	c.kubectl("", "delete", "-f", "testdata/widgets.yaml")
	c.eventually("the Widget is gone", c.header("X-Widget", ""))
}
