package files

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/spelling"
	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/schema"
)

// nameSyntax is laxer than the rule of most kinds. It keeps out what templates
// may rely on an API server to refuse: spaces, quotes, slashes, line breaks.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9][-\w.:]{0,252}$`)

// An intake gathers the watched objects of one file.
type intake struct {
	*Stores
	file           *File
	identities     []identity
	admitted       []definition // parallel to identities
	errs, warnings []error
}

func (in *intake) fault(d definition, path []string, field, message string) error {
	subject := d.manifest.Kind
	if id := d.manifest.Object.ID(); nameSyntax.MatchString(id.Name) && (id.Namespace == "" || nameSyntax.MatchString(id.Namespace)) {
		subject += " " + id.String()
	}
	if field != "" {
		subject += ": " + field
	}
	return &document.Error{File: d.file.Path, Line: d.manifest.Line(path...), Field: subject, Message: message}
}

func (in *intake) admit(m *Manifest) {
	d := definition{in.file, m, m.Object}
	described := in.schemas.Describe(m.APIVersion, m.Kind)
	r := resource{schema.Group(m.APIVersion), described.Plural}
	if len(in.aliases[r]) == 0 {
		in.warnIfMeantForAWatch(d, r)
		return
	}
	if known := in.schemas.ByPlural(m.APIVersion, r.plural); known != nil && known.Kind != m.Kind {
		in.errs = append(in.errs, in.fault(d, []string{"kind"}, "kind", "must be spelt "+known.Kind))
		return
	}
	admitted, faults := described.Admit(m.Object.JSON())
	for _, f := range faults {
		if err := in.fault(d, f.Path, f.Field(), f.Message); f.Warning {
			in.warnings = append(in.warnings, err)
		} else {
			in.errs = append(in.errs, err)
		}
	}
	if admitted == "" {
		return
	}
	if admitted != m.Object.JSON() {
		var err error
		if d.object, err = k8sstore.NewObject([]byte(admitted)); err != nil {
			in.errs = append(in.errs, in.fault(d, nil, "", err.Error()))
			return
		}
	}
	in.checkIdentity(d)
	if in.schemas.HasOtherVersion(m.APIVersion, r.plural) {
		in.warnings = append(in.warnings, in.fault(d, []string{"apiVersion"}, "apiVersion",
			m.APIVersion+" is not a known version, so the object is neither checked nor converted"))
	}
	in.identities, in.admitted = append(in.identities, identity{r, d.object.ID()}), append(in.admitted, d)
}

func (in *intake) checkIdentity(d definition) {
	for _, field := range [][2]string{{"name", d.object.Name()}, {"namespace", cmp.Or(d.object.Namespace(), "none")}} {
		message := "is required"
		if field[1] != "" {
			message = fmt.Sprintf("%.80q is not a name that a cluster accepts", field[1])
		}
		if !nameSyntax.MatchString(field[1]) {
			in.errs = append(in.errs, in.fault(d, []string{"metadata", field[0]}, "metadata."+field[0], message))
		}
	}
}

// warnIfMeantForAWatch catches a misspelt type, or an Ingress of extensions/v1beta1.
// The same kind in a quite different group with a dot may well be another API.
func (in *intake) warnIfMeantForAWatch(d definition, r resource) {
	if in.schemas.ByKind(d.manifest.APIVersion, d.manifest.Kind) != nil {
		return
	}
	near := func(a, b string) bool { return spelling.Nearest(a, slices.Values([]string{b})) != "" }
	for watched := range in.aliases {
		if watched.group == r.group && near(r.plural, watched.plural) && in.schemas.ByPlural(d.manifest.APIVersion, watched.plural) != nil ||
			watched.plural == r.plural && (!strings.Contains(r.group, ".") || near(r.group, watched.group)) {
			in.warnings = append(in.warnings, in.fault(d, nil, "", fmt.Sprintf("skipped, since nothing watches this kind in %s; the nearest watch is on %s",
				d.manifest.APIVersion, strings.TrimSuffix(watched.plural+"."+watched.group, "."))))
			return
		}
	}
}

func (in *intake) warnIfHidden(loser, winner definition) {
	if loser.object.JSON() != winner.object.JSON() {
		in.warnings = append(in.warnings, in.fault(winner, nil, "",
			fmt.Sprintf("replaces the one at %s:%d", loser.file.Path, loser.manifest.Line())))
	}
}
