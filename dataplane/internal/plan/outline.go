package plan

import (
	"cmp"
	"hash/maphash"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

var hashSeed = maphash.MakeSeed()

func hash(s string) uint64 { return maphash.String(hashSeed, s) }

// An outline is what planning needs to know of the text that did not change.
// Only a reload can change any of it, apart from the offsets.
type outline struct {
	*facts
	// offsets says where each of facts.defaults starts.
	offsets []int
}

type facts struct {
	defaults []defaults
	// mentioned holds the sorted hashes of the names that rules use. A server
	// or backend among them may be one that HAProxy refuses to delete.
	mentioned []uint64
	// straddled marks a conditional block that holds a section header.
	straddled bool

	crtBase, caBase string
	// bindCerts are the files and folders given to `crt` on bind lines.
	bindCerts []string
	// defaultingLists are the crt-lists whose first entry answers unknown names.
	defaultingLists []string
	// selfChanging holds the rules with which HAProxy edits maps itself.
	selfChanging []string
	// optionalMaps are the names that follow `opt@`.
	optionalMaps []string
	// bufferSize is tune.bufsize, or 0 if it is not given as a plain size.
	bufferSize int
	// savedState marks servers whose state comes from a state file too.
	savedState bool
}

type defaults struct {
	name     string
	settings settings
}

// settings are the directives of a proxy that bear on changing its servers.
type settings struct {
	mode, balance              string
	consistent, dynamicCookies bool
	// conditional marks settings that depend on `.if`, and so are not known.
	conditional   bool
	defaultServer []string
}

func (s *settings) read(w []string) {
	switch {
	case strings.HasPrefix(w[0], "."):
		s.conditional = true
	case len(w) < 2:
	case w[0] == "mode":
		s.mode = w[1]
	case w[0] == "balance":
		s.balance = w[1]
	case w[0] == "hash-type":
		s.consistent = w[1] == "consistent"
	case w[0] == "cookie":
		s.dynamicCookies = slices.Contains(w[2:], "dynamic")
	case w[0] == "default-server":
		s.defaultServer = slices.Concat(s.defaultServer, w[1:])
	}
}

// hasRing reports whether servers are placed on a ring by their ids.
func (s *settings) hasRing() bool {
	algorithm, _, _ := strings.Cut(s.balance, "(")
	return algorithm == "random" || s.consistent && !slices.Contains([]string{"", "roundrobin", "leastconn", "first"}, algorithm)
}

// dynamic reports whether the algorithm lets servers and weights change.
func (s *settings) dynamic() bool {
	switch algorithm, _, _ := strings.Cut(s.balance, "("); algorithm {
	case "", "roundrobin", "leastconn", "random", "first":
		return s.mode != "log"
	case "source", "uri", "url_param", "hdr", "rdp-cookie", "hash":
		return s.consistent
	}
	return false
}

func newOutline(config bundle.Text) *outline {
	o := &outline{facts: &facts{}}
	mentioned := map[uint64]struct{}{}
	mention := func(word string) {
		for name := range strings.FieldsFuncSeq(word, func(r rune) bool { return !isNameRune(r) }) {
			mentioned[hash(name)] = struct{}{}
		}
	}
	var inDefaults *settings
	offset, depth := 0, 0
	for line := range lines(config, 0, config.Len()) {
		start := offset
		offset += len(line)
		first, _ := nextWord(line)
		switch {
		case first == "", first == "server" && !strings.Contains(line, "track"):
		case isHeader(line):
			o.straddled, inDefaults = o.straddled || depth > 0, nil
			if cfgline.Word(first).Text() == "defaults" {
				inDefaults = o.addDefaults(newSection(strings.Clone(line), start))
			}
		case first == "server":
			mention(argument(words(line), "track"))
		default:
			if inDefaults != nil {
				inDefaults.read(words(strings.Clone(line)))
			}
			depth += o.note(first, line)
			if first != "guid" && first != "mode" && first != "description" {
				_, rest := nextWord(line)
				for word, rest := nextWord(rest); word != ""; word, rest = nextWord(rest) {
					mention(word)
				}
			}
		}
	}
	for name := range mentioned {
		o.mentioned = append(o.mentioned, name)
	}
	slices.Sort(o.mentioned)
	return o
}

func (o *outline) addDefaults(s section) *settings {
	d := defaults{name: s.name}
	if s.from != "" {
		d.settings = o.settings(o.defaultsOf(s))
	}
	o.defaults, o.offsets = append(o.defaults, d), append(o.offsets, s.offset)
	return &o.defaults[len(o.defaults)-1].settings
}

// note records what a line says about files, and returns how it changes the
// depth of conditional blocks. What is kept is copied, so as to pin no text.
func (f *facts) note(first, line string) int {
	for _, rest, found := strings.Cut(line, "opt@"); found; _, rest, found = strings.Cut(rest, "opt@") {
		end := strings.IndexAny(rest+" ", " \t\r\n,)\"'")
		f.optionalMaps = append(f.optionalMaps, strings.Clone(rest[:end]))
	}
	switch first {
	case ".if":
		return 1
	case ".endif":
		return -1
	case "load-server-state-from-file":
		f.savedState = true
	case "tune.bufsize":
		digits, inKiB := strings.CutSuffix(strings.ToLower(argument(words(line), first)), "k")
		if f.bufferSize, _ = strconv.Atoi(digits); inKiB {
			f.bufferSize <<= 10
		}
	case "crt-base":
		f.crtBase = argument(words(strings.Clone(line)), first)
	case "ca-base":
		f.caBase = argument(words(strings.Clone(line)), first)
	case "bind":
		w := words(strings.Clone(line))
		for i := 2; i < len(w); i++ {
			if w[i-1] == "crt" {
				f.bindCerts = append(f.bindCerts, unquote(w[i]))
			} else if w[i-1] == "crt-list" && !slices.Contains(w, "strict-sni") {
				f.defaultingLists = append(f.defaultingLists, unquote(w[i]))
			}
		}
	case "ssl-f-use":
		f.bindCerts = append(f.bindCerts, argument(words(strings.Clone(line)), "crt"))
	case "http-request", "http-response", "http-after-response":
		_, rest := nextWord(line)
		action, _ := nextWord(rest)
		if name, _, _ := strings.Cut(action, "("); slices.Contains([]string{"set-map", "del-map", "add-acl", "del-acl"}, name) {
			f.selfChanging = append(f.selfChanging, strings.Clone(action))
		}
	}
	return 0
}

// argument returns the word after keyword, unquoted, or "".
func argument(words []string, keyword string) string {
	if i := slices.Index(words, keyword); i >= 0 && i+1 < len(words) {
		return unquote(words[i+1])
	}
	return ""
}

func unquote(word string) string { return strings.Trim(word, `"'`) }

// isNameRune reports whether HAProxy allows r in the name of a proxy or server.
func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.:", r)
}

