package publish

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/events"
	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/kube"
)

const passwordHash = "$6$salt$0123456789abcdefghijklmnopqrstuvwxyz"

func sampleBundle(hosts string) *bundle.Bundle {
	file := func(path string, kind bundle.Kind, content string) bundle.File {
		return bundle.File{Path: path, Kind: kind, Content: bundle.NewText(content)}
	}
	return &bundle.Bundle{
		Config: bundle.NewText("userlist u\n  user a password " + passwordHash + "\n" + strings.Repeat("# padding\n", 50)),
		Files: []bundle.File{
			file("general/Logo_1.PNG", bundle.General, "\x89PNG\xff"),
			file("general/certs.txt", bundle.CrtList, "ssl/a.pem\n"),
			file("maps/empty.map", bundle.Map, ""),
			file("maps/host.map", bundle.Map, hosts),
			file("secrets/keys.map", bundle.SensitiveMap, "hush"),
			file("ssl/a.pem", bundle.Cert, "hush"),
		},
	}
}

func (s *scene) outputState(b *bundle.Bundle) OutputState {
	return OutputState{Owner: s.owner, ConfigPath: "/etc/haproxy/haproxy.cfg", Threshold: 200, Bundle: b}
}

func (s *scene) newSets() *outputSets {
	return &outputSets{valid: fileSet{client: s.client}, invalid: fileSet{client: s.client, suffix: api.InvalidSuffix}}
}

func (s *scene) sync(sets *outputSets, state OutputState) (verbs []string) {
	s.Helper()
	require.NoError(s, sets.sync(s.Context(), state))
	for _, write := range s.written() {
		verbs = append(verbs, regexp.MustCompile(`-[0-9a-f]{10}`).ReplaceAllString(write, ""))
	}
	return verbs
}

func TestOutputIsCommittedInOrderAndReadBack(t *testing.T) {
	s := newScene(t)
	sets, b := s.newSets(), sampleBundle("a.test be_a\n")
	cfgRef := s.ref(api.Cfgs, "config-haproxycfg")
	state := s.outputState(b)
	state.Conditions = gateConditions(events.GateVerdict{Result: events.HAProxyAccepted})
	const quoting = "user a password " + passwordHash
	state.Pods = []Pod{
		{api.PodDeployment{PodName: "new", Mode: "reload", Reasons: []string{quoting}}, *b},
		{api.PodDeployment{PodName: "none", LastError: quoting}, bundle.Bundle{}},
	}
	s.sync(sets, state)

	var cfg api.HAProxyCfg
	require.NoError(t, json.Unmarshal([]byte(s.field(cfgRef, "@this")), &cfg))
	assert.True(t, cfg.Spec.Compressed)
	assert.Equal(t, []string{cfg.Spec.Checksum, ""}, []string{cfg.Status.DeployedToPods[0].Checksum, cfg.Status.DeployedToPods[1].Checksum})
	assert.Equal(t, []string{`["new"]`, `["new"]`}, s.list(api.MapFiles, "status.deployedToPods.#.podName"))
	assert.Len(t, s.list(kube.Secrets, "metadata.name"), 2)
	for _, r := range []kube.Resource{api.Cfgs, api.MapFiles, api.GeneralFiles, api.CRTListFiles} {
		assert.NotContains(t, strings.Join(s.list(r, "@this"), ""), "hush")
		assert.NotContains(t, strings.Join(s.list(r, "@this"), ""), passwordHash)
	}

	loaded, err := Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
	require.NoError(t, err)
	assert.NotContains(t, loaded.Config.String(), passwordHash)
	assert.Contains(t, loaded.Config.String(), "userlist u")
	loaded.Config = b.Config
	assert.True(t, loaded.Equal(*b))

	assert.Empty(t, s.sync(sets, state))
	sets.forget()
	assert.Empty(t, s.sync(sets, state), "a recheck finds nothing to do")
	state.Bundle = sampleBundle("b.test be_b\n")
	assert.Equal(t, []string{
		"PATCH haproxy-map-host-map", "PATCH haproxy-map-host-map/status", "PATCH config-haproxycfg/status", "DELETE haproxy-map-host-map",
	}, s.sync(sets, state))
	for _, write := range s.sync(s.newSets(), state) {
		assert.Regexp(t, "^PATCH haproxy-.*/status$", write, "a new leader writes no content")
	}

	require.NoError(t, s.admin.Delete(t.Context(), s.ref(api.MapFiles, s.list(api.MapFiles, "metadata.name")[0]), ""))
	_, err = Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
	require.ErrorIs(t, err, ErrIncomplete)
	sets.forget()
	s.sync(sets, state)
	_, err = Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
	require.NoError(t, err)
}

