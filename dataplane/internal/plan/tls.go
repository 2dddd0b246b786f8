package plan

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
)

// A CrtListEntry is a line of a crt-list.
type CrtListEntry struct {
	// Cert is the certificate as the line spells it.
	Cert    string
	Options []string
	Filters []string
}

// ParseCrtListEntry reads a line. It reports false for a blank or a comment.
func ParseCrtListEntry(line string) (CrtListEntry, bool) {
	before, rest, bracketed := strings.Cut(line, "[")
	fields := strings.Fields(before)
	if len(fields) == 0 || line[0] == '#' {
		return CrtListEntry{}, false
	}
	e := CrtListEntry{Cert: fields[0], Filters: fields[1:]}
	// HAProxy skips filters that stand before a bracket, and takes all that follows an unclosed one for filters.
	if options, after, closed := strings.Cut(rest, "]"); closed {
		e.Options, e.Filters = strings.Fields(options), strings.Fields(after)
	} else if bracketed {
		e.Filters = strings.Fields(rest)
	}
	return e, true
}

// String returns the entry as a line of a crt-list.
func (e CrtListEntry) String() string {
	parts := []string{e.Cert}
	if len(e.Options) > 0 {
		parts = append(parts, "["+strings.Join(e.Options, " ")+"]")
	}
	return strings.Join(append(parts, e.Filters...), " ")
}

// CrtListEntries yields the entries of a crt-list.
func CrtListEntries(text bundle.Text) iter.Seq[CrtListEntry] {
	return crtListEntries(lines(text, 0, text.Len()))
}

func crtListEntries(lines iter.Seq[string]) iter.Seq[CrtListEntry] {
	return func(yield func(CrtListEntry) bool) {
		for line := range lines {
			line, _, _ = strings.Cut(line, "\x00") // as in any file that HAProxy reads by lines
			if e, ok := ParseCrtListEntry(line); ok && !yield(e) {
				return
			}
		}
	}
}

// PEMLines returns a PEM file as the lines of a payload, which a blank line
// would end early. It reports false if the file cannot be sent within a limit.
func PEMLines(text bundle.Text, limit int) (payload []string, ok bool) {
	size := 0
	for line := range lines(text, 0, text.Len()) {
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			payload, size = append(payload, line), size+len(line)+1
		}
	}
	return payload, size > 0 && size <= limit && !slices.ContainsFunc(payload, hasControl)
}

// tlsChanges are the places where two certificates could now claim one name.
type tlsChanges struct {
	rotated map[string]bool // by path
	// placed holds the entries that are new or have moved, by list and line.
	placed map[[2]string]bool
}

// companions are the extensions of files that HAProxy finds beside a certificate.
var companions = []string{".key", ".ocsp", ".issuer", ".sctl", ".rsa", ".ecdsa", ".dsa"}

func (p *planner) pemFile(old, now *bundle.File, changes *tlsChanges) {
	f := *cmp.Or(now, old)
	set, del := SetCert, DelCert
	if f.Kind == bundle.CAFile {
		set, del = SetCA, DelCA
	}
	switch {
	case slices.Contains(companions, path.Ext(f.Path)):
		p.reloadf("%s, and HAProxy reads it along with its certificate", describeFile(old, now))
	case (old == nil || now == nil) && p.from.outline.bindsLoad(f.Path):
		p.reloadf("%s, and a bind line loads it or its folder (entries of a crt-list need no reload)", describeFile(old, now))
	case now == nil:
		p.add(Op{Kind: del, File: f})
	case old == nil:
		p.Quiet = append(p.Quiet, describeFile(old, now))
		p.add(Op{Kind: set, File: f, IfLoaded: true})
	case f.Kind == bundle.CAFile && !RenewsCAs(p.target.Version):
		p.reloadf("%s, and HAProxy renews a CA file safely only from 3.2.8", describeFile(old, now))
	case f.Kind == bundle.CAFile && p.from.serversKeep(f.Path):
		p.reloadf("%s, and a server without a client certificate would go on trusting the old one", describeFile(old, now))
	default:
		p.sendPEM(Op{Kind: set, File: f})
		if changes.rotated == nil {
			changes.rotated = map[string]bool{}
		}
		changes.rotated[f.Path] = true
	}
}

func (p *planner) sendPEM(op Op) {
	if _, ok := PEMLines(op.File.Content, p.from.MaxPayload()); !ok {
		p.reloadf("%s %s is empty, too large for the socket or holds a control character", op.File.Kind, op.File.Path)
		return
	}
	p.add(op)
}

