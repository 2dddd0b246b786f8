package merge_test

import (
	"fmt"
	"log"

	"github.com/platen-ingress/platen/merge"
)

func ExampleAssemble() {
	base := &merge.Library{
		Metadata: merge.Metadata{Name: "base"},
		Spec: merge.LibrarySpec{
			Revision:         "1",
			HAProxyConfig:    merge.Template{Template: `{{ render "timeouts" }}`},
			TemplateSnippets: map[string]merge.Snippet{"timeouts": {Template: "timeout client 30s"}},
		},
	}
	config, err := merge.DecodeConfig("config.yaml", []byte(`
libraryRefs: [{name: base, revision: "1"}]
templateSnippets:
  timeouts: {template: timeout client 5m}
`))
	if err != nil {
		log.Fatal(err)
	}
	merged, overrides, err := merge.Assemble(config, []*merge.Library{base})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(merged.Spec.TemplateSnippets["timeouts"].Template, overrides)
	// Output: timeout client 5m [{templateSnippets.timeouts base}]
}
