package cfgline

import "strings"

// MapEntry cuts a line of a map file as HAProxy does. The key is empty for a blank line or a comment.
func MapEntry(line string) (key, value string) {
	if strings.HasPrefix(line, "#") {
		return "", ""
	}
	key = strings.TrimRight(strings.TrimLeft(line, " \t"), "\r\n")
	if i := strings.IndexAny(key, " \t"); i >= 0 {
		return key[:i], strings.Trim(key[i:], " \t")
	}
	return key, ""
}
