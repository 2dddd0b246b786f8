// Package spelling finds the name that a user probably meant.
package spelling

import (
	"fmt"
	"iter"
	"strings"
)

// Longer names are not typed by hand, and comparing costs the square of the length.
const maxLength = 128

// Nearest returns the candidate that is fewest edits from name, case aside, or
// "" if none is close. Ties go to the first in alphabetical order.
func Nearest(name string, candidates iter.Seq[string]) string {
	if len(name) > maxLength {
		return ""
	}
	name = strings.ToLower(name)
	best, least := "", min(max(1, len(name)/3), 4)
	for candidate := range candidates {
		if candidate == "" || max(len(name)-len(candidate), len(candidate)-len(name)) > least {
			continue
		}
		d := distance(name, strings.ToLower(candidate))
		if d == max(len(name), len(candidate)) { // they have nothing in common
			continue
		}
		if d < least || d == least && (best == "" || candidate < best) {
			best, least = candidate, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` for the Nearest candidate, or "".
func Hint(name string, candidates iter.Seq[string]) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
