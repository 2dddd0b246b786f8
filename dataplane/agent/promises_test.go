package agent

import (
	"reflect"
	"strings"
	"testing"

	"github.com/platen-ingress/platen/internal/promisetest"
)

// A controller and an agent of different releases meet during every upgrade.
func TestPromisedProtocol(t *testing.T) {
	lines := wireFields("state reply", reflect.TypeFor[stateReply]())
	lines = append(lines, wireFields("apply request", reflect.TypeFor[applyRequest]())...)
	lines = append(lines, wireFields("apply reply", reflect.TypeFor[applyReply]())...)
	promisetest.Keep(t, "agent-protocol", lines)
}

func TestPromisedMetrics(t *testing.T) {
	m := newMetrics()
	m.watch(nil)
	promisetest.Keep(t, "agent-metrics", promisetest.Metrics(m.registry.Describe))
}

func wireFields(path string, t reflect.Type) (lines []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return wireFields(path, t.Elem())
	case reflect.Slice:
		return wireFields(path+"[]", t.Elem())
	case reflect.Map:
		return wireFields(path+".*", t.Elem())
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous {
				lines = append(lines, wireFields(path+"."+name, f.Type)...)
			}
		}
		return lines
	}
	return []string{path + " " + t.Kind().String()}
}
