package limittest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/templating/gotemplate"
)

func execute(t *testing.T, source string) error {
	template, err := gotemplate.Parse("t", source)
	if err == nil {
		_, err = template.Execute(t.Context(), gotemplate.Data{})
	}
	return err
}

// Limit: A `gotemplate` or `valuesTemplate`
func TestGoTemplateSize(t *testing.T) {
	Heavy(t)
	At(t, MiB, "larger than 1 MiB", func(n int) error { return execute(t, strings.Repeat("{{ 1 }}\n", n/8)+strings.Repeat("x", n%8)) })
	Between(t, 97, 101, "more than 100 levels", func(n int) error { return execute(t, nest(n, "{{ if 1 }}", "", "{{ end }}")) })
	Between(t, 97, 101, "more than 100 levels", func(n int) error { return execute(t, "{{ "+nest(n, "(", "1", ")")+" }}") })
}

// Limit: A Go template's render
func TestGoTemplateRender(t *testing.T) {
	Heavy(t)
	with := func(format string) func(int) error {
		return func(n int) error { return execute(t, fmt.Sprintf(format, n)) }
	}
	Between(t, 999_990, 1_000_001, "more than 1000000 loop", with(`{{ range %d }}{{ end }}`))
	Between(t, 98, 101, "more than 100 levels", with(`{{ define "r" }}{{ if . }}{{ template "r" (sub . 1) }}{{ end }}{{ end }}{{ template "r" %d }}`))
	Between(t, 127*MiB, 128*MiB+1, "128 MiB", with(`{{ $_ := repeat %d "x" }}`))
	Between(t, 198, 202, "more than 200 levels", with(`{{ $v := list }}{{ range %d }}{{ $v = list $v }}{{ end }}{{ toJson $v }}`))
	At(t, 4*MiB, "4 MiB", with(`{{ repeat %d "x" }}`))
	fail := with(`{{ fail (repeat %d "x") }}`)
	assert.Regexp(t, `: x{1000}x{1000}$`, fail(2000).Error())
	assert.Regexp(t, `: x{1000}x{1000}x{0,48}…$`, fail(3000).Error())
	start := time.Now()
	Between(t, 10, 900_000, "10s", with(`{{ range %d }}{{ $_ := bcrypt "x" }}{{ end }}`))
	assert.Less(t, time.Since(start), 15*time.Second)
}
