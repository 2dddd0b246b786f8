package cfgline

import "strings"

// Pattern returns what HAProxy reads of a line of a map or an ACL file, which is
// nothing of a blank line or a comment.
func Pattern(line string) string {
	if strings.HasPrefix(line, "#") {
		return ""
	}
	if end := strings.IndexAny(line, "\r\n\x00"); end >= 0 {
		line = line[:end]
	}
	return strings.TrimLeft(line, " \t")
}

// MapEntry cuts a line of a map file as HAProxy does. The key is empty for a blank line or a comment.
func MapEntry(line string) (key, value string) {
	key = Pattern(line)
	if i := strings.IndexAny(key, " \t"); i >= 0 {
		return key[:i], strings.Trim(key[i:], " \t")
	}
	return key, ""
}
