package libraries_test

import (
	"fmt"
	"log"

	"github.com/platen-ingress/platen/libraries"
	"github.com/platen-ingress/platen/merge"
)

// The default config and the libraries that it refers to make a Spec that is ready to render.
func Example() {
	config, err := libraries.Default(libraries.Options{Class: "platen"})
	if err != nil {
		log.Fatal(err)
	}
	var all []*merge.Library
	for _, ref := range config.Spec.LibraryRefs {
		library, err := libraries.Library(ref.Name)
		if err != nil {
			log.Fatal(err)
		}
		all = append(all, library)
	}
	assembled, _, err := merge.Assemble(config, all)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(libraries.Names()[:3])
	fmt.Println(assembled.Spec.WatchedResources["ingresses"].APIVersion)
	// Output:
	// [base ssl ingress]
	// networking.k8s.io/v1
}
