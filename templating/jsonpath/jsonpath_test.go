package jsonpath_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/templating/jsonpath"
)

func Example() {
	routes := []any{
		map[string]any{"path": "/"},
		map[string]any{"path": "/api/v1"},
		map[string]any{"path": "/api", "method": "GET"},
	}
	criteria, _ := jsonpath.ParseCriteria([]string{"$.method:exists:desc", "$.path | length:desc"})
	path, _ := jsonpath.Parse("$.path")
	for _, i := range criteria.Order(len(routes), func(i int) any { return routes[i] }) {
		fmt.Println(path.Get(routes[i]))
	}
	// Output:
	// /api
	// /api/v1
	// /
}

const document = `{"a":{"b.c":"dotted","x/y-z:1":"odd"},"list":[{"n":"one","port":80},{"n":"two","port":443,"tls":true}]}`

func decode(tb testing.TB, text string) (v any) {
	tb.Helper()
	require.NoError(tb, json.Unmarshal([]byte(text), &v))
	return v
}

func TestGet(t *testing.T) {
	for expression, want := range map[string]any{
		"$.a['b.c']": "dotted", `$["a"]["b.c"]`: "dotted", `a.b\.c`: "dotted", ".a.x/y-z:1": "odd",
		"$.list[1].n": "two", " $.list[-2].n ": "one", "$.list[2]": nil, "$.list[-3]": nil, "$.a[0]": nil, "$.none.deeper": nil,
	} {
		path, err := jsonpath.Parse(expression)
		require.NoError(t, err)
		assert.Equal(t, want, path.Get(decode(t, document)), expression)
	}
	type port struct {
		Number int `json:"number"`
	}
	path, err := jsonpath.Parse("$.ports[0].number")
	require.NoError(t, err)
	assert.Equal(t, 80, path.Get(map[string][]*port{"ports": {{80}}}))
}

func TestParseErrors(t *testing.T) {
	for expression, want := range map[string]string{
		"": "expected a key", "$.": "character 3: expected a key", "$.a[": "expected an index", "$.a[0": `expected "]"`,
		"$['a": "not closed", "$.a b": "unexpected", "$.a[1-]": "invalid index", "$a": "unexpected",
		"$.a[*]": "one value", "$..a": "one value", "$.a[0:1]": "one value", "$.a[?(@.b)]": "one value",
		strings.Repeat(".a", 3000): "longer than",
	} {
		_, err := jsonpath.Parse(expression)
		var syntaxErr *jsonpath.SyntaxError
		require.ErrorAs(t, err, &syntaxErr, expression)
		require.ErrorContains(t, err, want)
	}
	for _, criterion := range []string{"$.a:descending", "$.a | size", "$.a ~", "$.a:"} {
		_, err := jsonpath.ParseCriteria([]string{criterion})
		assert.Error(t, err, criterion)
	}
}

func TestWithCopies(t *testing.T) {
	const before = `{"a":{"b":1},"l":[{"x":1}]}`
	root := decode(t, before)
	for expression, want := range map[string]string{
		"$.a.b":        `{"a":{"b":"v"},"l":[{"x":1}]}`,
		"$.m['n.o'].p": `{"a":{"b":1},"l":[{"x":1}],"m":{"n.o":{"p":"v"}}}`,
		"$.l[-1].x":    `{"a":{"b":1},"l":[{"x":"v"}]}`,
		"$":            "", "$.l[1]": "", "$.a.b.c": "", "$.l.x": "", "$.none[0]": "",
	} {
		path, err := jsonpath.Parse(expression)
		require.NoError(t, err)
		got, err := path.With(root, "v")
		if want == "" {
			require.Error(t, err, expression)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, decode(t, want), got)
	}
	assert.Equal(t, decode(t, before), root)
}

func TestOrder(t *testing.T) {
	items := decode(t, `[{"p":10,"ns":"b","n":"a","l":[1]},{"ns":"a","n":"z"},{"p":9,"ns":"a","n":"b","l":[1,2]},{"p":10,"ns":"c"},{"p":"9"}]`).([]any)
	for criteria, want := range map[string][]int{
		"$.p":                      {2, 0, 3, 4, 1},
		"$.p:desc":                 {1, 4, 0, 3, 2},
		"$.p;$.ns:desc":            {2, 3, 0, 4, 1},
		"$.n:exists":               {3, 4, 0, 1, 2},
		"$.n:exists:desc":          {0, 1, 2, 3, 4},
		"$.l | length:desc":        {2, 0, 1, 3, 4},
		"$.l|length:asc":           {1, 3, 4, 0, 2},
		"$.ns ~ '/' ~ $.n":         {4, 2, 1, 0, 3},
		`$['ns']~":desc"~$.n:desc`: {3, 0, 1, 2, 4},
		"$.l[1]":                   {2, 0, 1, 3, 4},
	} {
		c, err := jsonpath.ParseCriteria(strings.Split(criteria, ";"))
		require.NoError(t, err)
		assert.Equal(t, want, c.Order(len(items), func(i int) any { return items[i] }), criteria)
	}
}

