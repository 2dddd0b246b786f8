package dataplane_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
)

var v34 = capabilities.Version{Major: 3, Minor: 4}

const plannedConfig = `# heading
global
  maxconn 100
userlist people
  user ann password $5$hash
defaults base
  mode http
defaults hashed from base
  balance source
frontend public
  bind :443 ssl crt-list general/list.txt
  bind :444 ssl crt folder/
  default_backend named
backend named from base
  use-server pinned if { path /p }
  server pinned 10.0.0.1:80
backend web from base
  server a 10.0.0.1:80 check
  server b 10.0.0.2:80 check
backend bysource from hashed
  server h 10.0.0.3:80
backend filled from base
  balance first
  server f1 10.0.0.1:80
  server f2 10.0.0.2:80
defaults
  mode tcp
listen tcp
  bind :25
  server l 10.0.0.4:25 tcp-ut 5s
backend plain
  server dns example.test:80
`

func configOf(text string) bundle.Bundle { return bundle.Bundle{Config: bundle.NewText(text)} }

func TestPlanForConfigurations(t *testing.T) {
	const (
		files, runtime, reload = dataplane.ModeFiles, dataplane.ModeRuntime, dataplane.ModeReload
		b, web, plain          = "  server b 10.0.0.2:80 check\n", "backend web from base\n", "backend plain\n"
	)
	for _, row := range []struct {
		old, new, version string
		mode              dataplane.Mode
		reason            string
	}{
		{"", "", "", dataplane.ModeNone, ""},
		{"# heading", "# other\n\n", "", files, "only in comments"},
		{"maxconn 100", "maxconn \t100 # note\r", "", files, "only in comments"},
		{"maxconn 100", "maxconn\v100\rthe rest is not read", "", files, "only in comments"},
		{web, "\"backend\" web from base\n", "", files, "only in comments"},
		{"maxconn 100", "maxconn 200", "", reload, "global: `maxconn` changed"},
		{"$5$hash", "$5$other", "", reload, "userlist people: `user` changed"},
		{"bind :25", "bind :26", "", reload, "listen tcp: `bind` changed"},
		{"userlist people", "userlist others", "", reload, "userlist others added"},
		{"# heading", "stray", "", reload, "the text before the first section added"},
		{"  mode tcp\n", "  mode tcp\n  default-server weight 2\n", "", reload, "defaults: `default-server` changed"},

		{"b 10.0.0.2:80", "b 10.0.0.9:81", "2.6", runtime, "server web/b moved to 10.0.0.9:81"},
		{"b 10.0.0.2:80", "b ipv6@[fd00::1]:80", "2.6", runtime, "moved"},
		{"b 10.0.0.2:80", "b host.test:80", "", reload, "not a literal"},
		{"b 10.0.0.2:80", "b 10.0.0.2", "", reload, "not a literal"},
		{"b 10.0.0.2:80", "b 0.0.0.0:80", "", reload, "not a literal"},
		{"example.test:80", "10.0.0.1:80", "", reload, "not a literal"},
		{"10.0.0.4:25", "10.0.0.5:25", "", runtime, "server tcp/l moved"},
		{"tcp-ut 5s", "tcp-ut 5s weight 2", "", reload, "changed"},
		{b, "", "2.6", runtime, "server web/b removed"},
		{b, b + b, "", reload, "two servers of one name"},
		{b, "  server b 10.0.0.2:80 check weight 0\n", "", runtime, "given weight 0"},
		{b, "  server b 10.0.0.2:80 check weight 50%\n", "", reload, "not a plain number"},
		{b, "  server b 10.0.0.2:80 check disabled\n", "", runtime, "web/b disabled"},
		{b, "  server b 10.0.0.2:80\n", "", reload, "`check` changed"},
		{b, b + "  server c 10.0.0.3:80 resolvers dns init-addr none\n", "2.6", runtime, "server web/c added at 10.0.0.3:80"},
		{b, b + "  server c host.test:80\n", "", reload, "not a literal"},
		{b, b + "  server c 10.0.0.3:80 max-reuse 1\n", "", reload, `does not take "max-reuse"`},
		{b, b + "  server c 10.0.0.3:80 cookie c\n", "2.6", reload, `does not take "cookie" on HAProxy 2.6`},
		{b, b + "  server c 10.0.0.3:80 cookie c\n", "3.0", runtime, "added"},
		{b, b + "  server c 10.0.0.3:80 init-state down\n", "3.0", reload, "init-state"},
		{b, b + "  server c 10.0.0.3:80 sni str(a;b)\n", "", reload, "special characters"},
		{b, b + "  server c 10.0.0.3:80 sni \"${NAME}\"\n", "", reload, "special characters"},
		{b, b + "  server c;d 10.0.0.3:80\n", "", reload, "not a plain one"},
		{b, b + "  server c\n", "", reload, "`server` changed"},
		{b, b + ".if 0\n  server c 10.0.0.3:80\n.endif\n", "", reload, "`.if` changed"},
		{b, b + "  retries 2\n", "", reload, "backend web: `retries` changed"},
		{web, web + "  default-server weight 4\n", "", runtime, "server web/a given weight 4"},
		{web, web + "  default-server ssl\n", "", reload, "`ssl` changed"},
		{web, "backend web from hashed\n", "", reload, "takes other defaults"},
		{"  server pinned 10.0.0.1:80\n", "", "", reload, "names it"},
		{"h 10.0.0.3:80", "h 10.0.0.4:80", "", runtime, "moved"},
		{"h 10.0.0.3:80", "h 10.0.0.3:80 weight 2", "", reload, "`balance source` is static"},
		{"server h ", "server i ", "", reload, "hash-type consistent"},
		{"f1 10.0.0.1:80\n", "f0 10.0.0.9:80\n  server f1 10.0.0.1:80\n", "", reload, "order of its servers"},
		{"f2 10.0.0.2:80\n", "f2 10.0.0.2:80\n  server f3 10.0.0.3:80\n", "", runtime, "added"},

		{web, "backend new from base\n  guid g\n  server s 10.0.0.1:80\n" + web, "", runtime, "backend new added"},
		{web, "backend new\n" + web, "", runtime, "backend new added"},
		{web, "backend new from base\n" + web, "3.2", reload, "only from 3.4"},
		{web, "backend new from base\n  retries 2\n" + web, "", reload, "`retries` of its own"},
		{web, "backend new from missing\n" + web, "", reload, "named defaults"},
		{plain, "backend new\n" + plain, "", reload, "named defaults"},
		{web, web + web, "", reload, "defined twice"},
		{plain + "  server dns example.test:80\n", "", "", runtime, "backend plain removed"},
		{plain + "  server dns example.test:80\n", "", "3.2", reload, "only from 3.4"},
		{"\nbackend named", "\nbackend renamed", "", reload, "backend named removed, but a rule names it"},
	} {
		t.Run(row.new, func(t *testing.T) {
			require.Contains(t, plannedConfig, row.old)
			version, err := capabilities.Parse(cmp.Or(row.version, "3.4"))
			require.NoError(t, err)
			got := new(dataplane.Planner).Plan(configOf(plannedConfig), configOf(strings.Replace(plannedConfig, row.old, row.new, 1)), version)
			reasons := strings.Join(got.Reasons, "\n")
			assert.Equal(t, row.mode, got.Mode, reasons)
			assert.Contains(t, reasons, row.reason)
			assert.NotContains(t, reasons, "$5$")
			if row.mode == runtime {
				serversOnly := !strings.Contains(reasons, "backend") && !strings.Contains(row.new, "default-server")
				assert.Equal(t, serversOnly, !got.NeedsCheck)
			}
		})
	}
}

