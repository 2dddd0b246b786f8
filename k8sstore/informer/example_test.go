package informer_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/rest"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/informer"
)

// From inside a pod, follow the cluster's EndpointSlices, indexed by their Service.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Print(err)
		return
	}
	cluster, err := informer.NewCluster(config)
	if err != nil {
		log.Print(err)
		return
	}
	defer cluster.Close()

	slices, err := cluster.Discover().Lookup(ctx, "discovery.k8s.io/v1", "endpointslices")
	if slices == nil {
		log.Print("no EndpointSlices: ", err)
		return
	}
	store, err := cluster.NewStore(*slices, informer.Options{Options: k8sstore.Options{
		IndexBy:      []string{"metadata.namespace", `metadata.labels.kubernetes\.io/service-name`},
		IgnoreFields: []string{"metadata.managedFields"},
	}})
	if err != nil {
		log.Print(err)
		return
	}
	go store.Run(ctx)
	if err := store.Wait(ctx); err != nil {
		log.Print(err)
		return
	}
	found, err := store.Snapshot().Fetch(ctx, "default", "kubernetes")
	fmt.Println(len(found), err)
}
