package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/limittest"
	"github.com/platen-ingress/platen/internal/operator/helm"
	"github.com/platen-ingress/platen/internal/operator/plan"
	"github.com/platen-ingress/platen/internal/task"
)

// render returns what the command complains of.
func render(t *testing.T, input string) error {
	if r := run(t, input, "render", "-f", "-", "--plain-http"); r.status != 0 {
		return errors.New(r.stderr)
	}
	return nil
}

func manyConfigMaps(n int) string {
	return fmt.Sprintf("{{ range %d }}\n---\n%s{{ end }}", n, configMap("c{{ . }}", "x"))
}

// Limit: Objects of one instance
func TestObjectLimits(t *testing.T) {
	limittest.Heavy(t)
	try := func(source string) error { return render(t, templateYAML("app", "", source)+instanceYAML("app", "")) }
	limittest.At(t, 2000, "more than 2000 objects", func(n int) error { return try(manyConfigMaps(n)) })
	limittest.Between(t, 31, 33, "larger than 32 MiB", func(n int) error {
		return try(configMap("a", `&big {{ repeat 1048576 "x" }}`) + fmt.Sprintf("{{ range %d }}  k{{ . }}: *big\n{{ end }}", n-1))
	})
}

// Limit: Objects that one instance's parameters read
func TestReadLimit(t *testing.T) {
	limittest.Heavy(t)
	limittest.Between(t, 31, 32, "16 MiB", func(n int) error {
		var sources strings.Builder
		for i := range n {
			sources.WriteString("---\n" + configMap(fmt.Sprint("c", i), strings.Repeat("x", 512<<10)))
		}
		return render(t, sources.String()+templateYAML("app", withP, configMap("out", "x"))+
			instanceYAML("app", fromP(`objectFieldRef: {apiVersion: v1, kind: ConfigMap, jsonPath: ".items[*].metadata.name", namespace: default}`)))
	})
}

func renderChart(t *testing.T, host string) error {
	return render(t, templateYAML("app", helmSpec("http", host, "1.0.0", "", ""))+instanceYAML("app", ""))
}

// Limit: A chart's download
// Cap: 2048 MiB
func TestDownloadLimits(t *testing.T) {
	limittest.Heavy(t)
	try := func(indexSize, archiveSize int, delay time.Duration) error {
		index, archive := "entries: {web: [{version: 1.0.0, urls: [web.tgz]}]}\n", chartArchive(t, nil)
		if indexSize > 0 {
			const entry = "  - {version: 0.0.1, urls: [other.tgz], description: Some other chart, created: 2026-01-01T00:00:00Z}\n"
			index = "entries:\n  web: [{version: 1.0.0, urls: [web.tgz]}]\n  other:\n" + strings.Repeat(entry, indexSize/len(entry)-1)
			index += strings.Repeat("\n", indexSize-len(index))
		}
		archive = append(archive, make([]byte, max(0, archiveSize-len(archive)))...)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, ".tgz") {
				w.Write(archive)
			} else if task.Sleep(r.Context(), delay) {
				io.WriteString(w, index)
			}
		}))
		defer server.Close()
		return renderChart(t, server.Listener.Addr().String())
	}
	limittest.At(t, 32<<20, "larger than 32 MiB", func(n int) error { return try(n, 0, 0) })
	limittest.At(t, 16<<20, "larger than 16 MiB", func(n int) error { return try(0, n, 0) })
	limittest.Between(t, 57, 63, "deadline", func(seconds int) error { return try(0, 0, time.Duration(seconds)*time.Second) })
}

// Limit: A chart's render
// Cap: 2048 MiB
func TestChartLimits(t *testing.T) {
	limittest.Heavy(t)
	with := func(format string) func(int) error {
		return func(n int) error {
			return renderChart(t, serveChart(t, chartArchive(t, map[string]string{"templates/big.yaml": fmt.Sprintf(format, n)}), ""))
		}
	}
	const second = "{{ range until 300 }}{{ range until 10000 }}{{ end }}{{ end }}"
	limittest.Between(t, 400<<20, 600<<20, "more than 512 MiB", with(`{{ $s := repeat %d "x" }}`+second+"# {{ len $s }}"))
	limittest.Between(t, 31, 33, "larger than 16 MiB", with("{{ range until %d }}\n---\n"+configMap("c{{ . }}", `{{ repeat 524288 "x" }}`)+"{{ end }}"))
	limittest.Between(t, 1, 100_000, "more than 30s", with("{{ range until %d }}"+second+"{{ end }}"))
}

// Limit: A chart's render
func TestChartsAtATime(t *testing.T) {
	limittest.Heavy(t)
	engine := helm.New(helm.Options{Command: []string{"/bin/sh", "-c", "/bin/sleep 2; echo {}"}})
	for n, want := range map[int]float64{2: 2, 3: 4} {
		start := time.Now()
		var renders sync.WaitGroup
		for range n {
			renders.Go(func() {
				_, err := engine.Render(t.Context(), plan.Release{})
				assert.NoError(t, err)
			})
		}
		renders.Wait()
		assert.InDelta(t, want, time.Since(start).Seconds(), 0.9)
	}
}

