package funcs

import (
	"crypto/tls"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/savedtest"
)

func TestSelfSignedKeypair(t *testing.T) {
	text := selfSignedKeypair("a.test", "seed")
	assert.Equal(t, text, selfSignedKeypair("a.test", "seed"))
	assert.NotEqual(t, text, selfSignedKeypair("a.test", "other"))
	pair, err := tls.X509KeyPair([]byte(text), []byte(text))
	require.NoError(t, err)
	assert.NoError(t, pair.Leaf.VerifyHostname("a.test"))
	assert.NoError(t, pair.Leaf.CheckSignature(pair.Leaf.SignatureAlgorithm, pair.Leaf.RawTBSCertificate, pair.Leaf.Signature))
	assert.Equal(t, "ECDSA", tlsKeyType(text))
	assert.Empty(t, tlsKeyType("garbage"))
}

func TestTLSKeypair(t *testing.T) {
	good := selfSignedKeypair("a.test", "")
	untidy := "\uFEFF" + strings.ReplaceAll(good, "\n", "\r\n") + "\ntrailing words"
	tidy, err := tlsKeypair(untidy, untidy)
	require.NoError(t, err)
	assert.Equal(t, good, tidy)

	for cause, in := range map[string][2]string{
		"no PEM certificate":         {"", good},
		"private key is missing":     {good, ""},
		"not that of its first cert": {good, selfSignedKeypair("b.test", "")},
		"certificate 2 is damaged":   {good + encodeBlocks(certificateBlock, []byte("x")), good},
	} {
		_, err := tlsKeypair(in[0], in[1])
		assert.ErrorContains(t, err, cause)
	}
}

func TestPEMBundles(t *testing.T) {
	authorities, err := caBundle(selfSignedKeypair("a.test", "") + selfSignedKeypair("b.test", ""))
	require.NoError(t, err)
	assert.Len(t, blocks(authorities, certificateBlock), 2)
	assert.NotContains(t, authorities, "PRIVATE KEY")

	_, err = caBundle(authorities + encodeBlocks(certificateBlock, []byte("x")))
	assert.EqualError(t, err, "its CERTIFICATE number 3 is damaged")
	_, err = crlBundle(authorities)
	assert.EqualError(t, err, "it holds no PEM block of type X509 CRL")
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	first, second := selfSignedKeypair("a.test", ""), selfSignedKeypair("b.test", "")
	want, err := tlsKeypair(first+second, first)
	require.NoError(t, err)
	chains := savedtest.Forms(first + second)
	chains["joined, with byte-order marks"] = "\ufeff" + first + "\ufeff" + second
	chains["joined, with no last line break"] = strings.TrimSpace(first) + strings.TrimSpace(second)
	for form, chain := range chains {
		got, err := tlsKeypair(chain, chain)
		assert.NoError(t, err, form)
		assert.Equal(t, want, got, form)
	}
}

// FuzzPEM requires that what these functions pass on to HAProxy is tidy already, and that a bundle holds no key.
func FuzzPEM(f *testing.F) {
	f.Add(selfSignedKeypair("a.test", ""))
	f.Fuzz(func(t *testing.T, text string) {
		if pair, err := tlsKeypair(text, text); err == nil {
			again, err := tlsKeypair(pair, pair)
			require.NoError(t, err)
			require.Equal(t, pair, again)
		}
		if authorities, err := caBundle(text); err == nil {
			require.Empty(t, strings.Trim(regexp.MustCompile(`-----(BEGIN|END) CERTIFICATE-----|[\w+/=]`).ReplaceAllString(authorities, ""), "\n"))
		}
	})
}
