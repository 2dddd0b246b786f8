package k8sstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/platen-ingress/platen/k8sstore"
)

func Example() {
	before, err := k8sstore.New(k8sstore.Options{IndexBy: []string{"metadata.namespace", "metadata.labels.app"}})
	if err != nil {
		log.Fatal(err)
	}
	pod, err := k8sstore.NewObject([]byte(`{"metadata": {"namespace": "shop", "name": "web-1", "labels": {"app": "web"}}}`))
	if err != nil {
		log.Fatal(err)
	}
	after := before.With(pod)

	found, _ := after.Fetch(context.Background(), "shop", "web")
	changed, _ := after.ChangedKeys(before)
	fmt.Println(found[0].Name(), changed, before.Len())
	// Output: web-1 [[shop web]] 0
}
