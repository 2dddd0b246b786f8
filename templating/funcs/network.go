package funcs

import (
	"encoding/hex"
	"errors"
	"net/netip"
	"path"
	"regexp/syntax"
	"strings"

	"github.com/open2b/scriggo/native"
)

func networkFuncs() native.Declarations {
	return native.Declarations{
		"canonical_ip":      canonicalIP,
		"check_pcre":        checkPCRE,
		"cidr_contains":     cidrContains,
		"cidr_hex_prefixes": cidrHexPrefixes,
		"normalize_path":    growing(normalizePath, 4),
	}
}

// canonicalIP gives the usual spelling of an IP address, or "" if s is none. An IPv4 address mapped
// into IPv6 becomes plain IPv4.
func canonicalIP(s string) string {
	address, err := netip.ParseAddr(s)
	if err != nil || address.Zone() != "" {
		return ""
	}
	return address.Unmap().String()
}

// parseRange reads a network in CIDR notation, or a single address.
func parseRange(s string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(s); err == nil && address.Zone() == "" {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	network, err := netip.ParsePrefix(s)
	if network = network.Masked(); network.Addr().Is4In6() {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network, err == nil
}

// cidrContains reports whether an IP address is in one of the networks, each of which is in CIDR
// notation or a single address. What cannot be read matches nothing.
func cidrContains(networks any, ip string) bool {
	address, _ := netip.ParseAddr(ip)
	for _, text := range texts(networks) {
		if network, ok := parseRange(text); ok && network.Contains(address.Unmap()) {
			return true
		}
	}
	return false
}

// cidrHexPrefixes spells a network as the one to eight prefixes that its addresses start with,
// when an address is written as "4" or "6" and then its hexadecimal digits. That lets one map_beg
// map hold any number of address lists, each behind a key of its own. Text that is no network or
// address gives an empty list.
func cidrHexPrefixes(text string) []string {
	network, ok := parseRange(text)
	if !ok {
		return nil
	}
	family := "6"
	if network.Addr().Is4() {
		family = "4"
	}
	const digits = "0123456789ABCDEF"
	all := strings.ToUpper(hex.EncodeToString(network.Addr().AsSlice()))
	whole, spare := network.Bits()/4, network.Bits()%4
	if spare == 0 {
		return []string{family + all[:whole]}
	}
	var prefixes []string
	for _, digit := range digits[strings.IndexByte(digits, all[whole]):][:1<<(4-spare)] {
		prefixes = append(prefixes, family+all[:whole]+string(digit))
	}
	return prefixes
}

// normalizePath spells a URL's path the way HAProxy's normalize-uri leaves a request for it:
// unreserved characters decoded, other escapes in upper case, no dot segments and no doubled slashes.
// What clients must encode, such as blanks and non-ASCII text, is encoded.
func normalizePath(s string) string {
	var spelled strings.Builder
	spelled.WriteByte('/')
	for i := 0; i < len(s); i++ {
		c, literal := s[i], strings.IndexByte("/!$&'()*+,;=:@[]|", s[i]) >= 0
		if c == '%' && i+2 < len(s) {
			if decoded, err := hex.DecodeString(s[i+1 : i+3]); err == nil {
				c, i = decoded[0], i+2
			}
		}
		spelled.WriteString(percentEncode(string([]byte{c}), func(c byte) bool { return literal || isUnreserved(c) }))
	}
	s = spelled.String()
	clean := path.Clean(s)
	if last := s[strings.LastIndexByte(s, '/')+1:]; clean != "/" && (last == "" || last == "." || last == "..") {
		clean += "/"
	}
	return clean
}

// checkPCRE says what is wrong with a regular expression meant for HAProxy, or gives "". It knows
// RE2's syntax and PCRE's look-arounds, atomic groups, possessive quantifiers and numbered
// back-references. It catches slips; only PCRE itself can promise that it takes an expression.
func checkPCRE(pattern string) string {
	checkOperand("regular expression", pattern)
	_, err := syntax.Parse(strings.NewReplacer(
		`\\`, `\\`, `\(`, `\(`, `\*`, `\*`, `\+`, `\+`, `\?`, `\?`,
		"(?=", "(?:", "(?!", "(?:", "(?<=", "(?:", "(?<!", "(?:", "(?>", "(?:",
		"*+", "*", "++", "+", "?+", "?",
		`\1`, "x", `\2`, "x", `\3`, "x", `\4`, "x", `\5`, "x", `\6`, "x", `\7`, "x", `\8`, "x", `\9`, "x",
	).Replace(pattern), syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return fault.Code.String()
	}
	return ""
}
