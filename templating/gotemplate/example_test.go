package gotemplate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/platen-ingress/platen/templating/gotemplate"
)

func Example() {
	t, err := gotemplate.Parse("settings", `
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .instance.name }}-settings
data:
  port: {{ .parameters.port | quote }}
`)
	if err != nil {
		log.Fatal(err)
	}
	data := gotemplate.Data{
		Parameters: map[string]any{"port": 8080},
		Instance:   gotemplate.Instance{Name: "shop", Namespace: "team-a"},
	}
	manifests, err := t.Render(context.Background(), data, func(_, kind string) (bool, error) {
		return kind != "Namespace", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(manifests[0].Namespace(), manifests[0].Name(), manifests[0]["data"])
	// Output: team-a shop-settings map[port:8080]
}
