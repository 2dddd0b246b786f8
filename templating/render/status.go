package render

import (
	"errors"
	"hash/maphash"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/value"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating"
	"github.com/platen-ingress/platen/templating/internal/eval"
)

// patched is the effect of statusPatch. The hash of its target is taken once,
// since the patches are gathered again after each replay.
type patched struct {
	statuspatch.Patch
	target uint64
}

var targetSeed = maphash.MakeSeed()

// statusPatch takes (namespace, name, apiVersion, kind, variants), or
// (resource, variants). Like recordEvent it prints as nothing.
func statusPatch(env native.Env, args ...any) string {
	if len(args) != 2 && len(args) != 5 {
		panic(errors.New("statusPatch takes (namespace, name, apiVersion, kind, variants) or (resource, variants)"))
	}
	variants, ok := args[len(args)-1].(map[string]any)
	if !ok {
		if variants, ok = value.Plain(args[len(args)-1]).(map[string]any); !ok {
			panic(errors.New("statusPatch: the variants must be a map"))
		}
	}
	// Many objects get the same status, and can share one copy of it.
	made, h := hostOf(env.Context()), env.(*eval.Run).Hasher()
	h.Any(variants)
	key := h.Key()
	same := key == made.lastKey && h.Complete()
	if same {
		variants = nil
	}
	var patch statuspatch.Patch
	var err error
	if len(args) == 2 {
		patch, err = statuspatch.For(args[0], variants)
	} else {
		patch, err = statuspatch.New(value.String(args[0]), value.String(args[1]), value.String(args[2]), value.String(args[3]), variants)
	}
	if err != nil {
		panic(err)
	}
	if same {
		patch.Variants = made.lastVariants
	}
	made.lastKey, made.lastVariants = key, patch.Variants
	templating.Emit(env, &patched{patch, maphash.Comparable(targetSeed, patch.Target())})
	return ""
}

func recordEvent(env native.Env, resource any, reason, message string) string {
	event, err := statuspatch.NewEvent(resource, reason, message)
	if err != nil {
		panic(err)
	}
	templating.Emit(env, event)
	return ""
}

// transitionTime reads the clock without depending on it. When a session reuses
// an earlier answer, that is the instant at which the condition really changed.
func transitionTime(env native.Env, existing any, conditionType, status string) string {
	return statuspatch.TransitionTime(existing, conditionType, status, env.(*eval.Run).Now())
}