func TestANewServerSettingNeedsACheck(t *testing.T) {
	const from = "backend b\n server a 10.0.0.1:80 maxconn 5\n"
	for keywords, want := range map[string]bool{"maxconn 5 weight 256 disabled": false, "maxconn unlimited": true, "weight 257": true, "ssl": true} {
		got := new(dataplane.Planner).Plan(configOf(from), configOf(from+" server b 10.0.0.2:80 "+keywords+"\n"), v34)
		assert.Equal(t, want, got.NeedsCheck, keywords)
	}
}

// Limit: Settings of a server that is added at runtime
func TestAServerMustFitInOneCommand(t *testing.T) {
	from := "backend b\n default-server"
	for i := range 29 {
		from += fmt.Sprintf(" set-proxy-v2-tlv-fmt(%d) x", 224+i)
	}
	from += "\n"
	for keywords, want := range map[string]dataplane.Mode{"tfo": dataplane.ModeRuntime, "tfo ssl": dataplane.ModeReload} {
		got := new(dataplane.Planner).Plan(configOf(from), configOf(from+" server s 10.0.0.1:80 "+keywords+"\n"), v34)
		assert.Equal(t, want, got.Mode, keywords)
	}
}

func TestMovingABackendMattersOnlyAcrossDefaults(t *testing.T) {
	filler := strings.Repeat("# filler\n", 1000)
	config := func(parts ...string) bundle.Bundle { return configOf(strings.Join(parts, filler)) }
	a, b, c, other := "backend a\n server s 10.0.0.1:1\n", "backend b\n", "backend c\n", "defaults\n mode tcp\n"
	from := config("defaults\n", a, b, other, c)
	assert.Equal(t, dataplane.ModeFiles, new(dataplane.Planner).Plan(from, config("defaults\n", b, a, other, c), v34).Mode)
	assert.Equal(t, dataplane.ModeReload, new(dataplane.Planner).Plan(from, config("defaults\n", b, other, c, a), v34).Mode)

	conditional := ".if defined(X)\nbackend a\n server s 10.0.0.1:1\n.endif\n"
	moved := strings.Replace(conditional, ":1", ":2", 1)
	assert.Equal(t, dataplane.ModeReload, new(dataplane.Planner).Plan(configOf(conditional), configOf(moved), v34).Mode)
}

