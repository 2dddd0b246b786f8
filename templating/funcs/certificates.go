package funcs

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"time"

	"github.com/open2b/scriggo/native"

	"github.com/platen-ingress/platen/internal/plaintext"
)

func certificateFuncs() native.Declarations {
	return native.Declarations{
		"ca_bundle":           caBundle,
		"crl_bundle":          crlBundle,
		"self_signed_keypair": selfSignedKeypair,
		"tls_key_type":        tlsKeyType,
		"tls_keypair":         tlsKeypair,
	}
}

const (
	certificateBlock = "CERTIFICATE"
	// minRSABits is what OpenSSL demands at security level 2, the default of common builds.
	minRSABits = 2048
)

// blocks returns the content of the PEM blocks of one type. Other text is skipped.
func blocks(text, blockType string) [][]byte {
	var found [][]byte
	for block, rest := pem.Decode(pemText(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == blockType {
			found = append(found, block.Bytes)
		}
	}
	return found
}

// joints mends what cat makes of PEM files that have a byte-order mark or no last
// line break. Package pem would skip the blocks there, and so shorten a chain.
var joints = strings.NewReplacer("\uFEFF", "\n", "----------BEGIN ", "-----\n-----BEGIN ")

func pemText(saved string) []byte { return []byte(joints.Replace(plaintext.Lines(saved))) }

func encodeBlocks(blockType string, contents ...[]byte) string {
	var text strings.Builder
	for _, content := range contents {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: content}))
	}
	return text.String()
}

// tlsKeypair checks that HAProxy would load a PEM certificate chain and its private key, and joins
// them in one tidy PEM text. Dates are not checked. The error never quotes the input.
func tlsKeypair(chain, key string) (string, error) {
	certificates := blocks(chain, certificateBlock)
	if len(certificates) == 0 {
		return "", errors.New("it holds no PEM certificate")
	}
	for i, der := range certificates {
		if err := checkStrength(der); err != nil {
			return "", fmt.Errorf("certificate %d %w", i+1, err)
		}
	}
	chain = encodeBlocks(certificateBlock, certificates...)
	pair, err := tls.X509KeyPair([]byte(chain), pemText(key))
	if err != nil {
		return "", errors.New("its private key is missing, encrypted, damaged or not that of its first certificate")
	}
	return chain + encodeBlocks("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))), nil
}

// checkStrength refuses what OpenSSL refuses to serve, which would stop all of HAProxy from loading.
func checkStrength(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return errors.New("is damaged")
	}
	switch key := certificate.PublicKey.(type) {
	case *rsa.PublicKey:
		if key.N.BitLen() < minRSABits {
			return fmt.Errorf("has an RSA key of fewer than %d bits", minRSABits)
		}
	case crypto.PublicKey:
		if certificate.PublicKeyAlgorithm == x509.DSA {
			return errors.New("has a DSA key")
		}
	default:
		return errors.New("has an unknown kind of key")
	}
	switch certificate.SignatureAlgorithm {
	case x509.UnknownSignatureAlgorithm, x509.MD2WithRSA, x509.MD5WithRSA, x509.SHA1WithRSA, x509.DSAWithSHA1, x509.ECDSAWithSHA1:
		// Nothing rests on the signature of a root.
		if !bytes.Equal(certificate.RawIssuer, certificate.RawSubject) || !bytes.Equal(certificate.AuthorityKeyId, certificate.SubjectKeyId) && certificate.AuthorityKeyId != nil {
			return errors.New("is signed with a weak or unknown algorithm")
		}
	}
	return nil
}

// tlsKeyType gives the algorithm of the key in the first PEM certificate: "RSA", "ECDSA" or
// "Ed25519". Without a certificate it gives "".
func tlsKeyType(chain string) string {
	for _, der := range blocks(chain, certificateBlock) {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			return certificate.PublicKeyAlgorithm.String()
		}
	}
	return ""
}

// caBundle gives the certificates of a PEM text and nothing else, so no key that strayed in. It
// fails if there is none or one is damaged.
func caBundle(text string) (string, error) {
	return pemBundle(text, certificateBlock, x509.ParseCertificate)
}

// crlBundle is caBundle for certificate revocation lists.
func crlBundle(text string) (string, error) {
	return pemBundle(text, "X509 CRL", x509.ParseRevocationList)
}

func pemBundle[T any](text, blockType string, parse func([]byte) (T, error)) (string, error) {
	contents := blocks(text, blockType)
	if len(contents) == 0 {
		return "", fmt.Errorf("it holds no PEM block of type %s", blockType)
	}
	for i, der := range contents {
		if _, err := parse(der); err != nil {
			return "", fmt.Errorf("its %s number %d is damaged", blockType, i+1)
		}
	}
	return encodeBlocks(blockType, contents...), nil
}

// selfSignedKeypair gives a self-signed certificate for a DNS name, followed by its key. The key
// follows from the seed, so that every replica renders the same: whoever knows the seed has the key.
func selfSignedKeypair(name, seed string) string {
	digest := sha256.Sum256([]byte(name + "\x00" + seed))
	digest[0] &= 0x7f // below the order of the curve
	key := must(ecdsa.ParseRawPrivateKey(elliptic.P256(), digest[:]))
	serial := sha256.Sum256(must(key.PublicKey.Bytes()))
	template := &x509.Certificate{
		SerialNumber:          new(big.Int).SetBytes(serial[:16]),
		Subject:               pkix.Name{CommonName: name},
		DNSNames:              []string{name},
		NotBefore:             time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(2049, 12, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	der := must(x509.CreateCertificate(nil, template, template, key.Public(), deterministicSigner{key}))
	return encodeBlocks(certificateBlock, der) + encodeBlocks("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

// deterministicSigner signs as RFC 6979 has it.
type deterministicSigner struct{ *ecdsa.PrivateKey }

func (s deterministicSigner) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return s.PrivateKey.Sign(nil, digest, opts)
}
