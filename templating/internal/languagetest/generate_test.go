package languagetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A generator writes well-typed programs in the language that Platen and Scriggo share. It keeps
// clear of the differences on purpose: it ranges over no map, and no closure outlives its loop.
// No tag spans lines, since Scriggo miscounts the tags on the line where such a one ends, and no
// show or case has a line to itself, since only Platen removes those lines.
type generator struct {
	*rand.Rand
	scope  map[string][]string // readable variables by type; callables too, as "func"
	fixed  map[string]bool     // variables that must not be assigned
	names  int
	inLoop bool
	loops  int // Scriggo can jump to the wrong place from a loop within a loop or a switch
}

var valueTypes = []string{"int", "int", "string", "string", "bool", "float64", "uint8", "[]int", "[]string", "map[string]int", "Pair"}

func generateProgram(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), scope: map[string][]string{}, fixed: map[string]bool{}}
	return `{% type Pair struct { N int; S string } %}{% var one = 1 %}{% var half = 0.5 %}{% var small uint8 = 200 %}` + g.tagBlock(3, 8) + "\nend\n"
}

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) declare(typ string) string {
	g.names++
	name := fmt.Sprint("v", g.names)
	g.scope[typ] = append(slices.Clip(g.scope[typ]), name)
	return name
}

// nested runs write in a scope of its own.
func (g *generator) nested(inLoop bool, write func() string) string {
	scope, was, loops := maps.Clone(g.scope), g.inLoop, g.loops
	defer func() { g.scope, g.inLoop, g.loops = scope, was, loops }()
	g.inLoop = inLoop
	return write()
}

// Forms of expressions by type. <T> stands for an expression of type T.
var (
	leaves = map[string][]string{
		"int": {"one", "(one * 7)", "(one - 4)", "(one + 99)"}, "string": {`""`, `"a"`, `"b c"`, `"É,x"`, "`r\\n`"}, "bool": {"true", "false"},
		"float64": {"half", "(half * 5)", "(-half)"}, "uint8": {"small", "(small + 99)"}, "[]int": {"[]int{}", "[]int{3, 1, 2}"},
		"[]string": {"[]string(nil)", `[]string{"a", ""}`}, "map[string]int": {"map[string]int{}", `map[string]int{"a": 1}`}, "Pair": {"(Pair{})", `(Pair{1, "p"})`},
	}
	forms = map[string][]string{
		"int": {
			"(<int> + <int>)", "(<int> - <int> * 3)", "(<int> * <int>)", "(<int> / 3)", "(<int> % 5)", "(<int> / (<int> | 1))", "(-(<int>))", "(<int> & 6 | 1)",
			"(<int> ^ <int>)", "(<int> << 2)", "(<int> >> 1)", "(<int> &^ 2)", "(one * len(<string>))", "len(<[]int>)", "len(<map[string]int>)", "<map[string]int>[<string>]",
			"<Pair>.N", "int(<uint8>)", "abs(<int>)", "max(<int>, <int>)", "index(<string>, <string>)", "append(<[]int>, 4)[0]", "interface{}(<int>).(int)", "runeCount(<string>)",
		},
		"string": {
			"(<string> + <string>)", "toUpper(<string>)", `sprintf("%d:%v", <int>, <bool>)`, `join(<[]string>, "-")`, "<Pair>.S", `trimPrefix(<string>, "a")`,
			`(<string> + "xy")[1:]`, "formatInt(<int>, 16)", `sprint(<[]int>)`, `string([]byte(<string>))`, `replaceAll(<string>, "a", "bb")`, "abbreviate(<string>, 4)",
		},
		"bool": {
			"(<int> < <int>)", "(<int> == <int>)", "(<string> >= <string>)", "(<string> != <string>)", "(<float64> <= <float64>)", "(<bool> && <bool>)", "(<bool> || <bool> && <bool>)",
			"(!<bool>)", "(not <string>)", "(<int> and <[]int>)", "(<map[string]int> or <Pair>)", "(<string> contains <string>)", "(<[]int> contains <int>)",
			"(<map[string]int> not contains <string>)", "(<Pair> == <Pair>)", "hasPrefix(<string>, <string>)", "(<[]string> == nil)",
		},
		"float64":        {"(<float64> + <float64>)", "(<float64> / 4)", "(<float64> * 1.5)", "float64(<int> % 100)"},
		"uint8":          {"(<uint8> + <uint8>)", "(<uint8> * 3)", "uint8(<int>)", "(<uint8> >> 1)", "(^<uint8>)"},
		"[]int":          {"[]int{<int>, <int>}", "append([]int{}, <[]int>...)", "append([]int{<int>}, <int>)[1:]", "make([]int, 2)"},
		"[]string":       {`split(<string>, ",")`, "[]string{<string>}"},
		"map[string]int": {`map[string]int{"a": <int>, "b c": <int>}`},
		"Pair":           {"(Pair{N: <int>})", "(Pair{<int>, <string>})"},
	}
)

func (g *generator) expr(typ string, depth int) string {
	switch variables := g.scope[typ]; {
	case len(variables) > 0 && g.IntN(3) == 0, len(variables) > 0 && depth == 0 && g.IntN(3) > 0:
		return g.pick(variables...)
	case depth == 0:
		return g.pick(leaves[typ]...)
	}
	return g.fill(g.pick(forms[typ]...), depth-1)
}

func (g *generator) fill(form string, depth int) string {
	for _, typ := range valueTypes {
		for hole := "<" + typ + ">"; strings.Contains(form, hole); {
			form = strings.Replace(form, hole, g.expr(typ, depth), 1)
		}
	}
	return form
}