func TestPlanForFiles(t *testing.T) {
	const absent = "<absent>"
	unordered := bundle.File{Path: "maps/m.map", Kind: bundle.Map}
	ordered := bundle.File{Path: "maps/m.map", Kind: bundle.Map, Ordered: true}
	general, list := bundle.File{Path: "general/f", Kind: bundle.General}, bundle.File{Path: "general/list.txt", Kind: bundle.CrtList}
	cert := func(path string) bundle.File { return bundle.File{Path: path, Kind: bundle.Cert} }
	for _, row := range []struct {
		file     bundle.File
		old, new string
		want     string
	}{
		{unordered, "a 1\nb 2\n", "c 3\nb 4\n", `runtime: map maps/m.map: "c" added; map maps/m.map: "b" changed; map maps/m.map: "a" removed`},
		{unordered, "a 1\nb 2\n", "# c\r\n  b\t2 \r\n\r\na 1", "file_only: map maps/m.map changed only in comments, spacing or order"},
		{unordered, "a 1\n", "a 1\na 2\n", "runtime: map maps/m.map replaced as a whole"},
		{unordered, "a 1\n", "a 1\x01\n", "reload: map maps/m.map has an entry that is too long for the socket or holds a control character"},
		{unordered, "a 1\n", "a " + strings.Repeat("x", 16000), "reload: map maps/m.map has an entry that is too long"},
		{unordered, absent, "a 1\n", "file_only: map maps/m.map added"},
		{ordered, "a 1\nb 2\nc 3\n", "a 9\nc 3\nd 4\n", `runtime: map maps/m.map: "d" added; map maps/m.map: "a" changed; map maps/m.map: "b" removed`},
		{ordered, "a 1\nb 2\n", "b 2\na 1\n", "runtime: map maps/m.map replaced as a whole"},
		{ordered, "b 2\n", "a 1\nb 2\n", "runtime: map maps/m.map replaced as a whole"},
		{bundle.File{Path: "secrets/m", Kind: bundle.SensitiveMap}, "", "token user\n", "runtime: map secrets/m: an entry added"},
		{general, "a", "b", "reload: file general/f changed, and HAProxy reads it only when it starts"},
		{general, "a", absent, "reload: file general/f removed"},
		{bundle.File{Path: "general/f", Kind: bundle.General, NoReload: true}, "a", "b", "file_only: file general/f changed"},
		{cert("certs/a.pem"), "a", "b", "runtime: cert certs/a.pem changed"},
		{cert("certs/a.pem"), absent, "b", "file_only: cert certs/a.pem added"},
		{cert("certs/a.pem"), "a", "\n", "reload: cert certs/a.pem is empty"},
		{cert("certs/a.pem.key"), "a", "b", "reload: cert certs/a.pem.key changed, and HAProxy reads it along with its certificate"},
		{cert("folder/a.pem"), absent, "b", "reload: cert folder/a.pem added, and a bind line loads it or its folder"},
		{list, "d.pem\n", "d.pem\na.pem [alpn h2] a.test\n", "runtime: crt-list general/list.txt: a.pem added"},
		{list, "d.pem\n", "a.pem\nd.pem\n", "reload: crt-list general/list.txt: its first entry, the default certificate, changed"},
		{list, "d.pem\na.pem x\n", "d.pem\na.pem x\nb.pem X\n", `reload: a.pem and b.pem both serve the name "x"`},
		{list, "d.pem\na.pem x\nb.pem x\n", "d.pem\nb.pem x\na.pem x\n", "reload: b.pem and a.pem both serve"},
	} {
		with := func(content string) bundle.Bundle {
			b := configOf(plannedConfig)
			if row.file.Content = bundle.NewText(content); content != absent {
				b.Files = []bundle.File{row.file}
			}
			return b
		}
		got := new(dataplane.Planner).Plan(with(row.old), with(row.new), v34)
		assert.Contains(t, fmt.Sprint(got.Mode, ": ", strings.Join(got.Reasons, "; ")), row.want)
		assert.True(t, got.NeedsCheck, row.want)
	}
}

