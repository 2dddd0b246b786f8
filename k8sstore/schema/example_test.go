package schema_test

import (
	"fmt"

	"github.com/platen-ingress/platen/k8sstore/schema"
)

func ExampleResource_Admit() {
	service := schema.Embedded().ByKind("v1", "Service")
	admitted, faults := service.Admit(`{"metadata":{"name":"web"},"spec":{"ports":[{"port":80,"nmae":"http"}]}}`)
	fmt.Println(admitted)
	fmt.Println(faults[0].Field(), faults[0].Message)
	// Output:
	// {"metadata":{"name":"web","namespace":"default"},"spec":{"ports":[{"port":80,"nmae":"http","protocol":"TCP","targetPort":80}],"type":"ClusterIP","sessionAffinity":"None"}}
	// spec.ports[0].nmae unknown field; did you mean "name"?
}
