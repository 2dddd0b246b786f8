// Package clip shortens messages.
package clip

import "strings"

// To returns message as valid UTF-8 of at most limit bytes. One that is cut ends in an ellipsis.
func To(message string, limit int) string {
	if len(message) > limit {
		const ellipsis = "…"
		return strings.ToValidUTF8(message[:limit-len(ellipsis)], "") + ellipsis
	}
	return strings.ToValidUTF8(message, "?")
}