func TestQuery(t *testing.T) {
	for expression, want := range map[string]any{
		"{.list[*].n}": "one", "{.list[*].tls}": true, "{ .a.* }": "dotted", "{..tls}": true, ".list[1:].n": "two", "{.list[-1:].n}": "two",
		`{.list[?(@.n=="two")].port}`: 443.0, "{.list[?(@.port > 80)].n}": "two", "{.list[?(@.port <= 80)].n}": "one",
		"{.list[?(@.port != 80)].n}": "two", "{.list[?(@.tls)].n}": "two", "{.list[?(@.tls == true)].n}": "two",
		"{.list[?(@.port < 80)]}": nil, "{.list[5:1]}": nil, "{.none}": nil,
	} {
		query, err := jsonpath.ParseQuery(expression)
		require.NoError(t, err)
		got, found := query.First(decode(t, document))
		assert.Equal(t, want, got, expression)
		assert.Equal(t, want != nil, found, expression)
	}
}

// FuzzParse requires that a fault lies in the expression, that what is set can be
// got, and that a Path, a Query and a watch's path agree wherever all can read it.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"$.a['b.c'][0]", `l[-1].b\.c`, `{..l[?(@.n>=1)][1:]}`, "l[1:].n", `l[?(@.b\.c=="y")].n`} {
		f.Add(seed)
	}
	const text = `{"a":{"b.c":["x","y"],"e":""},"l":[{"b.c":"x","n":"1"},{"b.c":"y","n":"2"}]}`
	root, differing := decode(f, text), regexp.MustCompile(`[?{]|[.'"\\][-+]*\d`)
	f.Fuzz(func(t *testing.T, expression string) {
		query, err := jsonpath.ParseQuery(expression)
		if fault, ok := errors.AsType[*jsonpath.SyntaxError](err); err != nil {
			require.True(t, ok && fault.Offset >= 0 && fault.Offset <= len(expression), "%v", err)
			return
		}
		got, found := query.First(root)
		if path, err := jsonpath.Parse(expression); err == nil && !strings.Contains(expression, "{") {
			require.Equal(t, got, path.Get(root))
			if changed, err := path.With(root, "new"); err == nil {
				require.Equal(t, "new", path.Get(changed))
				require.Equal(t, got, path.Get(root), "the original changed")
			}
		}
		// A watch filters by the text of values, and takes no key for an index.
		if path, err := fieldpath.Parse(expression); err == nil && !differing.MatchString(expression) {
			want, foundToo := path.First(text)
			require.Equal(t, foundToo, found)
			if s, ok := got.(string); ok {
				require.Equal(t, want, s)
			}
		}
	})
}

// FuzzCriteria requires an order that is total and stable: any two items keep, by themselves, the order that they have among all.
func FuzzCriteria(f *testing.F) {
	f.Add("$.a ~ '/' ~ $.b | length:desc", "b:exists", `[{"a":"x","b":1},{"a":2},{"b":[1]},null,{"a":2.5,"b":"10"},{"a":true}]`)
	f.Add("$:desc", "$[0]", `[9007199254740993,9007199254740992.0,"1",-0.0,0,[2],[10],{}]`)
	f.Fuzz(func(t *testing.T, first, second, list string) {
		var items []any
		criteria, err := jsonpath.ParseCriteria([]string{first, second})
		if err != nil || len(list) > 150 || json.Unmarshal([]byte(list), &items) != nil {
			return
		}
		order := criteria.Order(len(items), func(i int) any { return items[i] })
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(order))), len(items))
		for i, a := range order {
			for _, b := range order[i+1:] {
				pair := []int{min(a, b), max(a, b)}
				require.Equal(t, a, pair[criteria.Order(2, func(i int) any { return items[pair[i]] })[0]])
			}
		}
	})
}