// RenewsCAs reports whether a CA file that is in use can be renewed at runtime.
// Earlier releases cut each certificate that goes with it off from its file:
// they ignore that one's next renewal, and crash at the CA's next.
func RenewsCAs(v capabilities.Version) bool {
	return v.Compare(capabilities.Version{Major: 3, Minor: 2, Patch: 8}) >= 0
}

// serversKeep reports whether a server has a CA file but no `crt`. HAProxy renews a
// CA file by way of the certificates that go with it: for such a server it reports
// success, and changes nothing.
func (s *State) serversKeep(caFile string) bool {
	for line := range lines(s.Bundle.Config, 0, s.Bundle.Config.Len()) {
		if !strings.Contains(line, "ca-file") {
			continue
		}
		w := words(line)
		at := slices.Index(w, "ca-file")
		if at > 0 && at+1 < len(w) && strings.Contains(w[0], "server") && !slices.Contains(w, "crt") &&
			Names(withBase(s.outline.caBase, w[at+1]), caFile) {
			return true
		}
	}
	return false
}

// bindsLoad reports whether a `crt` on a bind line covers a file.
func (f *facts) bindsLoad(file string) bool {
	return slices.ContainsFunc(f.bindCerts, func(name string) bool {
		name = withBase(f.crtBase, name)
		return Names(name, file) || Names(name, path.Dir(file))
	})
}

// load makes sure that the worker has the file which a new server or entry
// names. A file from outside the bundle is there already, or the command fails.
func (p *planner) load(kind Kind, name string) {
	if name == "" {
		return
	}
	base := p.from.outline.crtBase
	if kind == LoadCA {
		base = p.from.outline.caBase
	}
	name = withBase(base, name)
	f, ok := fileNamed(p.to, name)
	if !ok {
		p.NeedsCheck = true // the worker may hold a file that the bundle has lost
		return
	}
	// One that is too large to send may be loaded already.
	p.add(Op{Kind: kind, File: f, Name: name})
}

func (p *planner) crtList(old, now *bundle.File, changes *tlsChanges) {
	if old == nil || now == nil {
		p.Quiet = append(p.Quiet, describeFile(old, now))
		return
	}
	first := func(f *bundle.File) string {
		for e := range CrtListEntries(f.Content) {
			return e.String()
		}
		return ""
	}
	isThis := func(name string) bool { return Names(name, now.Path) }
	if first(old) != first(now) && slices.ContainsFunc(p.from.outline.defaultingLists, isThis) {
		p.reloadf("crt-list %s: its first entry, the default certificate, changed", now.Path)
		return
	}

	var removed, added []CrtListEntry
	balance := map[string]int{}
	for _, edit := range now.Content.EditsFrom(old.Content) {
		for e := range crtListEntries(lines(old.Content, edit.From, edit.To)) {
			removed = append(removed, e)
			balance[e.String()]--
		}
		for e := range crtListEntries(strings.Lines(edit.New)) {
			added = append(added, e)
			balance[e.String()]++
		}
	}
	ops := len(p.Ops)
	if changes.placed == nil {
		changes.placed = map[[2]string]bool{}
	}
	for _, e := range added {
		line := e.String()
		changes.placed[[2]string{now.Path, line}] = true
		if balance[line] > 0 {
			balance[line]--
			p.addCrtListEntry(now, e)
		}
	}
	for _, e := range removed {
		if line := e.String(); balance[line] < 0 {
			balance[line]++
			p.add(Op{Kind: DelCrtListEntry, File: *now, Entry: e, Name: withBase(p.from.outline.crtBase, e.Cert)})
		}
	}
	if len(p.Ops) == ops {
		p.Quiet = append(p.Quiet, "crt-list "+now.Path+" changed only in comments, spacing or order")
	}
}

func (p *planner) addCrtListEntry(list *bundle.File, e CrtListEntry) {
	if line := e.String(); hasControl(line) || len(line) > p.from.MaxPayload() {
		p.reloadf("crt-list %s has an entry that is too long for the socket or holds a control character", list.Path)
		return
	}
	p.load(LoadCert, e.Cert)
	p.load(LoadCA, argument(e.Options, "ca-file"))
	p.load(LoadCA, argument(e.Options, "ca-verify-file"))
	p.add(Op{Kind: AddCrtListEntry, File: *list, Entry: e})
}
