package plan

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// maxEntryOps is where replacing a map beats one command for each entry.
const maxEntryOps = 200

// keyCounts says how often each key of a map occurs, by its hash. A collision
// looks like a duplicate, and so only costs a replacement of the whole map.
type keyCounts = table[uint64, int32]

// A MapEntry is a line of a map file.
type MapEntry struct {
	Key, Value string
	// Line is the whole line without its indentation, as an ACL reads it.
	Line string
}

// MapEntries yields the entries of a map file, read as HAProxy reads them.
func MapEntries(text bundle.Text) iter.Seq[MapEntry] { return mapEntries(lines(text, 0, text.Len())) }

func mapEntries(lines iter.Seq[string]) iter.Seq[MapEntry] {
	return func(yield func(MapEntry) bool) {
		for line := range lines {
			key, value := cfgline.MapEntry(line)
			if key != "" && !yield(MapEntry{key, value, cfgline.Pattern(line)}) {
				return
			}
		}
	}
}

func hasControl(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// fitsPayload reports whether the entry can be sent to the worker at all.
func (e MapEntry) fitsPayload(limit int) bool {
	return len(e.Line) < limit && !hasControl(e.Key) && !hasControl(e.Value)
}

// fitsCommand reports whether it can be named on a command line, where "<<"
// opens a payload and "#" starts the address of an entry.
func (e MapEntry) fitsCommand(limit int) bool {
	return e.fitsPayload(limit/2) && !strings.Contains(e.Line, "<<") && e.Key[0] != '#'
}

func (s *State) keyCounts(f *bundle.File) *keyCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	if counts := s.keys[f.Path]; counts != nil {
		return counts
	}
	counts := new(keyCounts).edit()
	for e := range MapEntries(f.Content) {
		n, _ := counts.get(hash(e.Key))
		counts.put(hash(e.Key), n+1)
	}
	if s.keys == nil {
		s.keys = map[string]*keyCounts{}
	}
	s.keys[f.Path] = counts.table
	return counts.table
}

func (p *planner) forgetKeys(path string) {
	if p.keys == nil {
		p.keys = map[string]*keyCounts{}
	}
	p.keys[path] = nil
}

func (p *planner) mapFile(old, now *bundle.File) {
	// To a rule, a missing `opt@` file is an empty one.
	f := cmp.Or(now, old)
	if (old == nil || now == nil) && slices.ContainsFunc(p.from.outline.optionalMaps, func(name string) bool { return Names(name, f.Path) }) {
		empty := &bundle.File{Path: f.Path, Kind: f.Kind, Ordered: f.Ordered}
		old, now = cmp.Or(old, empty), cmp.Or(now, empty)
	}
	// No other rule of an unchanged configuration reads a map that comes or goes.
	if old == nil || now == nil {
		if old != nil {
			p.forgetKeys(old.Path)
		}
		p.Quiet = append(p.Quiet, describeFile(old, now))
		return
	}
	p.forgetKeys(now.Path)
	if ops, counts, ok := p.entryOps(old, now); ok {
		p.keys[now.Path] = counts
		if len(ops) == 0 {
			p.Quiet = append(p.Quiet, "map "+now.Path+" changed only in comments, spacing or order")
		}
		for _, op := range ops {
			p.add(op)
		}
		return
	}
	for e := range MapEntries(now.Content) {
		if !e.fitsPayload(p.from.MaxPayload()) {
			p.reloadf("map %s has an entry that is too long for the socket or holds a control character", now.Path)
			return
		}
	}
	p.add(Op{Kind: ReplaceMap, File: *now})
}

// entryOps returns the operations on single entries that give the new map, if
// there are such. Duplicate keys rule them out, because `set` and `del` treat
// those differently from one version to the next.
func (p *planner) entryOps(old, now *bundle.File) (ops []Op, after *keyCounts, ok bool) {
	var removed, added []MapEntry
	for _, edit := range now.Content.EditsFrom(old.Content) {
		was := slices.Collect(mapEntries(lines(old.Content, edit.From, edit.To)))
		is := slices.Collect(mapEntries(strings.Lines(edit.New)))
		removed, added = append(removed, was...), append(added, is...)
		if now.Ordered && !keepsOrder(was, is, removed, edit.To == old.Content.Len()) {
			return nil, nil, false
		}
	}

	counts := p.from.keyCounts(old).edit()
	gone := make(map[string]MapEntry, len(removed))
	for _, e := range removed {
		if n, _ := counts.get(hash(e.Key)); n != 1 {
			return nil, nil, false
		}
		counts.remove(hash(e.Key))
		gone[e.Key] = e
	}
	sendable := true
	for _, e := range added {
		if _, duplicate := counts.get(hash(e.Key)); duplicate {
			return nil, nil, false
		}
		counts.put(hash(e.Key), 1)
		op := Op{Kind: AddMapEntry, File: *now, Key: e.Key, Value: e.Value}
		if before, existed := gone[e.Key]; existed {
			delete(gone, e.Key)
			if before.Value == e.Value {
				continue
			}
			op.Kind = SetMapEntry
		}
		ops, sendable = append(ops, op), sendable && e.fitsCommand(p.from.MaxPayload())
	}
	for _, e := range removed {
		if _, stillGone := gone[e.Key]; stillGone {
			ops = append(ops, Op{Kind: DelMapEntry, File: *now, Key: e.Key, Value: e.Value})
			sendable = sendable && e.fitsCommand(p.from.MaxPayload())
		}
	}
	return ops, counts.table, sendable && len(ops) <= maxEntryOps
}

// keepsOrder reports whether one edit only changes values and drops entries or,
// at the end of the file, appends some whose keys were not removed before.
func keepsOrder(was, is, removed []MapEntry, atEnd bool) bool {
	for _, e := range was {
		if len(is) > 0 && is[0].Key == e.Key {
			is = is[1:]
		}
	}
	if len(is) > 0 && (!atEnd || len(is) > maxEntryOps) {
		return false
	}
	return !slices.ContainsFunc(is, func(appended MapEntry) bool {
		return slices.ContainsFunc(removed, func(e MapEntry) bool { return e.Key == appended.Key })
	})
}
