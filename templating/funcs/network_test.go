package funcs

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCanonicalIP(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.1": "10.0.0.1", "2001:DB8:0::1": "2001:db8::1", "::ffff:10.0.0.1": "10.0.0.1", "010.0.0.1": "", "fe80::1%eth0": "", "a.test": "",
	} {
		assert.Equal(t, want, canonicalIP(text), text)
	}
}

func TestCIDRHexPrefixes(t *testing.T) {
	for text, want := range map[string][]string{
		"10.1.2.3": {"40A010203"}, "10.1.2.3/8": {"40A"}, "192.168.4.0/22": {"4C0A804", "4C0A805", "4C0A806", "4C0A807"},
		"0.0.0.0/0": {"4"}, "::/0": {"6"}, "fc00::/7": {"6FC", "6FD"}, "::ffff:10.0.0.0/104": {"40A"}, "10.0.0.0/33": nil, "office": nil,
	} {
		assert.Equal(t, want, cidrHexPrefixes(text), text)
	}
}

func FuzzCIDRHexPrefixes(f *testing.F) {
	f.Add("172.16.0.0/13", "172.23.255.255")
	f.Add("172.16.0.0/13", "172.24.0.0")
	f.Add("::/0", "10.0.0.1")
	f.Fuzz(func(t *testing.T, network, ip string) {
		address, err := netip.ParseAddr(canonicalIP(ip))
		if err != nil {
			return
		}
		spelt := fmt.Sprintf("%d%X", map[bool]int{true: 4, false: 6}[address.Is4()], address.AsSlice())
		byPrefix := slices.ContainsFunc(cidrHexPrefixes(network), func(prefix string) bool { return strings.HasPrefix(spelt, prefix) })
		require.Equal(t, cidrContains([]string{network}, ip), byPrefix)
	})
}

func TestNormalizePath(t *testing.T) {
	for path, want := range map[string]string{
		"": "/", "/a/": "/a/", "//a///b": "/a/b", "/a/./b/../c": "/a/c", "/../a/.": "/a/", "/a/%2e%2E": "/", "/%61%2f%7e": "/a%2F~",
		"/a b#?\n": "/a%20b%23%3F%0A", "/é": "/%C3%A9", "/100%": "/100%25", "/%2561": "/%2561", "/a:b@c%40": "/a:b@c%40",
	} {
		assert.Equal(t, want, normalizePath(path), path)
	}
}

func FuzzNormalizePath(f *testing.F) {
	f.Add("/a/%2e%2e//b%zz é/.")
	f.Fuzz(func(t *testing.T, path string) {
		once := normalizePath(path)
		require.Regexp(t, `^/[!$-~]*$`, once)
		require.Equal(t, once, normalizePath(once))
	})
}

func TestCheckPCRE(t *testing.T) {
	for _, pattern := range []string{"", `/a(/|$)(.*)`, `/(?!api)(?<=/)\w++`, `(a)\1`, `\(?=a\*+`} {
		assert.Empty(t, checkPCRE(pattern), pattern)
	}
	for _, pattern := range []string{"(", "a)|(b", "[a", "*a", `a\`} {
		assert.NotEmpty(t, checkPCRE(pattern), pattern)
	}
}
