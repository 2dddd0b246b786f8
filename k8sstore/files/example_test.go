package files_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
)

func Example() {
	spec := &merge.Spec{WatchedResources: map[string]merge.Watch{"services": {APIVersion: "v1", Resources: "services"}}}
	stores, err := files.NewStores(spec, schema.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	stdin := strings.NewReader("{apiVersion: v1, kind: Service, metadata: {name: web}}")
	read, err := files.Read(context.Background(), []string{"-"}, stdin)
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range read {
		if _, err := stores.Put(file); err != nil {
			log.Fatal(err)
		}
	}
	services, _ := stores.Snapshots()["services"].List(context.Background())
	fmt.Println(services[0].ID())
	// Output: default/web
}
