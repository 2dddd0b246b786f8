package libraries_test

import (
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/internal/haproxytest"
	"github.com/platen-ingress/platen/libraries"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/templating/render"
	"github.com/platen-ingress/platen/templating/suite"
)

func TestValidationTests(t *testing.T) {
	t.Parallel()
	in, err := defaults()
	require.NoError(t, err)
	eachEnd(t, func(t *testing.T, binary haproxytest.Binary) {
		haproxy, err := sandbox.New(t.Context(), sandbox.Options{Binary: binary.Path})
		require.NoError(t, err)
		report, err := suite.Run(t.Context(), typedRenderer(t), in.Spec, suite.Options{HAProxy: haproxy})
		require.NoError(t, report.Err())
		require.NoError(t, err)
	})
}

func TestUnknownAndMissingLibraries(t *testing.T) {
	_, err := libraries.Library("ingres")
	require.ErrorIs(t, err, libraries.ErrUnknown)
	assert.ErrorContains(t, err, `did you mean "ingress"`)
	_, err = libraries.Watches("base", "ingress")
	assert.EqualError(t, err, "the bundled library ingress needs the library ssl too")
}

// Each library must load with no more than it says that it needs, and bring tests.
func TestEachLibraryStandsOnWhatItNeeds(t *testing.T) {
	for _, name := range libraries.Names() {
		names := slices.Clone(libraries.Names())
		for _, other := range slices.Backward(libraries.Names()) {
			fewer := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return n == other })
			if _, err := libraries.Watches(fewer...); err == nil && other != name {
				names = fewer
			}
		}
		config := &merge.Config{}
		config.Spec.WatchedResources, _ = libraries.Watches(names...)
		var chosen []*merge.Library
		for _, n := range names {
			library, err := libraries.Library(n)
			require.NoError(t, err)
			assert.NotEmpty(t, library.Spec.ValidationTests, n)
			chosen = append(chosen, library)
			config.Spec.LibraryRefs = append(config.Spec.LibraryRefs, merge.LibraryRef{Name: n, Revision: libraries.Revision})
		}
		assembled, _, err := merge.Assemble(config, chosen)
		require.NoError(t, err, name)
		renderer, err := render.New(&assembled.Spec, render.Options{})
		noTemplateError(t, err)
		_, err = renderer.Render(t.Context(), render.Input{})
		noTemplateError(t, err)
	}
}

func TestSchemasMakeNoDifference(t *testing.T) {
	in, err := defaults()
	require.NoError(t, err)
	untyped, err := render.New(in.Spec, render.Options{})
	noTemplateError(t, err)
	sites, _ := prepare(t, allScenarios())
	got, err := untyped.Render(t.Context(), inputFor(t, objectsOf(sites), nil))
	noTemplateError(t, err)
	want := renderObjects(t, objectsOf(sites), nil)
	assert.Equal(t, textsOf(want), textsOf(got))
	assert.Equal(t, want.Events, got.Events)
}

func admit(t *testing.T, objects []object, settings object, name string) error {
	in := inputFor(t, objects, settings)
	in.Admission = &render.Subject{Stores: []string{"ingresses"}, Namespace: "n", Name: name}
	_, err := typedRenderer(t).Render(t.Context(), in)
	return err
}

func TestAdmission(t *testing.T) {
	for cause, annotations := range map[string]notes{
		`proxy-body-size must be a size such as 8m, or 0 for no limit, not "unlimited"`: nginx("proxy-body-size", "unlimited"),
		`lists "10.0.0.300", which is no address or network`:                            haproxyIngress("allowlist-source-range", "10.0.0.300"),
		"outside the Ingress's own namespace":                                           haproxytech("auth-type", "basic-auth", "auth-secret", "other/users"),
		"needs the setting ingressPermissions.allowRawHAProxyConfig":                    haproxytech("backend-config-snippet", "retries 1"),
		"loopback or link-local":                                                        nginx("auth-url", "http://localhost/"),
		"the server timeout is set under both":                                          nginx("proxy-read-timeout", "1").and(haproxytech("timeout-server", "1s")),
	} {
		objects := []object{simpleIngress("bad", 0, annotations, "a"), simpleIngress("good", 1, nil, "a")}
		assert.ErrorContains(t, admit(t, objects, nil, "bad"), cause)
		assert.NoError(t, admit(t, objects, nil, "good"), "somebody else's fault")
		assert.NotContains(t, renderObjects(t, objects, nil).Config.String(), "retries 1")
	}

	// What may be mended by another object, or only deserves a warning, is let in.
	for _, annotations := range []notes{nginx("auth-type", "basic", "auth-secret", "later"), nginx("configuration-snippet", "x;", "misspelt", "")} {
		rival := ingressObject("n", "rival", 1, annotations, rule("a.test", prefix("/", "absent")))
		assert.NoError(t, admit(t, []object{simpleIngress("a", 0, nil, "a"), rival}, nil, "rival"))
	}
}

