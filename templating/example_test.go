package templating_test

import (
	"context"
	"fmt"
	"log"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/templating"
)

func Example() {
	program, err := templating.Compile(
		[]templating.Template{{Name: "main", Source: `{% for port in ports | filter(p => p > 100) %}{{ render "bind" inherit_context }}{% end %}`}},
		templating.Options{
			Snippets:     map[string]string{"bind": "bind :{{ port }}\n"},
			Declarations: native.Declarations{"ports": (*[]int)(nil)},
		})
	if err != nil {
		log.Fatal(templating.Describe(err))
	}
	result, err := program.Render(context.Background(), templating.Input{Vars: map[string]any{"ports": []int{80, 443, 8443}}})
	if err != nil {
		log.Fatal(templating.Describe(err))
	}
	fmt.Print(result.Texts[0])
	// Output:
	// bind :443
	// bind :8443
}

func ExampleDescribe() {
	_, err := templating.Compile(
		[]templating.Template{{Name: "haproxy.cfg", Source: "global\n{{ render \"hosts\" }}"}},
		templating.Options{Snippets: map[string]string{"hosts": `{{ "A.io" | toLowr() }}`}})
	fmt.Println(templating.Describe(err))
	// Output:
	// hosts:1:13: undefined: toLowr
	//     {{ "A.io" | toLowr() }}
	//                 ^
	//   hint: did you mean "toLower"?
	//   from haproxy.cfg:2:4
}
