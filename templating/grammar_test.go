package templating_test

import "strings"

// grammar has the rules for each symbol, which is a capital after a $. The first
// rules end a derivation. Types are ignored, so that the checker meets every misfit.
var grammar = map[byte][]string{
	'S': {
		"show $E", "show sprint($E)", "$L = $E", "$L $A $E", "$L++", "$L, $L = $E, $E", "$L, b = $E", "x = $E", "$C", "$S\n$S", "$S\n$S",
		"if $E {\n$S\n} else {\n$S\n}", "if v := $E; $E {\n$S\n}", "{\nv := $E\n$S\nshow toJSON(v)\n}", "{\nvar v $T\n$S\n}", "{\nvar v $T = $E\n$S\n}",
		"for _, v := range $E {\n$S\n}", "for k, v := range $E {\nshow k\n$S\n}", "for v in $E {\n$S\n}", "for i := 0; i < 3; i++ {\n$S\n}",
		"switch $E {\ncase $E:\n$S\ndefault:\n$S\n}", "switch v := ($E).(type) {\ncase $T:\n$S\ncase nil, $T:\n$S\n}",
		"break", "continue", "return", "delete($E, $E)", "{\nconst v = $E\n$S\n}", "{\ntype R $T\nvar v R\n$S\n}", "func() {\n$S\n}()",
		"%%}text {{ $E }}{%%", "%%}{% for v in $E %}<{{ $E }}>{% end %}{%%", "%%}{% macro M(v $T) %}{{ $E }}{% end %}{{ M($E) }}{%%",
	},
	'E': {
		"$V", "$K", "$V", "$K", "$C", "$C", "$C", "($E $O $E)", "($E $O $E)", "($U $E)", "$L", "$E[$E:$E]", "$E[:$E]", "$E.($T)", "($T)($E)",
		"([]$T{$E, $E})", "(map[$T]$T{$E: $E})", "($T{})", "(P{A: $E})", "make($T, $E)", "new($T)", "append($E, $E...)", "($E | $F())", "($E | $F($E))",
		"($E | $F(v => $E))", "$F($E, (k, v) => $E)", "func(v $T) $T { return $E }", "$E($E)", "$E.$M()", "$E.$M($E)", "$E.$M($E, $E)",
		"(render $E)", "($E default $E)", "(&$L)",
	},
	'C': {"$F($E)", "$F($E, $E)", "$F($E, $E, $E)", "$F()", "$F($E...)", "$F($E, $E, $E, $E)"},
	'L': {"$V", "$V[$E]", "$V.$M", "$L[$E]", "$L.$M", "(*$V)"},
	'V': strings.Fields("s i x v b f u xs ns as m ms p q ar fn w ws o z by settings resources.typed resources.plain"),
	'K': strings.Fields(`"a" 1 0 -1 2 "" nil true 2.5 'c' 1e300 9223372036854775807 300 "spec" "$.a" "p-1" "%v%d" "é\xff" "(.)" "1h" "10.0.0.0/8" "[1]" -0.0`),
	'T': strings.Fields("string int any bool float64 uint8 int64 rune P *P []$T []$T map[string]$T map[$T]$T [2]$T *$T func($T)$T error struct{A($T)} resources.typed.T"),
	'M': strings.Fields("A B N spec metadata name ports port tls labels weight List Fetch GetSingle Get Set String Error Add Format Match ReplaceAll Split Unix"),
	'O': strings.Fields("+ == < - * / % != >= && || and or contains << >> & ^ &^"),
	'U': strings.Fields("- ! not ^ + *"),
	'A': strings.Fields("+= -= *= /= %= <<= |="),
}

// variables has the values of those that are declared only where they are used.
var variables = map[string]string{
	"s": `"a,b"`, "i": "2", "v": `any("v")`, "f": "1.5", "u": "uint8(200)", "z": "any(nil)", "by": `[]byte("b")`,
	"xs": `[]string{"b", "a"}`, "ns": "[]int{2, 1}", "as": `[]any{1, "a", nil, []any{2}, map[string]any{"A": 1}}`, "ar": "[2]int{1, 2}",
	"m": `map[string]any{"a": 1, "B": []any{"c"}}`, "ms": `map[string]string{"a": "b"}`, "p": "P{A: 1}", "q": "&P{N: &P{}}",
	"fn": "func(v any) bool { return v != nil }", "w": `resources.typed.GetSingle("a", "x")`, "ws": "resources.typed.List()", "o": `resources.plain.GetSingle("a", "x")`,
}

// derive makes a template in which each byte of choices picks one rule.
func derive(choices []byte, functions []string) string {
	var head, body strings.Builder
	declared := map[string]bool{}
	var expand func(rule string)
	expand = func(rule string) {
		if value, isVariable := variables[rule]; isVariable && !declared[rule] {
			declared[rule] = true
			head.WriteString("var " + rule + " = " + value + "\n")
		}
		for {
			text, rest, found := strings.Cut(rule, "$")
			if body.WriteString(text); !found {
				return
			}
			rules := grammar[rest[0]]
			if rest[0] == 'F' {
				rules = functions
			} else if rules == nil {
				rules = []string{""}
				body.WriteString("$" + rest[:1])
			}
			choice := 0
			if len(choices) > 0 {
				choice, choices = int(choices[0]), choices[1:]
			}
			expand(rules[choice%len(rules)])
			rule = rest[1:]
		}
	}
	choices = choices[:min(len(choices), 60)]
	expand("$S\n")
	return "{%%\ntype P struct{ A int; B []string; N any }\nvar x, b = any(1), true\n" + head.String() + body.String() + "%%}"
}