func (g *generator) printable() string {
	if macros := g.scope["func"]; len(macros) > 0 && g.IntN(4) == 0 {
		return g.pick(macros...) + g.fill("(<int>, <string>)", 1)
	}
	return g.expr(g.pick("int", "string", "bool", "float64", "uint8"), g.IntN(4))
}

// header returns a condition that is safe before "{": composite literals need parentheses there.
func (g *generator) header(typ string) string { return "(" + g.expr(typ, 2) + ")" }

var mutations = map[string][]string{
	"int": {"%s++", "%s -= <int>", "%s = <int>", "%s %%= 7"}, "string": {`%s += "+"`, `%s = abbreviate(<string>, 20)`}, "bool": {"%s = <bool>"}, "float64": {"%s += 0.25"},
	"uint8": {"%s += 100"}, "[]int": {"%[1]s = append([]int{<int>}, len(%[1]s))"}, "[]string": {"%s = []string{<string>}"},
	"map[string]int": {"%s[<string>] = <int>", `%s["a"]++`, "delete(%s, <string>)"}, "Pair": {"%s.N += <int>", "%s = <Pair>"},
}

// simple returns a statement without a body.
func (g *generator) simple() string {
	typ := g.pick(valueTypes...)
	if variables := g.scope[typ]; len(variables) > 0 && g.IntN(3) > 0 {
		if name := g.pick(variables...); !g.fixed[name] {
			return g.fill(fmt.Sprintf(g.pick(mutations[typ]...), name), 1)
		}
	}
	value := g.expr(typ, 2)
	return fmt.Sprintf(g.pick("var %s = %s", "%s := %s", "var %s "+typ+" = %s"), g.declare(typ), value)
}

func (g *generator) loopHeader() string {
	g.loops++
	counter := func(typ string) string {
		name := g.declare(typ)
		g.fixed[name] = true
		return name
	}
	switch g.IntN(4) {
	case 0:
		return fmt.Sprintf("for %[1]s := 0; %[1]s < 3; %[1]s++", counter("int"))
	case 1:
		list := g.header("[]string")
		return fmt.Sprintf("for %s, %s := range %s", counter("int"), counter("string"), list)
	case 2:
		text := g.header("string")
		return fmt.Sprintf("for %s := range %s", counter("int"), text)
	}
	list := g.header("[]int")
	return fmt.Sprintf("for %s in %s", counter("int"), list)
}

func (g *generator) text() string {
	return g.pick("", "", "\n", "\n  ", " ", "t", "\n\n", " \n", "x\n\t", "{# c #}", "\n {# c #}\n")
}

func (g *generator) tagBlock(depth, length int) string {
	var out strings.Builder
	for range 1 + g.IntN(length) {
		out.WriteString(g.text() + g.tagStatement(depth))
	}
	return out.String() + g.text()
}

func (g *generator) tagStatement(depth int) string {
	body := func() string { return g.nested(g.inLoop, func() string { return g.tagBlock(depth-1, 3) }) }
	choice := g.IntN(13)
	if depth == 0 {
		choice %= 7
	}
	switch choice {
	case 0, 1, 2:
		return "{{ " + g.printable() + " }}"
	case 3, 4, 5:
		return "{% " + g.simple() + " %}"
	case 6:
		if g.inLoop && g.loops == 1 {
			return "{% if " + g.header("bool") + " %}{% " + g.pick("break", "continue") + " %}{% end %}"
		}
		return "{% show " + g.printable() + " %}."
	case 7:
		return "{% if " + g.header(g.pick(valueTypes...)) + " %}" + body() + "{% else if " + g.header("bool") + " %}" + body() + "{% else %}" + body() + "{% end %}"
	case 8, 9:
		return g.nested(true, func() string { return "{% " + g.loopHeader() + " %}" + body() + "{% end for %}" })
	case 10:
		return g.nested(false, func() string {
			g.loops++
			return "{% switch " + g.header("int") + " % 3 %}{% case 0, -1 %}." + body() + g.pick("", "{% fallthrough %}") + "{% case 1 %}." + body() + "{% default %}." + body() + "{% end %}"
		})
	case 11:
		if g.inLoop {
			break
		}
		definition := g.nested(false, func() string {
			return "(" + g.declare("int") + " int, " + g.declare("string") + " string) %}" + g.tagBlock(depth-1, 3) + "{% end macro %}"
		})
		return "{% macro " + g.declare("func") + definition
	}
	return "{%% _ = one; " + g.nested(false, func() string { return "{ " + g.codeBlock(depth) + "}" }) + " %%}"
}

func (g *generator) codeBlock(depth int) string {
	var out strings.Builder
	body := func() string { return g.nested(g.inLoop, func() string { return " { " + g.codeBlock(depth-1) + "}" }) }
	for range 1 + g.IntN(3) {
		switch choice := g.IntN(8); {
		case choice < 2:
			out.WriteString("show " + g.printable())
		case choice < 4 || depth <= 0:
			out.WriteString(g.simple())
		case choice == 4:
			out.WriteString("if " + g.header("bool") + body() + " else" + body())
		case choice == 5:
			out.WriteString(g.nested(true, func() string { return g.loopHeader() + body() }))
		case choice == 6:
			out.WriteString("switch x := interface{}(" + g.printable() + ").(type) { case int: show x + 1; case string, bool: show x; default: show \"?\" }")
		default:
			closure := g.nested(false, func() string {
				return "func(" + g.declare("int") + " int) int { " + g.simple() + "; return " + g.expr("int", 1) + " }"
			})
			argument := g.expr("int", 1)
			out.WriteString(g.declare("int") + " := " + closure + "(" + argument + ")")
		}
		out.WriteString("; ")
	}
	return out.String()
}
