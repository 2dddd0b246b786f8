package plan

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"iter"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
)

// A claim is an entry of a crt-list or, with no list, a bind line's certificate.
type claim struct {
	list  string
	entry CrtListEntry
	// cert is zero if it is not in the bundle.
	cert bundle.File
}

func (c claim) String() string { return cmp.Or(c.cert.Path, c.entry.Cert) }

// names returns the names that it is served for, and those that it excludes.
func (c claim) names() []string {
	if len(c.entry.Filters) > 0 {
		return c.entry.Filters
	}
	return certificateNames(c.cert.Content)
}

// claims yields those of the new bundle.
func (p *planner) claims() iter.Seq[claim] {
	return func(yield func(claim) bool) {
		for _, f := range p.to.Files {
			if f.Kind == bundle.Cert && p.from.outline.bindsLoad(f.Path) && !yield(claim{cert: f}) {
				return
			}
			if f.Kind != bundle.CrtList {
				continue
			}
			for e := range CrtListEntries(f.Content) {
				cert, _ := fileNamed(p.to, withBase(p.from.outline.crtBase, e.Cert))
				if !yield(claim{f.Path, e, cert}) {
					return
				}
			}
		}
	}
}

// sharedNames asks for a reload if a changed entry shares a name with another.
// The earlier of the two wins in a fresh worker, but at runtime it is the one
// that has gone longer without a change.
func (p *planner) sharedNames(changes tlsChanges) {
	if len(changes.rotated)+len(changes.placed) == 0 || len(p.Reload) > 0 {
		return
	}
	type holder struct {
		list, cert string
		changed    bool
	}
	holders := map[string][]holder{}
	for c := range p.claims() {
		h := holder{c.list, c.String(), changes.rotated[c.cert.Path]}
		h.changed = h.changed || len(changes.placed) > 0 && changes.placed[[2]string{c.list, c.entry.String()}]
		names := c.names()
		for i, name := range names {
			if name[0] == '!' || slices.Contains(names[:i], name) {
				continue
			}
			name = strings.ToLower(name)
			for _, other := range holders[name] {
				rivals := h.list == other.list || h.cert != other.cert && (h.list == "" || other.list == "")
				if rivals && (h.changed || other.changed) {
					p.reloadf("%s and %s both serve the name %q, so their order matters", other.cert, h.cert, name)
					return
				}
			}
			holders[name] = append(holders[name], h)
		}
	}
}

// namelessDefaults asks for a reload to renew a default certificate that is
// served for no name, as with the filter `!*`. Before 3.0, HAProxy sets up a
// renewed certificate by way of its names. Without one it reports success, and
// loses `verify`, `alpn` and every other option.
func (p *planner) namelessDefaults(changes tlsChanges) {
	if len(changes.rotated) == 0 || len(p.Reload) > 0 || p.target.Version.AtLeast(3, 0) {
		return
	}
	isName := func(filter string) bool { return filter != "*" && !strings.HasPrefix(filter, "!*") }
	previous := ""
	for c := range p.claims() {
		first := c.list == "" || c.list != previous
		if previous = c.list; first && changes.rotated[c.cert.Path] && !slices.ContainsFunc(c.names(), isName) {
			p.reloadf("%s is a default certificate that serves no name, so HAProxy %s would renew it without its options", c, p.target.Version.Series())
			return
		}
	}
}

// Certificates yields the DER form of each certificate in a PEM file.
func Certificates(text bundle.Text) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for block, rest := pem.Decode([]byte(text.String())); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !yield(block.Bytes) {
				return
			}
		}
	}
}

// certificateNames returns the names that HAProxy serves a certificate for
// when no filter is given.
func certificateNames(text bundle.Text) []string {
	for der := range Certificates(text) {
		leaf, err := x509.ParseCertificate(der)
		if err != nil {
			break
		}
		return filter(append(leaf.DNSNames, leaf.Subject.CommonName), func(name string) bool { return name != "" })
	}
	return nil
}