func TestClassesAndStatus(t *testing.T) {
	class := func(name, controller string, annotations notes) object {
		o := manifest("networking.k8s.io/v1", "IngressClass", "", name, object{"spec": object{"controller": controller}})
		metadata(o)["annotations"] = annotations
		return o
	}
	ofClass := func(name, class string, annotations notes) object {
		o := simpleIngress(name, 0, annotations, "a")
		spec(o)["ingressClassName"] = class
		return o
	}
	legacy, isDefault := notes{"kubernetes.io/ingress.class": "ours"}, notes{"ingressclass.kubernetes.io/is-default-class": "true"}
	public := serviceObject("system", "public")
	public["status"] = object{"loadBalancer": object{"ingress": []object{{"ip": "192.0.2.1"}, {"hostname": "lb.test"}}}}
	common := []object{
		public, serviceObject("n", "a"), ofClass("field", "ours", nil), simpleIngress("legacy", 0, legacy, "a"), simpleIngress("classless", 0, nil, "a"),
		ofClass("foreign", "theirs", legacy.and(nginx("proxy-body-size", "bad"))), ofClass("second", "second", nil), class("second", "example.test/us", nil),
	}
	for name, test := range map[string]struct {
		class object
		more  []object
		want  []string
	}{
		"by name":       {object{"name": "ours"}, []object{class("theirs", "x", isDefault)}, []string{"field", "legacy"}},
		"as default":    {object{"name": "ours"}, []object{class("ours", "x", isDefault)}, []string{"classless", "field", "legacy"}},
		"by controller": {object{"name": "ours", "controllerName": "example.test/us"}, nil, []string{"field", "legacy", "second"}},
		"every class":   {object{}, nil, []string{"classless", "field", "foreign", "legacy", "second"}},
	} {
		out := renderObjects(t, slices.Concat(common, test.more), object{"ingressClass": test.class, "publicService": object{"namespace": "system", "name": "public"}})
		var patched []string
		for _, patch := range out.StatusPatches {
			patched = append(patched, patch.Name)
			assert.Equal(t, object{"loadBalancer": object{"ingress": []any{object{"ip": "192.0.2.1"}, object{"hostname": "lb.test"}}}}, patch.Variants["deployed"])
		}
		assert.ElementsMatch(t, test.want, patched, name)
		assert.ElementsMatch(t, test.want, submatches(`(?m)^(\w+)\.test `, fileOf(t, out, "maps/host.map")), name)
		assert.Equal(t, slices.Contains(test.want, "foreign"), len(out.Events) > 0, name)
	}
	assert.Empty(t, renderObjects(t, common, nil).StatusPatches, "with no address, the status is left alone")
}

func TestExtensionPoints(t *testing.T) {
	t.Parallel()
	in, err := defaults()
	require.NoError(t, err)
	extended := *in.Spec
	extended.TemplateSnippets = maps.Clone(in.Spec.TemplateSnippets)
	for name, template := range map[string]string{
		"backend-directives-900-mine": `{% if ingress.Metadata.Annotations["example.test/tag"] != "" %}
{% serverOpts["flags"] = append(serverOpts["flags"], "maxconn 7") %}
http-request set-header X-Tag {{ quote_format(join_key(" ", ns, name, svcName, port, path.Path)) }}
http-request set-header X-Service {{ quote_format(path.Backend.Service.Name) }}
{% end %}`,
		"frontend-filters-450-mine":       "http-request set-header X-Seen %[var(txn.host_match)]%[var(txn.path)],%[var(txn.backend_name)]",
		"log-fields-500-mine":             `"mine":"%[str(yes)]"`,
		"map-host-900-mine":               "mine.test mine\n",
		"map-path-prefix-900-mine":        "mine/ BACKEND:mine\nmine/split/ MULTIBACKEND:2:split\n",
		"map-path-regex-900-mine":         "^mine/[0-9]+$ BACKEND:n_a_80\n",
		"map-weighted-backend-900-mine":   "0:split mine\n1:split n_a_80\n",
		"map-body-size-900-mine":          "n_b_80 10\n",
		"map-request-buffering-900-mine":  "n_b_80 off\n",
		"map-path-rewrite-900-mine":       "n_b_80 /moved\n",
		"map-reqhdr-host-900-mine":        "n_b_80 inner.test\n",
		"map-reqhdr-xfwd-prefix-900-mine": "n_b_80 /a%20b\n",
		"map-reqhdr-connection-900-mine":  "n_b_80 close\n",
		"backends-900-mine":               "backend mine\n    http-request return status 218\n",
	} {
		extended.TemplateSnippets[name] = merge.Snippet{Template: template}
	}
	renderer, err := render.New(&extended, render.Options{Schemas: in.Schemas})
	noTemplateError(t, err)
	p := newProxy(t, haproxytest.Oldest(t), nil)
	p.session = renderer.NewSession()
	catchAll := ingressObject("n", "rest", 0, notes{"example.test/tag": "1"}, object{"host": "rest.test"})
	spec(catchAll)["defaultBackend"] = backend("a")
	p.apply(t, serviceObject("n", "a"), sliceObject("n", "a", "a", serve(t, echo("a")), nil), catchAll,
		serviceObject("n", "b"), sliceObject("n", "b", "b", serve(t, echo("b")), nil), simpleIngress("mapped", 0, nil, "b"),
		simpleIngress("plain", 0, nil, "a"), simpleIngress("tagged", 0, notes{"example.test/tag": "1"}, "a"))

	p.get(t, "tagged.test", "/").reaches("a").carrying("X-Tag", "n tagged a 80 /")
	p.get(t, "plain.test", "/x").reaches("a").carrying("X-Tag", "").carrying("X-Seen", "plain.test/x,n_a_80")
	p.get(t, "rest.test", "/").reaches("a").carrying("X-Service", "a")
	assert.Len(t, submatches("(maxconn 7)", p.out.Config.String()), 2)
	p.get(t, "mapped.test", "/x?q").post(10).reaches("b").at("/moved?q").
		carrying("Host", "inner.test").carrying("X-Forwarded-Prefix", "/a b").carrying("Connection", "close")
	assert.Equal(t, 413, p.get(t, "mapped.test", "/").announcing(11))
	p.get(t, "plain.test", "/x").post(11).reaches("a").at("/x").carrying("Host", "plain.test")
	p.get(t, "mine.test", "/x").gets(218)
	p.get(t, "mine.test", "/12").reaches("a")
	assert.Len(t, p.get(t, "mine.test", "/split").tally(40), 2)
	assert.Equal(t, "yes", p.get(t, "mine.test", "/x").logged()["mine"])
}

