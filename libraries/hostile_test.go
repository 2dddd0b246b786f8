package libraries_test

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

var hostileRounds = flag.Int("hostile-rounds", 3, "rounds of TestHostileText on each HAProxy")

// Each piece of hostile text tries to make this a directive, or a map's key. It is no host name, which a tenant may claim.
const marker = "pwned@"

var hostilePieces = []string{
	"\n" + marker + " on\n", "\r\n    " + marker, "\r" + marker, "\n.if " + marker, "\n\n", "\x00", "\t" + marker, " " + marker + " ", "\u2028", "\xff", "é",
	"'", `"`, "\\", `\n`, `\x0a`, "#", " #", ";", ",", ":", "|", "!", "*", "?", "&", "<<", "..", "/../", "//", "%", "%0a", "%00", "%[env(HOME)]", "%[" + marker + "]", "%{+Q}",
	"$", "${" + marker + "}", "$HOME", "$1", "{", "}", "{" + marker + "}", "{hdr=cookie}", " } || { always_true", " if TRUE", "(", ")", ")|(", "[", "]", "(?", ".*", "|.*",
	"victim.test", "victim/i|deny", "-1", "0", "99999999999999999999", strings.Repeat("é", 1500), strings.Repeat("/ "+marker, 3000),
}

// spoil mixes hostile pieces into a text, which often leaves enough of it to get past a careless check.
func spoil(random *rand.Rand, text string) string {
	if random.IntN(6) == 0 {
		text = ""
	}
	for range 1 + random.IntN(2) {
		at := []int{0, len(text), len(text), random.IntN(len(text) + 1)}[random.IntN(4)]
		text = text[:at] + hostilePieces[random.IntN(len(hostilePieces))] + text[at:]
	}
	return text
}

// spoilFields spoils each string below a value with the given chance.
func spoilFields(random *rand.Rand, value any, chance float64) any {
	switch v := value.(type) {
	case string:
		if random.Float64() < chance {
			return spoil(random, v)
		}
	case []any:
		for i := range v {
			v[i] = spoilFields(random, v[i], chance)
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = spoilFields(random, v[key], chance)
		}
	}
	return value
}

// spoilObject gives a copy in which all that a tenant writes may be spoilt: name, annotations, spec, endpoints and data.
func spoilObject(t *testing.T, random *rand.Rand, original object) (o object) {
	data, err := json.Marshal(original)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &o))
	spoilFields(random, metadata(o)["annotations"], 0.35)
	for _, field := range []string{"spec", "endpoints", "ports"} {
		spoilFields(random, o[field], 0.05)
	}
	keepOnLoopback(original, o)
	if o["kind"] == "Ingress" && random.IntN(10) == 0 {
		metadata(o)["name"] = metadata(o)["name"].(string) + spoil(random, "")
	}
	if endpoints, ok := o["endpoints"].([]any); ok && random.IntN(3) == 0 {
		endpoints[0].(object)["targetRef"] = object{"name": spoil(random, "pod")}
	}
	if o["kind"] == "Secret" && random.IntN(3) == 0 {
		maps.Copy(o["data"].(object), secretObject("", "", "auth", spoil(random, "ann")+":"+bcryptHash, spoil(random, "bob"), bcryptHash)["data"].(object))
	}
	return o
}

// keepOnLoopback undoes spoiling that made another valid address or port, to which health checks would go.
func keepOnLoopback(original, o object) {
	if endpoints, ok := o["endpoints"].([]any); ok {
		addresses := endpoints[0].(object)["addresses"].([]any)
		if net.ParseIP(addresses[0].(string)) != nil {
			addresses[0] = original["endpoints"].([]object)[0]["addresses"].([]string)[0]
		}
	}
	annotations, _ := metadata(o)["annotations"].(object)
	for _, name := range []string{"agent-check-addr", "agent-check-port", "health-check-port"} {
		if value, ok := annotations[ingressPrefix+name].(string); ok && strings.Trim(value, "0123456789.: \t\r\n\u2028") == "" {
			annotations[ingressPrefix+name] = metadata(original)["annotations"].(notes)[ingressPrefix+name]
		}
	}
}

// directivesOf gives the first word of each line of a configuration and, for rules, the second.
func directivesOf(config string) []string {
	return slices.Compact(slices.Sorted(slices.Values(submatches(`(?m)^[ \t]*((?:http-\S+ )?[^\s#]+)`, config))))
}

// TestHostileText spoils the objects of every scenario, so every annotation is among them, in company that makes it count.
func TestHostileText(t *testing.T) {
	t.Parallel()
	eachEnd(t, func(t *testing.T, binary haproxytest.Binary) {
		sites, _ := prepare(t, allScenarios())
		clean := objectsOf(sites)
		p := newProxy(t, binary, nil)
		known := directivesOf(renderObjects(t, clean, p.settings).Config.String())
		cert, key := haproxytest.Certificate(t, "victim")
		victims := []object{
			serviceObject("victim", "a"), sliceObject("victim", "a", "a", serve(t, echo("victim")), nil), secretObject("victim", "tls", "tls.crt", cert, "tls.key", key),
			withTLS(ingressObject("victim", "i", -2, nil, rule("victim.test", prefix("/", "a"))), "tls", "victim.test"),
			ingressObject("victim", "guarded", -1, nginx("allowlist-source-range", "127.0.0.2", "rewrite-target", "/$1"), rule("victim.test", specific("/guarded/(.*)", "a"))),
		}

		for round := range *hostileRounds {
			random := rand.New(rand.NewPCG(uint64(round), uint64(binary.Version.Major)))
			objects := slices.Clone(victims)
			for _, o := range clean {
				objects = append(objects, spoilObject(t, random, o))
			}
			p.apply(t, objects...) // with `haproxy -c`

			assert.Empty(t, slices.DeleteFunc(directivesOf(p.out.Config.String()), func(d string) bool { return slices.Contains(known, d) }), "round %d", round)
			for _, file := range p.out.Files {
				if !strings.HasPrefix(file.Path, "maps/") {
					continue
				}
				for line := range strings.Lines(file.Content.String()) {
					require.Regexp(t, mapLine, line, "round %d, %s", round, file.Path)
					require.Less(t, len(line), 15000)
					require.False(t, strings.HasPrefix(line, marker+" "), "round %d, %s: %s", round, file.Path, line)
				}
			}
			for _, event := range p.out.Events {
				require.NotEqual(t, "victim", event.Namespace, event.Message)
			}
			p.get(t, "victim.test", "/x?y").tls().reaches("victim").at("/x?y").under("victim").carrying("Host", "victim.test")
			p.get(t, "victim.test", "/guarded/x").from("127.0.0.2").reaches("victim").at("/x")
			p.get(t, "victim.test", "/guarded/x").gets(403)
		}
	})
}

// mapLine is one key and one value, in printable ASCII.
var mapLine = regexp.MustCompile(`^([!-"$-~][!-~]* [!-~]+)?\n$`)
