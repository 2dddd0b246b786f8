package languagetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// prelude declares what the reference's examples take for granted.
const prelude = `{%%
	var ing = resources.ingresses.GetSingle("shop", "web")
	var ingresses = resources.ingresses.List()
	var route = resources.routes.GetSingle("shop", "cart")
	var secret = resources.secrets.GetSingle("shop", "login")
	var slices = resources.endpoints.Fetch("shop", "web")
	var pods = resources.pods.List()
	var rules = ing.spec.rules
	var annotations = ing.metadata.annotations
	type Route struct { Name string; Rank int; Tls bool }
	var routes = []Route{{"b", 2, true}, {"a", 10, false}, {"c", 2, true}}
	var loose = []any{map[string]any{"id": "x", "n": 2, "a.b": 1}, map[string]any{"id": "y", "n": 10, "a": map[string]any{"b": 1}}}
	var nothing any
%%}`

// pruned drops the declarations of the prelude that a template does not need.
func pruned(template string) string {
	rest, found := strings.CutPrefix(template, prelude)
	if !found {
		return template
	}
	lines := strings.Split(prelude, "\n")
	needed := ""
	for _, line := range slices.Backward(lines[1 : len(lines)-1]) {
		if name := strings.Fields(line)[1]; slices.Contains(word.FindAllString(needed+rest, -1), name) {
			needed = line + "\n" + needed
		}
	}
	return "{%%\n" + needed + "%%}" + rest
}

var word = regexp.MustCompile(`\.?\w+`)

// A call is one use of a function, with its arguments parted by " ; ". It is run as a plain call
// and as a pipe stage, and want is the JSON of its result.
type call struct {
	args, want string
	then       string // further stages
	only       style
	err        string
}