func TestGovernance(t *testing.T) {
	const size = "$.metadata.annotations['" + nginxPrefix + "proxy-body-size']"
	settings := object{"governance": object{"rules": object{
		"body":  object{"path": size, "default": "1k", "max": "2k", "min": 1, "unit": "bytes", "clamp": true},
		"hosts": object{"path": "$.spec.rules[*].host", "required": true, "pattern": `[a-z]+\.test`, "message": "Ask the platform team."},
		"owner": object{"path": "$.metadata.labels.owner", "required": true, "enforcement": "audit", "exemptNamespaces": []any{"other"}},
		"type":  object{"resource": "services", "path": "$.spec.type", "allowed": []any{"ClusterIP"}, "enforcement": "audit"},
	}}}
	objects := []object{
		serviceObject("n", "a"), sliceObject("n", "a", "a", netip.MustParseAddrPort("127.0.0.1:1"), nil), externalNameObject("n", "outside", "x.test"),
		simpleIngress("plain", 0, nil, "a"), simpleIngress("greedy", 0, nginx("proxy-body-size", "1g"), "a"),
		ingressObject("n", "squatter", 0, nil, rule("fine.test", prefix("/", "a")), rule("", prefix("/", "a"))), ingressObject("other", "exempt", 0, nil),
	}
	out := renderObjects(t, objects, settings)
	assert.Subset(t, submatches(`(?m)^(.+)$`, fileOf(t, out, "maps/settings.map")), []string{"n/plain|body.max 1024", "n/greedy|body.max 2048"})
	assert.NotContains(t, fileOf(t, out, "maps/path-prefix.map"), "squatter")
	assert.Subset(t, eventsOf(out, "n"), []string{
		"greedy GovernanceClamped: " + size + " is taken to be 2k",
		"plain GovernanceAudit: rule owner: $.metadata.labels.owner is required",
		"outside GovernanceAudit: rule type: $.spec.type must be one of ClusterIP",
		"squatter GovernanceRejected: rule hosts: $.spec.rules[1].host is required. Ask the platform team.",
	})
	assert.NotRegexp(t, "Governance", eventsOf(out, "other"))
	assert.ErrorContains(t, admit(t, objects, settings, "squatter"), "rule hosts")
	assert.NoError(t, admit(t, objects, settings, "greedy"))
}

// With no object about, so that it is the configuration that is refused.
func TestSlipsInSettingsAreRefused(t *testing.T) {
	slip := func(key string, value any) object {
		rule := object{"path": "$.spec"}
		rule[key] = value
		return object{"governance": object{"rules": object{"slip": rule}}}
	}
	for want, settings := range map[string]object{
		`governance rule slip: unknown key "requierd"`:    slip("requierd", true),
		`nothing is watched under the alias "ingress"`:    slip("resource", "ingress"),
		"required must be true or false":                  slip("required", "true"),
		"allowed must be a list":                          slip("allowed", "a"),
		"missing closing )":                               slip("pattern", "("),
		"invalid path":                                    slip("path", "$.spec.["),
		"proxyProtocol.enabled must be true or false":     {"proxyProtocol": object{"enabled": "false"}},
		"ingressDefaultHTTPS must be true or false":       {"ingressDefaultHTTPS": "false"},
		"ingressDefaultSSLRedirect must be true or false": {"ingressDefaultSSLRedirect": "true"},
	} {
		_, err := typedRenderer(t).Render(t.Context(), inputFor(t, nil, settings))
		assert.ErrorContains(t, err, want)
	}
	renderObjects(t, nil, slip("required", true))
}
