package libraries_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

const placeholderName = "default.platen.invalid"

func pemText(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

var rsaKeys = map[int]func() (*rsa.PrivateKey, error){
	1024: sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 1024) }),
	2048: sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) }),
}

func certificateTemplate(name string, serial int64) *x509.Certificate {
	return &x509.Certificate{SerialNumber: big.NewInt(serial), Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
}

func rsaCertificate(t testing.TB, name string, bits int) (cert, key string) {
	private, err := rsaKeys[bits]()
	require.NoError(t, err)
	template := certificateTemplate(name, 1)
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign|x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	return pemText("CERTIFICATE", der), pemText("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(private))
}

// issue gives a client certificate that an authority has signed.
func issue(t testing.TB, authority tls.Certificate, name string, serial int64) tls.Certificate {
	cert, key := haproxytest.Certificate(t, name)
	private := keyPair(t, cert, key).PrivateKey.(*ecdsa.PrivateKey)
	der, err := x509.CreateCertificate(rand.Reader, certificateTemplate(name, serial), authority.Leaf, private.Public(), authority.PrivateKey)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// passthrough tests the annotation ssl-passthrough under one prefix.
func passthrough(vendor func(...string) notes) scenario {
	return func(s *site) func() {
		cert, key := haproxytest.Certificate(s.t, "the pod's own")
		s.service("secure", serveTLS(s.t, cert, key, echo("secure")))
		s.rules(vendor("ssl-passthrough", "true"), rule("*."+s.host, prefix("/", "secure")))
		s.rules(nil, rule("x."+s.host, prefix("/", "b")))
		return func() {
			s.get("/").host("y." + s.host).tls().reaches("secure").under("the pod's own")
			s.get("/").host("x."+s.host).from("127.0.0.7").tls().reaches("b").under(placeholderName).carrying("X-Real-Ip", "127.0.0.7")
			s.get("/p").host("y."+s.host).redirects(308, "https://y."+s.host+"/p")
			s.get("/").tls().host("y." + s.host).gets(421)
		}
	}
}

var tlsScenarios = map[string]scenario{
	"certificates are picked by name": func(s *site) func() {
		s.certificate("wild", "*."+s.host)
		s.certificate("unlisted", s.host)
		cert, key := rsaCertificate(s.t, "rsa", 2048)
		s.secret("rsa", "tls.crt", cert, "tls.key", key)
		ingress := s.rules(nil, rule("*."+s.host, prefix("/", "a")))
		withTLS(withTLS(ingress, "wild", "*."+s.host), "rsa", "x."+s.host)
		withTLS(s.ingress(nil), "unlisted")
		s.rules(nil, rule("bare-"+s.host, prefix("/", "a")))
		return func() {
			s.get("/").host("y." + s.host).tls().reaches("a").under("wild")
			s.get("/").host("x." + s.host).tls().reaches("a").under("rsa")
			s.get("/").tls().reaches("a").under("unlisted")
			s.get("/").host("bare-" + s.host).tls().reaches("a").under(placeholderName)
		}
	},
	"the oldest certificate wins": func(s *site) func() {
		s.certificate("old")
		s.certificate("young")
		withTLS(s.ingress(nil), "old", s.host)
		withTLS(s.ingress(nil, prefix("/same", "b")), "old", s.host)
		young := withTLS(s.ingress(nil, prefix("/young", "b")), "young", s.host)
		s.reports("^" + metadata(young)["name"].(string) + " TLSConflict")
		return func() { s.get("/young").tls().reaches("b").under("old") }
	},
	"unusable Secrets give the default certificate": func(s *site) func() {
		cert, key := haproxytest.Certificate(s.t, "saved on Windows")
		_, otherKey := haproxytest.Certificate(s.t, "other")
		weakCert, weakKey := rsaCertificate(s.t, "weak", 1024)
		bad := map[string][]string{
			"garbage": {"tls.crt", "garbage", "tls.key", "garbage"}, "empty": {"tls.crt", "", "tls.key", ""},
			"mismatched": {"tls.crt", cert, "tls.key", otherKey}, "weak": {"tls.crt", weakCert, "tls.key", weakKey},
			"chain": {"tls.crt", cert + pemText("CERTIFICATE", []byte("damaged")), "tls.key", key}, "absent": nil,
		}
		for name, data := range bad {
			if data != nil {
				s.secret(name, data...)
			}
			withTLS(s.rules(nil, rule(name+"."+s.host, prefix("/", "a"))), name, name+"."+s.host)
			s.reports(`UnusableSecret: Secret "` + name + `"`)
		}
		s.secret("good", "tls.crt", "\uFEFF"+strings.ReplaceAll(cert, "\n", "\r\n")+"\r\n", "tls.key", "\n"+strings.TrimSpace(key))
		withTLS(s.ingress(nil), "good", s.host)
		return func() {
			for name := range bad {
				s.get("/").host(name + "." + s.host).tls().reaches("a").under(placeholderName)
			}
			s.get("/").tls().reaches("a").under("saved on Windows")
		}
	},
	"nginx passthrough":           passthrough(nginx),
	"haproxytech passthrough":     passthrough(haproxytech),
	"haproxy-ingress passthrough": passthrough(haproxyIngress),
	"passthrough keeps its protections": func(s *site) func() {
		cert, key := haproxytest.Certificate(s.t, "pod")
		address := serveTLS(s.t, cert, key, echo("secure"))
		s.service("secure", address)
		s.add(externalNameObject(s.ns, "outside", "x.loopback.test"))
		s.ingress(nginx("ssl-passthrough", "true", "allowlist-source-range", "127.0.0.2"), prefix("/", "secure"))
		s.rules(nginx("ssl-passthrough", "true", "auth-url", "http://127.0.0.1:1/"), rule("auth."+s.host, prefix("/", "secure")))
		s.rules(nginx("ssl-passthrough", "true"), rule("outside."+s.host, pathToPort("/", "outside", object{"number": address.Port()})))
		s.reports("ConflictingAnnotations: .*cannot be authenticated")
		return func() {
			s.get("/").from("127.0.0.2").tls().reaches("secure")
			s.get("/").tls().isRefused()
			s.get("/").host("auth." + s.host).tls().isRefused()
			s.get("/").host("outside." + s.host).tls().reaches("secure")
		}
	},
	"passthrough cannot take an older Ingress's host": func(s *site) func() {
		s.ingress(nil, prefix("/x", "a"))
		s.ingress(nginx("ssl-passthrough", "true"), prefix("/", "b"))
		s.reports("TLSConflict")
		return func() { s.get("/x").tls().reaches("a") }
	},
	"a client certificate counts only for its own host": func(s *site) func() {
		ours, theirs := s.client("ours"), s.client("theirs")
		other := "other." + s.host
		s.ingress(nginx("auth-tls-secret", "ours"))
		s.rules(nginx("auth-tls-secret", "theirs"), rule(other, prefix("/", "b")))
		return func() {
			s.get("/").host(other).tls(theirs).host(s.host).gets(421)

			resume := func(r request, cache tls.ClientSessionCache) *response {
				r.tlsConfig.ClientSessionCache = cache
				return r.send()
			}
			own, carried := &oneSession{}, &oneSession{}
			resume(s.get("/").tls(ours), own)
			again := resume(s.get("/").tls(ours), own)
			assert.True(s.t, again.TLS.DidResume)
			assert.Equal(s.t, "a", again.Seen.App)

			assert.Equal(s.t, "b", resume(s.get("/").host(other).tls(theirs), carried).Seen.App)
			assert.Equal(s.t, 400, resume(s.get("/").tls(theirs), carried).StatusCode)
		}
	},
	"a revoked client certificate": func(s *site) func() {
		cert, key := rsaCertificate(s.t, "authority", 2048)
		authority := keyPair(s.t, cert, key)
		list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
			Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(time.Hour),
			RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(3), RevocationTime: time.Now()}},
		}, authority.Leaf, authority.PrivateKey.(*rsa.PrivateKey))
		require.NoError(s.t, err)
		s.secret("authority", "ca.crt", cert, "ca.crl", pemText("X509 CRL", list))
		s.ingress(nginx("auth-tls-secret", "authority"))
		return func() {
			s.get("/").tls(issue(s.t, authority, "good", 2)).reaches("a")
			s.get("/").tls(issue(s.t, authority, "revoked", 3)).gets(400)
		}
	},
}

// oneSession offers its session to every host.
type oneSession struct {
	mu    sync.Mutex
	state *tls.ClientSessionState
}

func (c *oneSession) Get(string) (*tls.ClientSessionState, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.state != nil
}

func (c *oneSession) Put(_ string, state *tls.ClientSessionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = state
}

func TestDefaultCertificate(t *testing.T) {
	playOne(t, object{"defaultCertificate": object{"namespace": "s0", "name": "fallback"}}, func(s *site) func() {
		s.certificate("fallback")
		s.ingress(nil)
		return func() { s.get("/").tls().reaches("a").under("fallback") }
	})
}