// referenceFunctions has every function of the template reference that gives a value.
var referenceFunctions = map[string][]call{
	"fallback": {
		{args: `nothing ; 80`, want: `80`}, {args: `"" ; "x"`, want: `""`}, {args: `0 ; 1`, want: `0`}, {args: `false ; true`, want: `false`},
		{args: `dig(rules[0].http.paths[1].backend.service, "port", "number") ; 80`, want: `80`},
		{args: `rules[0].http.paths[0].backend.service.port.number ; 1`, want: `80`},
		{args: `resources.services.GetSingle("no", "such") ; "absent"`, want: `"absent"`},
	},
	"coalesce": {{args: `nothing ; "default"`, want: `"default"`}, {args: `"set" ; "default"`, want: `"set"`}},
	"dig": {
		{args: `ing ; "metadata" ; "annotations"`, want: `{"example.com/auth":"user:pass:word","example.com/port":"8080"}`},
		{args: `ing ; "metadata" ; "labels" ; "tier"`, want: `"front"`}, {args: `ing ; "metadata" ; "generation"`, want: `3`},
		{args: `ing ; "spec" ; "defaultBackend"`, want: `null`}, {args: `ing ; "no" ; "such"`, want: `null`}, {args: `nothing ; "a"`, want: `null`},
		{args: `rules[1] ; "host"`, want: `null`}, {args: `ing ; "metadata" ; "name" ; "deeper"`, want: `null`},
		{args: `route.spec.rules[0].backendRefs[0] ; "weight"`, want: `0`}, {args: `route.spec.rules[1].backendRefs[0] ; "weight"`, want: `null`},
		{args: `slices[0].endpoints[1] ; "conditions" ; "ready"`, want: `false`}, {args: `slices[1].endpoints[0] ; "conditions" ; "ready"`, want: `null`},
	},
	"toSlice": {
		{args: `nothing`, want: `[]`}, {args: `[]string{"a"}`, want: `["a"]`}, {args: `"text"`, want: `[]`},
		{args: `ing.spec.rules`, then: `map(r => dig(r, "host"))`, want: `["Shop.Example",null]`},
	},
	"to_str_map": {
		{args: `route.metadata.labels`, want: `{"app":"cart"}`}, {args: `route.Metadata.Labels`, want: `{"app":"cart"}`, only: typed},
		{args: `map[string]any{"n": 1, "on": true}`, want: `{"n":"1","on":"true"}`}, {args: `nothing`, want: `{}`},
	},
	"shard_slice": {
		{args: `seq(7) ; 0 ; 3`, want: `[0,1,2]`}, {args: `seq(7) ; 1 ; 3`, want: `[3,4]`}, {args: `seq(7) ; 2 ; 3`, want: `[5,6]`},
		{args: `seq(1) ; 2 ; 3`, then: `toSlice()`, want: `[]`}, {args: `ingresses ; 1 ; 2`, then: `map(i => i.metadata.name)`, want: `["web"]`},
	},
	"tostring": {
		{args: `80`, want: `"80"`}, {args: `nothing`, want: `""`}, {args: `1e21`, want: `"1000000000000000000000"`},
		{args: `2.50`, want: `"2.5"`}, {args: `true`, want: `"true"`},
	},
	"toint": {
		{args: `annotations["example.com/port"]`, want: `8080`}, {args: `"80x"`, want: `0`}, {args: `nothing`, want: `0`},
		{args: `3.9`, want: `3`}, {args: `"-7"`, want: `-7`},
	},
	"tofloat": {{args: `"1.5"`, want: `1.5`}, {args: `2`, want: `2`}, {args: `"x"`, want: `0`}, {args: `nothing`, want: `0`}},
	"keys": {
		{args: `annotations`, want: `["example.com/auth","example.com/port"]`}, {args: `nothing`, want: `[]`},
		{args: `map[string]int{"b": 1, "a": 2}`, want: `["a","b"]`}, {args: `ing.spec`, want: `["ingressClassName","rules","tls"]`},
		{args: `7`, err: "want a map"},
	},
	"merge": {
		{args: `map[string]any{"a": 1, "b": 1} ; map[string]any{"b": 2}`, want: `{"a":1,"b":2}`},
		{args: `route.metadata.labels ; nothing`, want: `{"app":"cart"}`},
	},
	"toLower":        {{args: `rules[0].host`, want: `"shop.example"`}, {args: `nothing`, want: `""`}},
	"toUpper":        {{args: `"é1a"`, want: `"É1A"`}},
	"replace":        {{args: `"a.b.c" ; "." ; "_"`, want: `"a_b_c"`}},
	"split":          {{args: `"a,b" ; ","`, want: `["a","b"]`}},
	"join":           {{args: `[]string{"a", "b"} ; ", "`, want: `"a, b"`}, {args: `[]any{1, "b"} ; "-"`, want: `"1-b"`}, {args: `nothing ; ","`, want: `""`}},
	"strip":          {{args: `" a b\n"`, want: `"a b"`}},
	"trim":           {{args: `"/a/b/" ; "/"`, want: `"a/b"`}},
	"hasPrefix":      {{args: `"/api" ; "/a"`, want: `true`}, {args: `"/api" ; "a"`, want: `false`}},
	"hasSuffix":      {{args: `"a.pem" ; ".pem"`, want: `true`}},
	"first_seen":     {{args: `"backend" ; ing.metadata.namespace ; 80`, want: `true`}},
	"sanitize_regex": {{args: `"a.b*(c)"`, want: `"a\\.b\\*\\(c\\)"`}},
	"regex_search": {
		{args: `"my-ssl-passthrough" ; "ssl.*passthrough"`, want: `true`}, {args: `8080 ; 80`, want: `true`}, {args: `nothing ; "."`, want: `false`},
		{args: `"a" ; "(?=a)"`, err: "regexp"}, {args: `"a" ; ing.metadata.name + "("`, err: "missing closing )"},
	},
	"semver_gte": {
		{args: `extraContext.haproxyVersion ; "3.3"`, want: `false`}, {args: `"3.10" ; "3.3"`, want: `true`}, {args: `"v3.3.1-dev" ; "3.3.9"`, want: `true`},
		{args: `3.0 ; "3.0"`, want: `true`}, {args: `nothing ; "2.0"`, want: `false`},
	},
	"fail":       {{args: `"missing required annotation"`, err: "missing required annotation"}},
	"b64decode":  {{args: `secret.data.password`, want: `"hunter2"`}, {args: `nothing`, want: `""`}, {args: `"%"`, want: `""`}},
	"b64encode":  {{args: `"hunter2"`, want: `"aHVudGVyMg=="`}, {args: `80`, want: `"ODA="`}},
	"untar_gz":   {{args: `"not an archive"`, want: `{}`}},
	"glob_match": {{args: `templateSnippets ; "backend-*"`, want: `["backend-a","backend-b"]`}, {args: `[]any{"a1", "b1", "a22"} ; "[a-b]?"`, want: `["a1","b1"]`}},
	"map_extract": {
		{args: `loose ; "id"`, want: `["x","y"]`}, {args: `ingresses ; "metadata.name"`, want: `["posts","web"]`}, {args: `nothing ; "a"`, want: `[]`},
	},
	"indent": {
		{args: `render "lines" ; 2`, want: `"one\n  two\n\n  three"`}, {args: `"a\nb\n" ; "# " ; true`, want: `"# a\n# b\n"`},
		{args: `"a\n\nb" ; 1 ; false ; true`, want: `"a\n \n b"`}, {args: `"a" ; -1`, err: "width"},
	},
	"debug":     {{args: `[]int{1} ; "routes"`, want: `"# DEBUG routes:\n# [\n#   1\n# ]\n"`}, {args: `1 ; "a\nbind"`, want: `"# DEBUG a bind:\n# 1\n"`}},
	"toJSON":    {{args: `ing.spec.tls`, want: `"[{\"hosts\":[\"shop.example\"],\"secretName\":\"shop-tls\"}]"`}, {args: `nothing`, want: `"null"`}},
	"basename":  {{args: `"maps/host.map"`, want: `"host.map"`}, {args: `"a/b/"`, want: `"b"`}},
	"namespace": {{args: `map[string]any{"n": 0}`, want: `{"n":0}`}},
	"isNil": {
		{args: `nothing`, want: `true`}, {args: `currentConfig`, want: `false`}, {args: `currentConfig.ServerIndex["web"]["s2"].Port`, want: `true`},
		{args: `resources.services.GetSingle("no", "such")`, want: `true`}, {args: `""`, want: `false`},
	},
	"strings_contains": {{args: `8080 ; 80`, want: `true`}, {args: `nothing ; "a"`, want: `false`}},
	"strings_split":    {{args: `loose[0]["id"] ; ","`, want: `["x"]`}},
	"strings_splitn":   {{args: `annotations["example.com/auth"] ; ":" ; 2`, want: `["user","pass:word"]`}},
	"strings_trim":     {{args: `"\t a "`, want: `"a"`}},
	"strings_lower":    {{args: `true`, want: `"true"`}, {args: `dig(rules[0], "host")`, want: `"shop.example"`}},
	"strings_replace":  {{args: `8080 ; 0 ; 1`, want: `"8181"`}},
	"title":            {{args: `"round robin"`, want: `"Round Robin"`}},
	"isdigit":          {{args: `"080"`, want: `true`}, {args: `""`, want: `false`}, {args: `"-1"`, want: `false`}, {args: `"٣"`, want: `false`}},
	"toStringSlice":    {{args: `[]any{"a", 1, nil}`, want: `["a","1",""]`}, {args: `route.spec.hostnames`, want: `["shop.example"]`}},
	"sort_strings":     {{args: `[]any{2, 10}`, want: `["10","2"]`}, {args: `keys(ing.metadata.labels)`, want: `["team","tier"]`}},
	"sort_ints":        {{args: `[]any{10, "2", "http"}`, want: `[0,2,10]`}},
	"ceil":             {{args: `tofloat(9) / 4`, want: `3`}, {args: `-1.5`, want: `-1`}},
	"seq":              {{args: `3`, want: `[0,1,2]`}, {args: `-1`, want: `[]`}},
	"append": {
		{args: `[]int{1} ; 2 ; 3`, want: `[1,2,3]`}, {args: `[]int{1} ; seq(2)...`, want: `[1,0,1]`}, {args: `nothing ; "a"`, want: `["a"]`},
		{args: `map[string]any{"hosts": []any{"a"}}["hosts"].([]any) ; "b"`, want: `["a","b"]`}, {args: `[]any{} ; []string{"a"}...`, err: "[]string"},
	},
	"dig_string": {
		{args: `ing ; "" ; "metadata" ; "annotations" ; "example.com/port"`, want: `"8080"`},
		{args: `ing ; "none" ; "metadata" ; "annotations" ; "other"`, want: `"none"`}, {args: `ing ; "" ; "metadata" ; "generation"`, want: `"3"`},
	},
	"join_key":  {{args: `"_" ; "shop" ; ing.metadata.name ; 80`, want: `"shop_web_80"`}},
	"make_guid": {{args: `"be" ; "shop_web"`, want: `"be:shop_web"`}},
	"selectattr": {
		{args: `rules ; "host" ; "ne" ; ""`, then: `map_extract("host")`, want: `["Shop.Example"]`},
		{args: `rules ; "host"`, then: `map_extract("host")`, want: `["Shop.Example"]`},
		{args: `loose ; "n" ; "eq" ; 10.0`, then: `map_extract("id")`, want: `["y"]`},
		{args: `loose ; "id" ; "in" ; []string{"x", "z"}`, then: `map_extract("id")`, want: `["x"]`},
		{args: `loose ; "a.b"`, then: `map_extract("id")`, want: `["x"]`}, {args: `ingresses ; "metadata.name"`, want: `[]`},
		{args: `loose ; "n" ; "gt" ; 1`, err: "unknown operator"},
	},
	"map": {
		{args: `pods ; p => p.Metadata.Name`, want: `["haproxy-0","haproxy-1"]`, only: typed}, {args: `pods ; p => p.metadata.name`, want: `["haproxy-0","haproxy-1"]`},
		{args: `routes ; func(r Route) int { return r.Rank * 2 }`, want: `[4,20,4]`}, {args: `[]string{"a"} ; toUpper`, want: `["A"]`},
		{args: `pods ; p => p.Metadata.Nmae`, err: "Name", only: typed}, {args: `dig(ing, "spec", "tls") ; t => t.secretName`, want: `["shop-tls"]`},
	},
	"filter": {
		{args: `routes ; r => r.Tls`, then: `map(r => r.Name)`, want: `["b","c"]`}, {args: `nothing ; x => true`, then: `toSlice()`, want: `[]`},
		{args: `loose ; x => x.n == 10`, then: `map(x => x.id)`, want: `["y"]`},
	},
	"reject": {
		{args: `slices[1].Endpoints ; e => e.TargetRef.Name == ""`, then: `map(e => e.Addresses[0])`, want: `["192.0.2.1"]`, only: typed},
		{args: `routes ; r => r.Tls`, then: `map(r => r.Name)`, want: `["a"]`},
	},
	"flat_map": {
		{args: `slices ; s => s.Endpoints`, then: `flat_map(e => e.Addresses) | unique()`, want: `["192.0.2.1","192.0.2.2","192.0.2.3"]`, only: typed},
		{args: `slices ; s => s.endpoints`, then: `flat_map(e => e.addresses) | unique()`, want: `["192.0.2.1","192.0.2.2","192.0.2.3"]`},
		{args: `seq(2) ; i => [][]int{{i}, {i}}`, want: `[[0],[0],[1],[1]]`},
	},
	"unique": {
		{args: `[]string{"b", "a", "b"}`, want: `["b","a"]`}, {args: `[]any{1, "1", 1}`, want: `[1,"1"]`},
		{args: `[]any{[]int{1}, []int{1}, map[string]any{}}`, want: `[[1],{}]`},
	},
	"unique_by": {
		{args: `routes ; r => r.Rank`, then: `map(r => r.Name)`, want: `["b","a"]`},
		{args: `pods ; "metadata.namespace"`, then: `map(p => p.metadata.name)`, want: `["haproxy-0"]`},
	},
	"group_by": {
		{args: `ingresses ; "metadata.namespace"`, then: `keys()`, want: `["blog","shop"]`},
		{args: `[]string{"bb", "a", "ba"} ; s => s[:1]`, want: `{"a":["a"],"b":["bb","ba"]}`},
	},
	"sort_by": {
		{args: `loose ; []string{"$.n:desc"}`, then: `map(x => x.id)`, want: `["y","x"]`},
		{args: `routes ; []string{"$.Rank"}`, then: `map(r => r.Name)`, want: `["b","c","a"]`},
		{args: `routes ; func(a, b Route) int { return b.Rank - a.Rank }`, then: `map(r => r.Name)`, want: `["a","b","c"]`},
		{args: `ingresses ; []string{"$.spec.rules | length:desc"}`, then: `map(i => i.metadata.name)`, want: `["web","posts"]`},
		{args: `loose ; []string{"$.n:dsc"}`, err: "unknown modifier"},
	},
	"resource":    {{args: `extraContext.targetStore`, then: `map_extract("metadata.name")`, want: `["posts","web"]`}},
	"jsonpathGet": {{args: `ing ; "$.spec.ingressClassName"`, want: `"platen"`}, {args: `ing ; "$.spec.rules[5]"`, want: `null`}, {args: `ing ; "$.spec[*]"`, err: "one value"}},
	"jsonpathSet": {{args: `ing ; "$.metadata.annotations.x" ; "1"`, want: `true`}, {args: `ing ; "$.spec.rules[5].host" ; "x"`, want: `false`}},
	"condition": {{
		args: `"Accepted" ; "True" ; "Accepted" ; "Resource is accepted" ; 1 ; "2024-01-01T00:00:00Z"`,
		want: `{"lastTransitionTime":"2024-01-01T00:00:00Z","message":"Resource is accepted","observedGeneration":1,"reason":"Accepted","status":"True","type":"Accepted"}`,
	}},
	"transitionTime": {
		{args: `dig(resources.gateways.List()[0], "status", "conditions") ; "Accepted" ; "True"`, want: `"2020-02-02T00:00:00Z"`},
		{args: `dig(resources.gateways.List()[0], "status", "conditions") ; "Accepted" ; "False"`, want: `"2026-01-02T03:04:05Z"`},
		{args: `nothing ; "Accepted" ; "True"`, want: `"2026-01-02T03:04:05Z"`},
	},
	"abs":     {{args: `-3`, want: `3`}},
	"min":     {{args: `3 ; 2`, want: `2`}},
	"max":     {{args: `3 ; loose[1]["n"]`, want: `10`}},
	"sprintf": {{args: `"%s:%05d" ; ing.metadata.name ; 80`, want: `"web:00080"`}, {args: `"%v" ; ing.spec.tls`, want: `"[map[hosts:[shop.example] secretName:shop-tls]]"`}},
}

