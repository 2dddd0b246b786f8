package kube

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Name joins a valid object name and a suffix, shortening the name if the
// result would be too long. Different names stay different.
func Name(name, suffix string) string {
	return shorten(name, validation.DNS1123SubdomainMaxLength-len(suffix)) + suffix
}

// LabelValue turns a valid object name into a valid label value.
func LabelValue(name string) string { return shorten(name, validation.LabelValueMaxLength) }

// Digest returns ten hexadecimal digits that stand for text in a name.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:5])
}

func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	digest := "-" + Digest(name)
	return strings.TrimRight(name[:limit-len(digest)], ".-") + digest
}

// CRDName returns the name that a resource's CustomResourceDefinition would
// have. It reports false for a resource that cannot have one.
func CRDName(apiVersion, plural string) (string, bool) {
	group, _, _ := strings.Cut(apiVersion, "/")
	name := plural + "." + group
	return name, strings.Contains(group, ".") && len(validation.IsDNS1123Subdomain(name)) == 0
}