// Limit: Outputs
// Limit: An instance's status
// Limit: Passes over one instance
// Cap: 2048 MiB
func TestInstanceLimits(t *testing.T) {
	limittest.Heavy(t)
	outputs := func(n int) string {
		var list string
		for i := range n {
			list += fmt.Sprintf(`{name: o%d, from: {apiVersion: v1, kind: ConfigMap, name: a}, fields: [{name: f%[1]d, jsonPath: "{.data.v}"}]},`, i)
		}
		return "outputs: [" + list + "], "
	}
	limittest.At(t, 50, "50", func(n int) error {
		return render(t, templateYAML("app", outputs(n), configMap("a", "x"))+instanceYAML("app", ""))
	})

	in := install(t, chartValues)
	g := in.newGateway(t, func(string) {})
	in.startPod(t, g)
	for _, n := range []int{25, 26} { // of 10 KiB each
		s := in.newSpace(t)
		s.template("app", outputs(n), configMap("a", strings.Repeat("x", 10<<10)))
		s.instance("app", "")
		s.eventually(func() string {
			if got := len(s.get("TemplateInstance", "app").Get("status.outputs").Map()); got != 25 {
				return fmt.Sprint(got, " outputs")
			}
			return ""
		})
	}

	s := in.newSpace(t)
	for _, n := range []int{20, 2000} { // hashes, of which none is slow by itself
		name := fmt.Sprint("hashes-", n)
		s.template(name, fmt.Sprintf(`outputs: [{name: o, from: {apiVersion: v1, kind: ConfigMap, name: %s}, forEach: [%s],
			keyTemplate: '{{ bcrypt "x" }}', fields: [{name: f, jsonPath: "{.data.v}"}]}], `, name, strings.Repeat("{},", n)), configMap(name, "x"))
		s.instance(name, "")
	}
	assert.Len(t, s.ready("hashes-20").Get("outputs.f").Map(), 20)
	slow := s.awaitCondition("TemplateInstance", "hashes-2000", "OutputsResolved", "False OutputResolutionFailed", "the outputs took more than 10s")
	assert.NotEmpty(t, slow.Get("status.outputs.f").Map(), "what was done in time is kept")
	s.delete("TemplateInstance", "hashes-2000")

	for n, end := range map[int]string{4000: "x is not among the instance's objects", 5000: "x…"} {
		name := fmt.Sprint("message-", n)
		s.template(name, fmt.Sprintf(`outputs: [{name: o, from: {apiVersion: v1, kind: ConfigMap, name: '{{ repeat %d "x" }}'},
			fields: [{name: f, jsonPath: "{.data.v}"}]}], `, n), configMap(name, "x"))
		s.instance(name, "")
		_, message := condition(s.awaitCondition("TemplateInstance", name, "OutputsResolved", "False OutputResolutionFailed", end), "OutputsResolved")
		assert.InDelta(t, 4050, len(message), 50)
	}

	s = in.newSpace(t)
	s.template("many", revert, manyConfigMaps(501))
	s.instance("many", "")
	assert.Len(t, s.ready("many").Get("renderedResources").Array(), 500)
	s.delete("TemplateInstance", "many")
	s.awaitGone("TemplateInstance", "many")
	assert.Empty(t, s.objects())

	s.template("long", "parameters: [{name: at, exposeInStatus: true}, {name: past, exposeInStatus: true}], ", "#")
	s.instance("long", fmt.Sprintf("parameters: [{name: at, value: %s}, {name: past, value: %[1]sx}]", strings.Repeat("x", 4096)))
	exposed := s.ready("long").Get("resolvedParameters").Raw
	assert.Equal(t, 4096, strings.Count(exposed, "xx")*2, "one value is shown")

	platform := in.namedSpace(t, trustedNamespace)
	for range 101 {
		member := s.another()
		member.patch("Namespace", member.name, "metadata: {labels: {club: big}}")
	}
	platform.apply(configMap("card", "x"))
	platform.patch("Namespace", platform.name, "metadata: {labels: {club: big}}")
	platform.template("club", withP, "#")
	platform.instance("club", fromP(`objectFieldRef: {apiVersion: v1, kind: ConfigMap, jsonPath: ".items[*].data.v", namespaceSelector: {matchLabels: {club: big}}}`))
	assert.Len(t, platform.ready("club").Get("matchedNamespaces").Array(), 100)

	s.apply(configMap("source", "v0"))
	s.template("busy", revert+withP, configMap("copy", printP))
	s.instance("busy", fromP("configMapKeyRef: {name: source, key: v}"))
	start := time.Now()
	for i := range 40 {
		s.apply(configMap("source", fmt.Sprint("v", i)))
		s.await("ConfigMap", "copy", "data.v", fmt.Sprint("v", i))
	}
	assert.Greater(t, time.Since(start), 9*time.Second)
}