func TestAFailedRenderStandsBesideTheValidOne(t *testing.T) {
	s := newScene(t)
	sets, state := s.newSets(), s.outputState(sampleBundle("good\n"))
	s.sync(sets, state)
	state.Failure = &Failure{*sampleBundle("bad\n"), "line 2: user a password " + passwordHash}
	for _, write := range s.sync(sets, state) {
		assert.Contains(t, write, api.InvalidSuffix)
	}
	reported := s.field(s.ref(api.Cfgs, "config-haproxycfg-invalid"), "status.validationError")
	assert.Contains(t, reported, "line 2")
	assert.NotContains(t, reported, passwordHash)
	assert.Equal(t, []string{"", "", "bad\n", "good\n"}, s.list(api.MapFiles, "spec.entries"))

	state.Failure = nil
	s.sync(s.newSets(), state)
	assert.Equal(t, []string{"config-haproxycfg"}, s.list(api.Cfgs, "metadata.name"))
	assert.Equal(t, []string{"", "good\n"}, s.list(api.MapFiles, "spec.entries"))
}

func TestOutputIsPacedRetriedAndFlushed(t *testing.T) {
	s := newScene(t)
	output := NewOutput(s.client, quiet)
	show := func(hosts string) {
		output.Update(func(state *OutputState) {
			*state = s.outputState(sampleBundle(hosts))
			state.Interval = time.Hour
		})
	}
	s.cutOff.Store(true)
	stop := s.run(output.Run)
	show("first\n")
	require.Eventually(t, func() bool { return s.refused.Load() > 0 }, patience, poll)
	s.cutOff.Store(false)
	s.await(s.ref(api.Cfgs, "config-haproxycfg"), "status.auxiliaryFiles.mapFiles.#", "2")

	show("second\n")
	time.Sleep(outputStatusGap + 2*outputDelay) // time enough for a write that must not happen
	assert.Equal(t, []string{"", "first\n"}, s.list(api.MapFiles, "spec.entries"))
	show("third\n")
	stop()
	assert.Equal(t, []string{"", "third\n"}, s.list(api.MapFiles, "spec.entries"))
}

// Limit: One published file
func TestAFileThatCannotBeStoredLeavesTheCommittedSetWhole(t *testing.T) {
	s := newScene(t)
	sets := s.newSets()
	s.sync(sets, s.outputState(sampleBundle("good\n")))
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, hosts := range []string{"second\n", "third\n"} {
		b := sampleBundle(hosts)
		b.Files[len(b.Files)-1].Content = bundle.NewText(string(noise))
		require.ErrorContains(t, sets.sync(t.Context(), s.outputState(b)), "publish ssl/a.pem as Secret")
	}
	assert.Equal(t, []string{"", "good\n", "third\n"}, s.list(api.MapFiles, "spec.entries"))
	loaded, err := Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
	require.NoError(t, err)
	assert.Equal(t, "good\n", loaded.Files[3].Content.String())
}

func TestSecretsThatDoNotFitInTheStatusAreFoundByLabel(t *testing.T) {
	s := newScene(t)
	sets, state := s.newSets(), s.outputState(sampleBundle("a.test \u0085\x7f\n"))
	sets.valid.listBudget = 1
	s.sync(sets, state)
	assert.Equal(t, "[2]", s.field(s.ref(api.Cfgs, "config-haproxycfg"), "status.auxiliaryFiles.[mapFiles.#,sslCertificates.#,secretFiles.#]"))
	assert.Empty(t, s.sync(sets, state))
	loaded, err := Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
	require.NoError(t, err)
	loaded.Config = state.Bundle.Config
	assert.True(t, loaded.Equal(*state.Bundle))

	require.NoError(t, s.admin.Delete(t.Context(), s.ref(kube.Secrets, s.list(kube.Secrets, "metadata.name")[0]), ""))
	_, err = Load(t.Context(), s.admin, s.owner.Namespace, s.owner.Name)
	require.ErrorIs(t, err, ErrIncomplete)
}