// twoResults are the functions whose plain call needs two names.
var twoResults = map[string]bool{"b64decode": true, "untar_gz": true, "sort_by": true}

func TestReferenceFunctions(t *testing.T) {
	groups := map[string][]row{}
	for name, calls := range referenceFunctions {
		for _, c := range calls {
			args := strings.Split(c.args, " ; ")
			names, show := "result", "{{ result | toJSON() }}"
			if c.then != "" {
				show = "{{ result | " + c.then + " | toJSON() }}"
			}
			if twoResults[name] {
				names = "result, _"
			}
			for _, statement := range []string{
				names + " = " + name + "(" + strings.Join(args, ", ") + ")",
				"result = (" + args[0] + ") | " + name + "(" + strings.Join(args[1:], ", ") + ")",
			} {
				groups[name] = append(groups[name], row{template: prelude + "{% var " + statement + " %}" + show, want: c.want, err: c.err, only: c.only})
			}
		}
	}
	runRows(t, groups)
}

func TestUntarGzExample(t *testing.T) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range []string{"crs-4/rules/b.conf", "crs-4/README", "crs-4/rules/a.conf"} {
		require.NoError(t, entries.WriteHeader(&tar.Header{Name: name, Size: 1}))
		_, err := entries.Write([]byte(name[len(name)-6:][:1]))
		require.NoError(t, err)
	}
	require.NoError(t, entries.Close())
	require.NoError(t, zipped.Close())
	const use = `{%- var files, err = untar_gz(archive) %}
{%- if err != nil %}{{ len(files) }} files: {{ err }}{% end %}
{%- for name in keys(files) | glob_match("*/rules/*.conf") %}{{ name }}={{ files[name] }} {% end %}`
	ok(`{% var archive = `+strconv.Quote(archive.String())+` %}`+use, "crs-4/rules/a.conf=a crs-4/rules/b.conf=b ").run(t)
	ok(`{% var archive = "" %}`+use, "0 files: untar_gz: the archive is empty").run(t)
}
