// Package certs turns Kafka's ssl.* settings into TLS configurations, and a
// client's certificate into a principal.
//
// # Contract
//
// Stores are PEM, PKCS#12 or JKS. A Keeper follows changes of their files and
// settings, and goes on with what it has while the new ones are unusable. No
// session is ever resumed, so each connection is judged by the trust of its own
// moment. Connections that are open already stay so.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/config"
)

// ReadFile returns the contents of a file.
type ReadFile = func(name string) ([]byte, error)

// ClientConfig returns the configuration of a client, whose stores are read
// once. The caller clones it and sets ServerName.
func ClientConfig(c config.TLS, read ReadFile) (*tls.Config, error) {
	contents, err := readStores(c, read)
	if err != nil {
		return nil, err
	}
	m, err := load(c, contents)
	if err != nil {
		return nil, err
	}
	if c.SkipHostCheck {
		return m.client(""), nil
	}
	return m.base, nil
}

// material is what one reading of the stores gave. It is immutable.
type material struct {
	settings config.TLS
	// chain starts with our own certificate, and is empty if there is none.
	chain []*x509.Certificate
	// base suits a client, and server is base with what a listener adds.
	base, server *tls.Config
}

func load(c config.TLS, contents stores) (*material, error) {
	m := &material{settings: c, base: &tls.Config{MinVersion: max(c.MinVersion, tls.VersionTLS12), MaxVersion: c.MaxVersion, SessionTicketsDisabled: true}}
	if err := restrictSuites(m.base, c.CipherSuites); err != nil {
		return nil, err
	}
	if c.KeyStore.IsSet() || c.Key != "" {
		key, chain, err := parseKeyStore(c, contents.keys)
		if err != nil {
			return nil, fmt.Errorf("key store %s: %w", c.KeyStore, err)
		}
		own := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
		for _, cert := range chain {
			own.Certificate = append(own.Certificate, cert.Raw)
		}
		m.chain, m.base.Certificates = chain, []tls.Certificate{own}
	}
	if c.TrustStore.IsSet() {
		trusted, err := parseTrustStore(c.TrustStore, contents.trust)
		if err != nil {
			return nil, fmt.Errorf("trust store %s: %w", c.TrustStore, err)
		}
		m.base.RootCAs = poolOf(trusted)
	}
	m.server = m.base.Clone()
	// Small first records suit browsers. They only cost a stream of batches time.
	m.server.ClientCAs, m.server.DynamicRecordSizingDisabled = m.base.RootCAs, true
	switch c.ClientAuth {
	case config.ClientAuthRequired:
		m.server.ClientAuth = tls.RequireAndVerifyClientCert
	case config.ClientAuthRequested:
		m.server.ClientAuth = tls.VerifyClientCertIfGiven
	case config.ClientAuthNone:
	}
	return m, nil
}

// restrictSuites turns off each version of TLS that could pick a suite outside
// the list. crypto/tls has all three suites of TLS 1.3 or none.
func restrictSuites(c *tls.Config, allowed []uint16) error {
	if len(allowed) == 0 {
		return nil
	}
	latest := []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256}
	c.CipherSuites = slices.DeleteFunc(slices.Clone(allowed), func(id uint16) bool { return slices.Contains(latest, id) })
	if len(c.CipherSuites) == 0 {
		c.MinVersion = tls.VersionTLS13
	}
	if slices.ContainsFunc(latest, func(id uint16) bool { return !slices.Contains(allowed, id) }) {
		c.MaxVersion = tls.VersionTLS12
	}
	if c.MaxVersion != 0 && c.MaxVersion < c.MinVersion {
		return errors.New("ssl.cipher.suites leaves no enabled version of TLS: TLS 1.2 needs a suite of its own, and TLS 1.3 all of " +
			"TLS_AES_128_GCM_SHA256, TLS_AES_256_GCM_SHA384 and TLS_CHACHA20_POLY1305_SHA256, since Klamm cannot choose among them")
	}
	return nil
}

// client verifies servers itself, since crypto/tls can neither leave the host out nor find it in a common name.
func (m *material) client(host string) *tls.Config {
	c := m.base.Clone()
	c.ServerName, c.InsecureSkipVerify = host, true
	c.VerifyConnection = func(state tls.ConnectionState) error {
		err := m.verify(state.PeerCertificates)
		if err == nil && !m.settings.SkipHostCheck {
			err = verifyHost(state.PeerCertificates[0], host)
		}
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return c
}

// verify checks a server's chain against the trust store.
func (m *material) verify(chain []*x509.Certificate) error {
	if len(chain) == 0 {
		return errors.New("there is no certificate")
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: m.base.RootCAs, Intermediates: poolOf(chain[1:])})
	return err
}

// verifyHost lets the common name stand in where a certificate lists no host names, as Java does.
func verifyHost(cert *x509.Certificate, host string) error {
	if name := cert.Subject.CommonName; len(cert.DNSNames) == 0 && net.ParseIP(host) == nil && strings.TrimSpace(name) != "" {
		cert = &x509.Certificate{DNSNames: []string{name}}
	}
	return cert.VerifyHostname(host)
}

func poolOf(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}