func isName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !isNameRune(r) })
}

func (f *facts) mentions(name string) bool {
	_, found := slices.BinarySearch(f.mentioned, hash(name))
	return found
}

// defaultsOf returns the index of the defaults that a section inherits: those
// that it names, or else the last before it. It is -1 if there are none.
func (o *outline) defaultsOf(s section) int {
	i, _ := slices.BinarySearch(o.offsets, s.offset)
	for i--; i >= 0 && s.from != "" && o.defaults[i].name != s.from; i-- {
	}
	return i
}

func (o *outline) settings(index int) settings {
	if index < 0 {
		return settings{}
	}
	return o.defaults[index].settings
}

// after returns the outline of the text that the windows lead to, provided
// that they keep every defaults section.
func (o *outline) after(windows []window) *outline {
	offsets := make([]int, 0, len(o.offsets))
	rest, shift := o.offsets, 0
	for _, w := range windows {
		start := w.end
		if len(w.old) > 0 {
			start = w.old[0].offset
		}
		for ; len(rest) > 0 && rest[0] < w.end; rest = rest[1:] {
			if rest[0] < start {
				offsets = append(offsets, rest[0]+shift)
			}
		}
		for _, s := range w.now {
			if s.keyword == "defaults" {
				offsets = append(offsets, s.offset)
			}
		}
		shift = w.shift
	}
	for _, offset := range rest {
		offsets = append(offsets, offset+shift)
	}
	return &outline{facts: o.facts, offsets: offsets}
}

// withBase returns the name under which HAProxy knows a file that the
// configuration calls name, given crt-base or ca-base.
func withBase(base, name string) string {
	if base == "" || path.IsAbs(name) || strings.HasPrefix(name, "@") {
		return name
	}
	return base + "/" + name
}

// Names reports whether name, which is relative to the base folder or
// absolute, can mean the bundle's path. The base folder itself is not known.
func Names(name, bundlePath string) bool {
	name = path.Clean(name)
	return name == bundlePath || path.IsAbs(name) && strings.HasSuffix(name, "/"+bundlePath)
}

// fileNamed finds the file that name means, preferring the longest path.
func fileNamed(b bundle.Bundle, name string) (bundle.File, bool) {
	name = path.Clean(cmp.Or(name, "."))
	if !path.IsAbs(name) {
		return b.File(name)
	}
	for found := true; found; {
		_, name, found = strings.Cut(name, "/")
		if f, ok := b.File(name); ok {
			return f, true
		}
	}
	return bundle.File{}, false
}
