package merge

import (
	"strings"

	"github.com/platen-ingress/platen/internal/document"
)

// Error is one fault in a Config or a Library. The functions of this package
// report every fault that they find, joined as by [errors.Join].
type Error = document.Error

// DecodeConfig reads one HAProxyTemplateConfig, or just its spec, from YAML or
// JSON. An unknown key is an error. Errors name file, which is only a label.
func DecodeConfig(file string, data []byte) (*Config, error) {
	c := &Config{}
	if err := decode(file, data, ConfigKind, &c.Metadata, &c.Spec, &c.Origin); err != nil {
		return nil, err
	}
	return c, nil
}

// DecodeLibrary is [DecodeConfig] for a HAProxyTemplateLibrary.
func DecodeLibrary(file string, data []byte) (*Library, error) {
	l := &Library{}
	if err := decode(file, data, LibraryKind, &l.Metadata, &l.Spec, &l.Origin); err != nil {
		return nil, err
	}
	return l, nil
}

func decode(file string, data []byte, kind string, metadata *Metadata, spec any, origin *Origin) error {
	n, err := document.ParseOne(file, data)
	if err != nil {
		return err
	}
	*origin = Origin{File: file, Lines: map[string]int{}}
	d := document.Decoder{File: file, Lines: origin.Lines}
	return d.DecodeResource(n, APIVersion, kind, metadata, spec)
}

// line returns the line of a field or, if it is absent, of its nearest ancestor.
func (o Origin) line(field string) int {
	for field != "" && o.Lines[field] == 0 {
		field = field[:max(0, strings.LastIndexAny(field, ".["))]
	}
	return o.Lines[field]
}