// manyRoutes returns a bundle with n backends of two servers, and a map to them.
func manyRoutes(n int) bundle.Bundle {
	var config, hosts strings.Builder
	config.WriteString("global\n maxconn 100\ndefaults base\n mode http\n timeout client 1s\n timeout server 1s\n timeout connect 1s\n" +
		"frontend public from base\n bind unix@http.sock\n use_backend %[req.hdr(host),map(maps/hosts.map)]\n")
	for i := range n {
		fmt.Fprintf(&config, "backend b%05d from base\n  server a 127.1.%d.%d:80\n  server b 127.2.%[2]d.%[3]d:80\n", i, i/256, i%256)
		fmt.Fprintf(&hosts, "h%05d.test b%05[1]d\n", i)
	}
	return bundle.Bundle{
		Config: bundle.NewText(config.String()),
		Files:  []bundle.File{{Path: "maps/hosts.map", Kind: bundle.Map, Content: bundle.NewText(hosts.String())}},
	}
}

// insertAfter puts a line after the first that holds a marker.
func insertAfter(text bundle.Text, marker, line string) bundle.Text {
	s := text.String()
	at := strings.Index(s, marker)
	at += strings.IndexByte(s[at:], '\n') + 1
	return text.Replace(bundle.Edit{From: at, To: at, New: line})
}

func TestReasonsAreAtMostEight(t *testing.T) {
	got := new(dataplane.Planner).Plan(manyRoutes(0), manyRoutes(20), capabilities.Version{Major: 3})
	require.Len(t, got.Reasons, 8)
	assert.Equal(t, "and 13 more", got.Reasons[7])
	assert.Equal(t, []string{"first configuration"}, new(dataplane.Planner).Plan(bundle.Bundle{}, manyRoutes(1), v34).Reasons)
}

