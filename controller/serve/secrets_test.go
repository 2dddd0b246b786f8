package serve

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/controller/internal/canary"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

func TestNoSecretLeaks(t *testing.T) {
	t.Parallel()
	s, vault := newSite(t, haproxytest.Newest(t)), new(canary.Vault)
	vars := map[string]string{"namespace": "default", "store": "full", "agentPort": "5555", "bind": s.opts.HTTP, "validator": canary.Validator(t)}
	configure := func(extra string) {
		vars["extra"] = extra
		s.write("config.yaml", os.Expand(canary.Config, func(name string) string { return vars[name] }))
	}
	secret := vault.Next(t, "default")
	s.write("secret.json", secret).write("fine.json", canary.Service("default", "fine", ""))

	configure("{{ fail(All()) }}")
	err := Run(t.Context(), s.opts)
	require.ErrorContains(t, err, "<redacted>")
	vault.Search(t, "the error at the start", Describe(err))

	configure("")
	s.serve().await("http://any/", "200 "+vault.Answer)
	for _, fault := range canary.Faults {
		s.write("bad.json", canary.Service("default", fault[0], fault[0]))
		s.awaitLog(`"Input rejected".* name=` + fault[0] + ` .*` + fault[1])
		vault.SearchPages(t, "default", s.admin)
		s.remove("bad.json")
		s.awaitAdmin("/debug/vars/inputRejections", "200 []")
	}

	// A Secret that is never read, as its file is broken.
	for i, broken := range []string{
		"data: {pin: not-canary-base64}", "stringData: {pin: [a-canary-list]}", "stringData: a-canary-text", "stringData: {pin: *a-canary-alias}",
		"stringData: {pin: !a-canary-tag x}", "stringData: {pin: !!int a-canary-number}", "stringData: {pin: \"a-canary-quote}",
	} {
		name := string(rune('a'+i)) + ".yaml"
		s.write(name, "apiVersion: v1\nkind: Secret\nmetadata: {name: "+name+"}\n"+broken)
		s.awaitLog("/" + name)
		vault.Search(t, "the fault in "+broken, s.admin("/healthz"))
		s.remove(name)
	}

	s.write("secret.json", vault.Next(t, "default"))
	s.await("http://any/", "200 "+vault.Answer)
	configure("{{ All() }}")
	s.awaitLog(`(?s)new configuration is not used.*unmatched quote.*<redacted>`)
	vault.SearchPages(t, "default", s.admin)
	assert.Contains(t, s.admin("/debug/vars/auxfiles"), `/ <redacted>\n`)
	vault.Search(t, "the metrics", s.admin("/metrics"))
	s.stop()
	vault.Search(t, "the log", s.log.String())
	assert.Contains(t, s.log.String(), "level=DEBUG")
}
