package examples_test

import (
	"fmt"
	"io/fs"

	"github.com/platen-ingress/platen/examples"
)

func Example() {
	fmt.Println(fs.Glob(examples.Files, "quickstart/*.yaml"))
	// Output: [quickstart/api.yaml quickstart/ingress.yaml quickstart/web.yaml] <nil>
}
