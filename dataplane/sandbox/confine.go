package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// Files in the sandbox's folder. The dot keeps them apart from the bundle's folders.
const (
	preambleFile = ".preamble"
	echoSocket   = ".echo"
	statsSocket  = ".stats"
)

// luaGuard goes before a script, on its first line. It takes away Lua's ways to the outside.
const luaGuard = `do local function refuse() error("a sandbox allows no connections or programs") end; ` +
	`core.tcp, core.httpclient = refuse, refuse; if os then os.execute = refuse end; if io then io.popen = refuse end; ` +
	`if package then package.loadlib, package.cpath = refuse, "" end end; `

// preamble is read before the configuration, from a file of its own so that no line moves.
func preamble(dir string) string {
	return fmt.Sprintf("global\n nbthread 1\n maxconn 64\n localpeer sandbox\n stats socket 'unix@%s'\n", filepath.Join(dir, statsSocket))
}

func set(words string) map[string]bool {
	s := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

var (
	// droppedSections exist only to talk to the outside.
	droppedSections = set("acme log-forward mailers program ring traces")
	// droppedKeywords are removed from every section.
	droppedKeywords = set(`log log-stderr log-send-hostname nameserver parse-resolv-conf mailer email-alert
		external-check source transparent load-server-state-from-file server-state-file-name bind-process`)
	droppedOptions = set("external-check transparent http_proxy")
	keptFilters    = set("compression comp-req comp-res cache bwlim-in bwlim-out fcgi-app spoe")
	// keptGlobals can change what happens to a request. The rest of the section concerns the
	// process, which is the sandbox's to set up.
	keptGlobals = regexp.MustCompile(`^(tune\.(lua\.|bufsize|maxrewrite|http\.|h1\.|h2\.|vars\.|comp\.|stick-counters|ssl\.(capture|keylog|default-dh))|` +
		`ssl-(default-|dh-param-file|load-extra-|security-level|skip-self|server-verify)|h1-|h2-|harden\.|expose-|set-var|` +
		`(lua-prepend-path|ca-base|crt-base|key-base|issuers-chain-path|setenv|presetenv|unsetenv|resetenv|node|description|cluster-secret|http-err-codes|http-fail-codes)$)`)
	// outboundTLS matches the options of a certificate that make HAProxy fetch something.
	outboundTLS = regexp.MustCompile(`\b(ocsp-update|acme)[ \t]+[^\s\]]+`)
)

// A rewriter confines a configuration, line by line.
type rewriter struct {
	*layout
	dir           string
	baseDir       string
	kind, section string
	depth         int // of .if
	nextBind      int
	hasPeer       bool
	number        int // of the line
	// edits holds what to do to the files that the configuration reads as code, by path.
	edits map[string]func(bundle.Text) bundle.Text
}

// confine returns b as it runs in dir, and what requests need to know about the original.
func confine(b bundle.Bundle, baseDir, dir string) (bundle.Bundle, *layout, error) {
	r := &rewriter{dir: dir, baseDir: baseDir, edits: map[string]func(bundle.Text) bundle.Text{}}
	r.layout = &layout{servers: map[serverID]server{}, routers: map[string]bool{}, agents: map[string]bool{}}
	var config strings.Builder
	// A server may name a bind further down, so the first pass only collects.
	for pass := range 2 {
		config.Reset()
		r.kind, r.nextBind, r.number = "", 0, 0
		for line := range strings.Lines(b.Config.String()) {
			r.number++
			confined, err := r.line(cfgline.Split(line))
			if err != nil {
				return b, nil, fmt.Errorf("%s:%d: %w", configName, r.number, err)
			}
			if pass == 1 {
				config.WriteString(confined + "\n")
			}
		}
	}

	moved := r.relocator(b)
	confined := bundle.Bundle{Config: bundle.NewText(moved.Replace(config.String())), Files: slices.Clone(b.Files)}
	for i, f := range confined.Files {
		if f.Kind == bundle.CrtList {
			confined.Files[i].Content = bundle.NewText(moved.Replace(outboundTLS.ReplaceAllString(f.Content.String(), "")))
		}
	}
	for path, edit := range r.edits {
		path = strings.TrimPrefix(path, r.baseDir+"/")
		i := slices.IndexFunc(confined.Files, func(f bundle.File) bool { return f.Path == path })
		if i < 0 {
			return b, nil, fmt.Errorf("%s is not among the rendered files, so it cannot be confined", path)
		}
		confined.Files[i].Content = edit(confined.Files[i].Content)
	}
	return confined, r.layout, nil
}

// relocator moves absolute paths to the bundle's own folders into the sandbox.
func (r *rewriter) relocator(b bundle.Bundle) *strings.Replacer {
	var pairs []string
	for _, f := range b.Files {
		top, _, _ := strings.Cut(f.Path, "/")
		if from := filepath.Join(r.baseDir, top); filepath.IsAbs(from) && !slices.Contains(pairs, from) {
			pairs = append(pairs, from, filepath.Join(r.dir, top))
		}
	}
	return strings.NewReplacer(pairs...)
}

// line returns the confined form of one line; empty if it is dropped.
func (r *rewriter) line(words []cfgline.Word) (string, error) {
	if len(words) == 0 {
		return "", nil
	}
	text, keyword, argument := join(words), words[0].Text(), ""
	if len(words) > 1 {
		argument = words[1].Text()
	}
	if err := checkReadable(text, keyword, argument); err != nil {
		return "", err
	}
	if keyword[0] == '.' { // .if and its like
		r.conditional(keyword)
		return text, nil
	}
	if cfgline.IsSection(keyword) {
		if r.depth > 0 && !(isProxy(keyword) && isProxy(r.kind)) {
			return "", errors.New("a section that starts inside .if leaves unclear what the lines after it mean")
		}
		r.kind, r.section, r.hasPeer = keyword, argument, false
		if !droppedSections[keyword] {
			return text, nil
		}
	}
	switch {
	case droppedSections[r.kind], droppedKeywords[keyword], keyword == "option" && droppedOptions[argument]:
		return "", nil
	case r.kind == "global":
		return r.global(words), nil
	case keyword == "filter":
		return r.filter(words), nil
	case keyword == "load", keyword == "ssl-f-use":
		return outboundTLS.ReplaceAllString(text, ""), nil
	}
	return r.socketLine(words)
}

// checkReadable refuses a line whose effect cannot be told from its text.
func checkReadable(text, keyword, argument string) error {
	const computed = `$\`
	if keyword == "" || strings.ContainsAny(keyword, computed) || strings.Contains(text, "[*]}") || strings.Contains(text, "\x00") ||
		(keyword == "option" || keyword == "filter") && strings.ContainsAny(argument, computed) {
		return errors.New("a keyword is made of variables or escapes")
	}
	return nil
}

func isProxy(kind string) bool {
	return kind == "frontend" || kind == "backend" || kind == "listen" || kind == "defaults"
}

func (r *rewriter) global(words []cfgline.Word) string {
	keyword := words[0].Text()
	if keyword == "default-path" && len(words) > 2 {
		r.baseDir = cmp.Or(r.baseDir, words[2].Text()) // without the line, paths start at the working directory
	}
	if (keyword == "lua-load" || keyword == "lua-load-per-thread") && len(words) > 1 {
		r.edits[words[1].Text()] = func(script bundle.Text) bundle.Text { return bundle.NewText(luaGuard + script.String()) }
		return join(words)
	}
	if keptGlobals.MatchString(keyword) {
		return join(words)
	}
	return ""
}

func (r *rewriter) filter(words []cfgline.Word) string {
	if len(words) < 2 || !keptFilters[words[1].Text()] {
		return ""
	}
	for i, word := range words[:len(words)-1] {
		if word.Text() == "config" {
			r.edits[words[i+1].Text()] = r.spoeConfig
		}
	}
	return join(words)
}

// spoeConfig drops the logging of an SPOE configuration, and notes its agents.
func (r *rewriter) spoeConfig(config bundle.Text) bundle.Text {
	var kept strings.Builder
	for line := range strings.Lines(config.String()) {
		words := cfgline.Split(line)
		if len(words) > 1 && words[0].Text() == "use-backend" {
			r.agents[words[1].Text()] = true
		}
		if len(words) > 0 && words[0].Text() != "log" && checkReadable(line, words[0].Text(), "") == nil {
			kept.WriteString(line)
		}
	}
	return bundle.NewText(kept.String())
}

func (r *rewriter) conditional(keyword string) {
	switch keyword {
	case ".if":
		r.depth++
	case ".endif":
		r.depth--
	}
}

func join(words []cfgline.Word) string {
	var text strings.Builder
	for _, word := range words {
		text.WriteString(" " + string(word))
	}
	return text.String()
}
