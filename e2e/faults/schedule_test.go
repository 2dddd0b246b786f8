package faults_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A fault is a kind with its details settled.
type fault struct {
	*kind
	// pod indexes the HAProxy pods, for a kind that strikes one.
	pod int
	// variant picks among the ways that a kind has.
	variant int
}

// A round is one fault or a pair, with how many changes come before and during it.
type round struct {
	faults         []fault
	before, during int
	linger         time.Duration
}

func (r round) String() string {
	var names []string
	for _, f := range r.faults {
		name := f.name
		if f.strikes == anyPod || f.strikes == mortalPod {
			name += fmt.Sprintf(" (pod %d)", f.pod)
		}
		names = append(names, name)
	}
	return strings.Join(names, " + ")
}

// schedule goes through the kinds again and again, each time in a new order.
// After the first pass, every other fault has a second beside it.
func schedule(seed uint64) iter.Seq[round] {
	return func(yield func(round) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func(k *kind) fault {
			f := fault{kind: k, pod: random.IntN(3), variant: random.IntN(1000)}
			if k.strikes == mortalPod {
				f.pod = 1 + random.IntN(2)
			}
			return f
		}
		for pass := 0; ; pass++ {
			for _, i := range random.Perm(len(kinds)) {
				r := round{faults: []fault{draw(kinds[i])}, before: 1 + random.IntN(2), during: len(unreviewed)}
				if pass > 0 {
					r.during = random.IntN(3 * len(unreviewed))
				}
				if pass > 0 && random.IntN(2) == 0 {
					partners := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return !compatible(k, kinds[i]) })
					r.faults = append(r.faults, draw(partners[random.IntN(len(partners))]))
					slices.SortFunc(r.faults, func(a, b fault) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) })
				} else if pass > 0 && random.IntN(2) == 0 {
					r.linger = kinds[i].linger
				}
				if !yield(r) {
					return
				}
			}
		}
	}
}

// compatible reports whether two kinds can overlap.
func compatible(a, b *kind) bool {
	switch {
	case a == b || a.clashes == b.name || b.clashes == a.name:
		return false
	case a.strikes == b.strikes:
		return a.strikes == anyPod || a.strikes == mortalPod
	}
	return true
}

func TestTheSeedDecidesTheSchedule(t *testing.T) {
	first := func(seed uint64) (rounds []round) {
		for r := range schedule(seed) {
			if rounds = append(rounds, r); len(rounds) == 100 {
				break
			}
		}
		return rounds
	}
	assert.Equal(t, first(7), first(7))
	assert.NotEqual(t, fmt.Sprint(first(7)), fmt.Sprint(first(8)))
	assert.Contains(t, fmt.Sprint(first(7)), " + ")
}
