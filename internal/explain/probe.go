package explain

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/textproto"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// HAProxy reports its own decisions, through rules that are added to the
// configuration and change none of them:
//
//   - Before each lookup in a map, the same lookup is made in a twin of that map,
//     whose values are the numbers of its lines.
//   - Before each use_backend, and each rule that may answer a request, a rule with
//     the same condition notes its line.
//   - Each frontend puts those notes into headers of its response.
const (
	probeHeader = "X-Platen-Explain-"
	twinSuffix  = ".lines"
)

// reports gives, for each header, the expression that HAProxy puts in it.
var reports = [][2]string{
	{"Entries", "var(txn.platen_entries)"},
	{"Switch", "var(txn.platen_switch)"},
	{"Answer", "var(txn.platen_answer)"},
	// The bundled libraries keep a route's name and target in these.
	{"Route", "var(txn.route),base64"},
	{"Target", "var(txn.path_match),base64"},
	{"Shares", "var(txn.platen_shares),base64"},
}

var (
	// mapLookup matches an expression up to its first map: the key, the method of matching, and the file.
	mapLookup = regexp.MustCompile(`^(.+?),map(_(?:str|beg|sub|dir|dom|end|regm|reg|int|ip))?(?:_\w+)?\(([^,()]+)[,)]`)
	// unrepeatable matches what may give another result, or have an effect, when it runs twice.
	unrepeatable = regexp.MustCompile(`\b(rand\b|uuid\b|lua\.|s(c\d?|rc)_(inc|clr|updt)_|table_(inc|clr)_|(un)?set-var\()`)
	inFormat     = regexp.MustCompile(`%\[([^\]]+)\]`)
)

// A probed bundle is one with those rules added.
type probed struct {
	bundle.Bundle
	// maps has the paths of the maps that have twins. An entry's value is INDEX:LINE.
	maps []string
}

