// Package certtest makes throw-away certificates for tests. They are valid from
// 1999 to 2099, so on virtual time too.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// CA is a certificate authority.
type CA struct {
	// PEM is its certificate.
	PEM string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Pair is a certificate and its unencrypted PKCS#8 key, as PEM.
type Pair struct{ Cert, Key string }

// NewCA returns an authority that nobody trusts yet.
func NewCA() *CA {
	ca := &CA{cert: &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}}
	ca.key = newKey()
	der := ca.sign(ca.cert, ca.key)
	ca.PEM, ca.cert = encode("CERTIFICATE", der), must(x509.ParseCertificate(der))
	return ca
}

// Issue returns a certificate for servers and clients with the subject CN=name. Hosts are names or IP addresses.
func (ca *CA) Issue(name string, hosts ...string) Pair {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.IssueFrom(template)
}

// IssueFrom signs a template, for a test that needs another subject or NotAfter.
func (ca *CA) IssueFrom(template *x509.Certificate) Pair {
	key := newKey()
	return Pair{Cert: encode("CERTIFICATE", ca.sign(template, key)), Key: encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))}
}

// Pool returns a pool that holds only the authority.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.cert)
	return pool
}

// TLS returns the pair as crypto/tls takes it.
func (p Pair) TLS() tls.Certificate { return must(tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))) }

func (ca *CA) sign(template *x509.Certificate, key *ecdsa.PrivateKey) []byte {
	template.NotBefore = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	if template.NotAfter.IsZero() {
		template.NotAfter = template.NotBefore.AddDate(100, 0, 0)
	}
	return must(x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key))
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