// What a Planner and a ServerIndex carry from step to step must never change
// an answer.
func TestIncrementalAnswersEqualFreshOnes(t *testing.T) {
	t.Parallel()
	lines := []string{
		"backend x%d\n", "backend y%d from base\n", "backend z%d from d1\n", " server s%d 10.0.0.1:80\n", " server t%d 10.0.0.2:80\n",
		" server u%d 10.0.0.3:80\n", "# %d\n",
	}
	for seed := range uint64(sized(3, 40)) {
		r := rand.New(rand.NewPCG(seed, 0))
		from := manyRoutes(150)
		from.Config = insertAfter(from.Config, "127.2.0.50:", "defaults d1\n balance source\n default-server weight 3\n")
		from.Config = insertAfter(from.Config, "127.2.0.100:", "defaults\n")
		var planner dataplane.Planner
		index := dataplane.NewServerIndex(from.Config)
		edit := func(text bundle.Text, line string) bundle.Text {
			e := bundle.Edit{From: text.LineStart(r.IntN(text.Len())), New: line}
			if e.To = e.From; r.IntN(3) == 0 {
				rest := text.Slice(e.From, text.Len())
				e.To, e.New = e.From+strings.IndexByte(rest, '\n')+1, ""
			}
			return text.Replace(e)
		}
		for step := range 60 {
			to := bundle.Bundle{Config: from.Config, Files: slices.Clone(from.Files)}
			for i := range 1 + r.IntN(2) {
				to.Config = edit(to.Config, fmt.Sprintf(lines[r.IntN(len(lines))], 2*step+i))
			}
			to.Files[0].Content = edit(to.Files[0].Content, fmt.Sprintf("h%05d.test x\n", r.IntN(400)))
			require.Equal(t, new(dataplane.Planner).Plan(from, to, v34), planner.Plan(from, to, v34), "seed %d, step %d", seed, step)

			next, fresh := index.Next(to.Config), dataplane.NewServerIndex(to.Config)
			require.Equal(t, fresh.Backends(), next.Backends())
			changed, ok := next.ChangedBackends(index)
			require.True(t, ok)
			for _, name := range append(index.Backends(), next.Backends()...) {
				require.True(t, reflect.DeepEqual(fresh.Backend(name), next.Backend(name)), name)
				require.Equal(t, !reflect.DeepEqual(index.Backend(name), next.Backend(name)), slices.Contains(changed, name), name)
			}
			from, index = to, next
		}
	}
}

func TestServerIndex(t *testing.T) {
	index := (*dataplane.ServerIndex)(nil).Next(bundle.NewText(
		"peers p\n server no 10.0.0.1:1\nbackend empty\n  listen l # note\n server v6 [::1]:80\n server bare host.test\n#server off 10.0.0.1:1\n"))
	assert.Equal(t, []string{"empty", "l"}, index.Backends())
	assert.Equal(t, map[string]bundle.Server{"v6": {Address: "::1", Port: new(80)}, "bare": {Address: "host.test"}}, index.Backend("l"))
	assert.NotNil(t, index.Backend("empty"))
	assert.Nil(t, index.Backend("p"))
}

func FuzzPlan(f *testing.F) {
	f.Add(plannedConfig, strings.ReplaceAll(plannedConfig, "10.0.0.2", "10.0.0.9"), "a 1\n", "a.pem [x y] b\n")
	f.Add("backend", "backend a from\n server s \"x\\", " #\n", "[")
	f.Fuzz(func(t *testing.T, oldConfig, newConfig, oldFile, newFile string) {
		with := func(config, file string) bundle.Bundle {
			text := bundle.NewText(file)
			return bundle.Bundle{Config: bundle.NewText(config), Files: []bundle.File{
				{Path: "a.pem", Kind: bundle.Cert, Content: text}, {Path: "l", Kind: bundle.CrtList, Content: text},
				{Path: "m", Kind: bundle.Map, Content: text, Ordered: true},
			}}
		}
		from, to := with(oldConfig, oldFile), with(newConfig, newFile)
		got := new(dataplane.Planner).Plan(from, to, v34)
		if oldConfig != "" {
			require.Equal(t, from.Equal(to), got.Mode == dataplane.ModeNone)
		}
		index := dataplane.NewServerIndex(from.Config)
		index.Backends()
		index.Next(to.Config).Backends()
		require.LessOrEqual(t, len(got.Reasons), 8)
	})
}

func ExamplePlanner() {
	old := bundle.NewText("backend web\n  server a 10.0.0.1:80\n")
	version := capabilities.Version{Major: 3, Minor: 2}
	var planner dataplane.Planner
	for _, config := range []string{
		"backend web\n  server a 10.0.0.1:80\n  server b 10.0.0.2:80\n",
		"backend web\n  retries 5\n  server a 10.0.0.1:80\n",
	} {
		plan := planner.Plan(bundle.Bundle{Config: old}, bundle.Bundle{Config: old.Update(config)}, version)
		fmt.Println(plan.Mode, plan.Reasons)
	}
	// Output:
	// runtime [server web/b added at 10.0.0.2:80]
	// reload [backend web: `retries` changed]
}