func probe(b bundle.Bundle) *probed {
	p := &probed{Bundle: bundle.Bundle{Files: slices.Clone(b.Files)}}
	var config strings.Builder
	number := 0
	add := func(line string) { config.WriteString(strings.TrimSuffix(line, "\n") + "\n") }
	for line := range strings.Lines(b.Config.String()) {
		number++
		words := cfgline.Split(line)
		if len(words) > 0 && cfgline.IsSection(words[0].Text()) {
			add(line)
			if section := words[0].Text(); section == "frontend" || section == "listen" {
				for _, report := range reports {
					// Where frontends are chained, the innermost has answered already.
					add(fmt.Sprintf("http-after-response set-header %[1]s %%[%[2]s] unless { res.fhdr(%[1]s) -m len gt 0 }", probeHeader+report[0], report[1]))
				}
			}
			continue
		}
		for _, rule := range p.rulesBefore(b, words, number) {
			add(rule)
		}
		if add(line); callsLua(words) {
			add("http-request unset-var(txn.platen_answer)") // it has not answered, if this is reached
		}
	}
	p.Config = bundle.NewText(config.String())
	slices.SortFunc(p.Files, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
	return p
}

// rulesBefore returns the rules that note what the line with these words will decide.
func (p *probed) rulesBefore(b bundle.Bundle, words []cfgline.Word, number int) (rules []string) {
	if len(words) < 2 || words[0] != "http-request" && words[0] != "use_backend" && words[0] != "redirect" {
		return nil
	}
	arguments, condition := words[1:], ""
	if i := slices.IndexFunc(words, func(w cfgline.Word) bool { return w == "if" || w == "unless" }); i > 0 {
		arguments = words[1:i]
		for _, word := range words[i:] {
			condition += " " + string(word)
		}
	}
	if unrepeatable.MatchString(condition) {
		return nil
	}
	note := func(variable string) string {
		return fmt.Sprintf("http-request set-var(%s) int(%d)%s", variable, number, condition)
	}
	switch {
	case words[0] == "redirect": // these run after all http-request rules, and the first that applies answers
		return []string{note("txn.platen_answer,ifnotexists")}
	case words[0] == "use_backend":
		// Only the first that applies counts, and so only its lookups.
		if rules = p.lookups(b, arguments, condition, "txn.platen_candidate"); rules != nil {
			rules = append(rules, "http-request set-var(txn.platen_entries) var(txn.platen_candidate) unless { var(txn.platen_switch) -m found }")
		}
		return append(rules, note("txn.platen_switch,ifnotexists"))
	case callsLua(words):
		// It may pick one of a weighted target's backends, and the map has the target with all of them.
		rules = []string{note("txn.platen_answer"), "http-request set-var(txn.platen_shares) var(txn.path_match) if { var(txn.path_match) -m sub ! }"}
	case slices.Contains([]cfgline.Word{"auth", "deny", "redirect", "return", "tarpit", "use-service"}, words[1]):
		rules = []string{note("txn.platen_answer")}
	}
	return append(rules, p.lookups(b, arguments, condition, "txn.platen_entries")...)
}

func callsLua(words []cfgline.Word) bool {
	return len(words) > 1 && words[0] == "http-request" && strings.HasPrefix(words[1].Text(), "lua.")
}

// lookups repeats the lookups in a rule's arguments. Each sets variable to the entries so far, with its own.
func (p *probed) lookups(b bundle.Bundle, arguments []cfgline.Word, condition, variable string) (rules []string) {
	var expressions []string
	if len(arguments) == 2 && strings.HasPrefix(arguments[0].Text(), "set-var(") {
		expressions = append(expressions, arguments[1].Text())
	} else {
		for _, argument := range arguments {
			for _, match := range inFormat.FindAllStringSubmatch(argument.Text(), -1) {
				expressions = append(expressions, match[1])
			}
		}
	}
	for _, expression := range expressions {
		match := mapLookup.FindStringSubmatch(expression)
		if match == nil || unrepeatable.MatchString(match[1]) || strings.Contains(match[0], "'") || !p.addTwin(b, match[3]) {
			continue
		}
		rules = append(rules, fmt.Sprintf("http-request set-var(%s) '%s,map%s(%s),concat(/,txn.platen_entries)'%s",
			variable, match[1], match[2], match[3]+twinSuffix, condition))
	}
	return rules
}

// addTwin reports whether the file that the configuration calls name has a twin now.
func (p *probed) addTwin(b bundle.Bundle, name string) bool {
	i := slices.IndexFunc(b.Files, func(f bundle.File) bool { return f.Path == name || strings.HasSuffix(name, "/"+f.Path) })
	if i < 0 || b.Files[i].Kind.Sensitive() {
		return false
	}
	f := b.Files[i]
	if slices.Contains(p.maps, f.Path) {
		return true
	}
	var twin strings.Builder
	number := 0
	for line := range strings.Lines(f.Content.String()) {
		number++
		if key, _ := cfgline.MapEntry(line); key != "" {
			fmt.Fprintf(&twin, " %s %d:%d\n", key, len(p.maps), number) // indented, or a key such as #a would be a comment
		}
	}
	p.maps = append(p.maps, f.Path)
	p.Files = append(p.Files, bundle.File{Path: f.Path + twinSuffix, Kind: bundle.Map, Content: bundle.NewText(twin.String())})
	return true
}

// findings are what HAProxy reported. Lines are those of the original bundle, or 0.
type findings struct {
	entries            []entry
	switchAt, answerAt int
	route, target      string
}

type entry struct {
	file string
	line int
}

// read takes the findings out of a response's header.
func (p *probed) read(header textproto.MIMEHeader) (f findings) {
	take := func(name string) string {
		defer header.Del(probeHeader + name)
		return header.Get(probeHeader + name)
	}
	decoded := func(name string) string {
		text, _ := base64.StdEncoding.DecodeString(take(name)) // nothing, if the variable is unset
		return string(text)
	}
	for _, note := range slices.Backward(strings.Split(take("Entries"), "/")) {
		var index, line int
		if _, err := fmt.Sscanf(note, "%d:%d", &index, &line); err == nil && index >= 0 && index < len(p.maps) {
			if found := (entry{p.maps[index], line}); !slices.Contains(f.entries, found) {
				f.entries = append(f.entries, found)
			}
		}
	}
	f.switchAt, _ = strconv.Atoi(take("Switch"))
	f.answerAt, _ = strconv.Atoi(take("Answer"))
	f.route, f.target = decoded("Route"), cmp.Or(decoded("Shares"), decoded("Target"))
	return f
}
