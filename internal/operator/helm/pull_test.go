package helm

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Downloads are tested in cmd/platen-templates. These checks open no connection.

func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, refused := range map[string]bool{
		"169.254.1.1:80": true, "[::ffff:169.254.1.1]:80": true, "[fe80::1]:80": true, "192.0.2.1:443": false,
	} {
		assert.Equal(t, refused, checkAddress(address) != nil, address)
	}
}

func TestOnlyListedRepositoriesAreAllowed(t *testing.T) {
	e := New(Options{Repositories: []string{"https://charts.test/stable/"}})
	for address, allowed := range map[string]bool{
		"https://charts.test/stable":             true,
		"https://charts.test/stable/team":        true,
		"https://charts.test/stable-not":         false,
		"https://charts.test/stable/../other":    false,
		"https://charts.test/stable/%2e%2e/next": false,
		"https://charts.test.other.test/stable":  false,
		"http://charts.test/stable":              false,
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		assert.Equal(t, allowed, e.allows(u), address)
	}
}
