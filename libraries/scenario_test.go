package libraries_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

// A scenario makes its objects, and gives a function that sends its requests. Many scenarios share
// one HAProxy, each with a namespace and a host of its own.
type scenario func(*site) (check func())

// A site is a scenario's part of the cluster. It starts with the Services a and b.
type site struct {
	t        testing.TB
	ns, host string
	objects  []object
	proxy    *proxy
	events   []string // the patterns of the Events that are expected
}

func (s *site) add(o object) object {
	s.objects = append(s.objects, o)
	return o
}

// service adds a Service with port 80, and an EndpointSlice for each address.
func (s *site) service(name string, addresses ...netip.AddrPort) object {
	for i, address := range addresses {
		s.add(sliceObject(s.ns, fmt.Sprint(name, i), name, address, nil))
	}
	return s.add(serviceObject(s.ns, name))
}

// pair adds the Service "pair", whose endpoints are the apps one and two.
func (s *site) pair() { s.service("pair", serve(s.t, echo("one")), serve(s.t, echo("two"))) }

// rules adds an Ingress that is younger than those before it.
func (s *site) rules(annotations notes, rules ...object) object {
	// The names run backwards, so that their order cannot pass for age.
	return s.add(ingressObject(s.ns, fmt.Sprint("i", 999-len(s.objects)), len(s.objects), annotations, rules...))
}

// ingress adds an Ingress for the site's host. Without paths, all go to Service a.
func (s *site) ingress(annotations notes, paths ...object) object {
	if len(paths) == 0 {
		paths = []object{prefix("/", "a")}
	}
	return s.rules(annotations, rule(s.host, paths...))
}

func (s *site) secret(name string, pairs ...string) { s.add(secretObject(s.ns, name, pairs...)) }

// certificate adds a Secret with a self-signed certificate, which is also its ca.crt. Its common name is the Secret's name.
func (s *site) certificate(name string, hosts ...string) (cert, key string) {
	cert, key = haproxytest.Certificate(s.t, name, hosts...)
	s.secret(name, "tls.crt", cert, "tls.key", key, "ca.crt", cert)
	return cert, key
}

func (s *site) client(name string) tls.Certificate {
	cert, key := s.certificate(name)
	return keyPair(s.t, cert, key)
}

// reports expects an Event. Any that is not expected fails the scenario, but for AnnotationDiffers.
func (s *site) reports(patterns ...string) { s.events = append(s.events, patterns...) }

func (s *site) get(target string) request { return s.proxy.get(s.t, s.host, target) }

// backends gives the site's backend sections, each after its profile.
func (s *site) backends() string {
	config, text := s.proxy.out.Config.String(), ""
	for _, m := range regexp.MustCompile(`(?m)^backend `+s.ns+`_\S+ from (\S+)\n(?: .*\n)*`).FindAllStringSubmatch(config, -1) {
		text += regexp.MustCompile(`(?m)^defaults `+m[1]+` .*\n(?: .*\n)*`).FindString(config) + m[0]
	}
	return text
}

// configures checks the text of the settings.
func (s *site) configures(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		assert.Contains(s.t, s.backends(), text)
	}
}

func (s *site) checkEvents() {
	events := eventsOf(s.proxy.out, s.ns)
	for _, pattern := range s.events {
		assert.True(s.t, slices.ContainsFunc(events, regexp.MustCompile(pattern).MatchString), "no Event matches %q in %q", pattern, events)
	}
	for _, event := range events {
		expected := slices.ContainsFunc(s.events, func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(event) })
		assert.True(s.t, expected || strings.Contains(event, " AnnotationDiffers: "), "unexpected Event %s", event)
	}
}

// prepare runs the first half of each scenario, in name order.
func prepare(t testing.TB, scenarios map[string]scenario) (sites []*site, checks []func()) {
	a, b := serve(t, echo("a")), serve(t, echo("b"))
	for i, name := range slices.Sorted(maps.Keys(scenarios)) {
		s := &site{t: t, ns: fmt.Sprint("s", i), host: fmt.Sprintf("s%d.test", i)}
		s.service("a", a)
		s.service("b", b)
		sites, checks = append(sites, s), append(checks, scenarios[name](s))
	}
	return sites, checks
}

func objectsOf(sites []*site) (objects []object) {
	for _, s := range sites {
		objects = append(objects, s.objects...)
	}
	return objects
}

// play runs scenarios on one HAProxy.
func play(t *testing.T, binary haproxytest.Binary, settings object, scenarios map[string]scenario) {
	sites, checks := prepare(t, scenarios)
	p := newProxy(t, binary, settings)
	p.apply(t, objectsOf(sites)...)
	for i, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sites[i].t, sites[i].proxy = t, p
			sites[i].checkEvents()
			checks[i]()
		})
	}
}

// playOne runs a scenario that needs an HAProxy of its own.
func playOne(t *testing.T, settings object, s scenario) {
	t.Parallel()
	eachEnd(t, func(t *testing.T, binary haproxytest.Binary) { play(t, binary, settings, map[string]scenario{"": s}) })
}

// allScenarios are those that can share an HAProxy.
func allScenarios() map[string]scenario {
	all := map[string]scenario{}
	for group, scenarios := range map[string]map[string]scenario{
		"matching": matchingScenarios, "endpoints": endpointScenarios, "tls": tlsScenarios,
		"nginx": nginxScenarios, "nginx access": nginxAccessScenarios,
		"haproxytech": haproxytechScenarios, "haproxy-ingress": haproxyIngressScenarios, "backends": backendScenarios,
	} {
		for name, s := range scenarios {
			all[group+"/"+name] = s
		}
	}
	return all
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		t.Parallel()
		play(t, binary, object{"ingressPermissions": object{"allowRawHAProxyConfig": true}}, allScenarios())
	})
}
