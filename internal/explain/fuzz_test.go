package explain

import (
	"net/textproto"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
)

// FuzzProbe requires that probing only adds rules that take notes, that each entry of a
// twin leads back to its own line, and that no header can name a secret map.
func FuzzProbe(f *testing.F) {
	f.Add("frontend f\n  http-request set-var(txn.a) base,map_beg(/etc/maps/m)\n  use_backend %[path,map(maps/m,x)] if { path /a }\n"+
		"  http-request lua.x\n  http-request return status 200 hdr a %[src,map_ip(maps/s)]\n  redirect prefix /", "# c\n/a b\r\n  #c\n", "0:2/0:3/1:1/x")
	f.Fuzz(func(t *testing.T, config, entries, header string) {
		p := probe(bundle.Bundle{Config: bundle.NewText(config), Files: []bundle.File{
			{Path: "maps/m", Kind: bundle.Map, Content: bundle.NewText(entries)}, {Path: "maps/s", Kind: bundle.SensitiveMap},
		}})
		original := slices.Collect(strings.Lines(config))
		for line := range strings.Lines(p.Config.String()) {
			if len(original) > 0 && strings.TrimSuffix(original[0], "\n")+"\n" == line {
				original = original[1:]
			} else if !strings.HasPrefix(line, "http-after-response set-header "+probeHeader) {
				require.Regexp(t, `^http-request (un)?set-var\(txn\.platen_`, line)
			}
		}
		require.Empty(t, original)

		twin, _ := p.File("maps/m" + twinSuffix)
		for line := range strings.Lines(twin.Content.String()) {
			key, note := cfgline.MapEntry(line)
			found := p.read(textproto.MIMEHeader{probeHeader + "Entries": {note}}).entries
			require.Len(t, found, 1)
			want, _ := cfgline.MapEntry(slices.Collect(strings.Lines(entries))[found[0].line-1])
			require.Equal(t, want, key)
		}
		for _, e := range p.read(textproto.MIMEHeader{probeHeader + "Entries": {header}}).entries {
			require.Equal(t, "maps/m", e.file)
		}
	})
}
