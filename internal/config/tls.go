package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Protocol is how a listener protects its connections.
type Protocol string

// The security protocols, by Kafka's names.
const (
	Plaintext     Protocol = "PLAINTEXT"
	SSL           Protocol = "SSL"
	SASLPlaintext Protocol = "SASL_PLAINTEXT"
	SASLSSL       Protocol = "SASL_SSL"
)

// TLS reports whether connections are encrypted.
func (p Protocol) TLS() bool { return p == SSL || p == SASLSSL }

// SASL reports whether callers must log in.
func (p Protocol) SASL() bool { return p == SASLPlaintext || p == SASLSSL }

// The formats of key and trust stores.
const (
	StoreJKS    = "JKS"
	StorePKCS12 = "PKCS12"
	StorePEM    = "PEM"
)

// ClientAuth says whether a listener asks for certificates.
type ClientAuth string

// The values of ssl.client.auth. The zero value means ClientAuthNone.
const (
	ClientAuthNone      ClientAuth = "none"
	ClientAuthRequested ClientAuth = "requested"
	ClientAuthRequired  ClientAuth = "required"
)

// TLS holds the ssl.* keys of a server or a client. Its zero value is that of a
// client that has no certificate and trusts the system's authorities.
type TLS struct {
	KeyStore, TrustStore Store
	// Key is a private key as PEM, for a KeyStore that is inline.
	Key         string
	KeyPassword string

	// The versions and suites have the numbers of crypto/tls, and are zero for its defaults.
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16
	// SkipHostCheck makes a client accept a trusted certificate that names another host.
	SkipHostCheck bool

	ClientAuth                      ClientAuth
	PrincipalRules                  string
	AllowDNChanges, AllowSANChanges bool
}

// String keeps the passwords and the key out of whatever prints the settings.
func (t TLS) String() string {
	return fmt.Sprintf("{key store %s, trust store %s}", t.KeyStore, t.TrustStore)
}

// Store is a file of keys or certificates, or certificates as PEM in a setting. Its content shows its format.
type Store struct {
	Location, Password string
	Inline             string
}

// IsSet reports whether there is anything to load.
func (s Store) IsSet() bool { return s.Location != "" || s.Inline != "" }

// String says where the store is.
func (s Store) String() string {
	if s.Inline != "" {
		return "(inline)"
	}
	return s.Location
}

func newTLS(r reader) TLS {
	store := func(prefix, inline string) Store {
		return Store{Location: r(prefix + "location"), Password: r(prefix + "password"), Inline: r(prefix + inline)}
	}
	t := TLS{
		KeyStore: store("ssl.keystore.", "certificate.chain"), TrustStore: store("ssl.truststore.", "certificates"),
		Key: r("ssl.keystore.key"), KeyPassword: r("ssl.key.password"),
		SkipHostCheck:  r("ssl.endpoint.identification.algorithm") == "",
		ClientAuth:     ClientAuth(strings.ToLower(r("ssl.client.auth"))),
		PrincipalRules: r("ssl.principal.mapping.rules"),
		AllowDNChanges: r.bool("ssl.allow.dn.changes"), AllowSANChanges: r.bool("ssl.allow.san.changes"),
	}
	// These passed their keys' checks.
	t.MinVersion, t.MaxVersion, _ = parseTLSVersions(r("ssl.enabled.protocols"))
	t.CipherSuites, _ = parseCipherSuites(r("ssl.cipher.suites"))
	// Java's context for TLSv1.2 has no later version unless a list names one.
	if r("ssl.protocol") == "TLSv1.2" && r("ssl.enabled.protocols") == "" {
		t.MaxVersion = tls.VersionTLS12
	}
	return t
}

func checkTLSVersions(value string) error {
	_, _, err := parseTLSVersions(value)
	return err
}

// parseTLSVersions passes over the versions before 1.2, which old files list and Java has switched off too.
func parseTLSVersions(value string) (lowest, highest uint16, err error) {
	var versions []uint16
	for _, name := range splitList(value) {
		switch name {
		case "TLSv1.2":
			versions = append(versions, tls.VersionTLS12)
		case "TLSv1.3":
			versions = append(versions, tls.VersionTLS13)
		case "TLSv1", "TLSv1.1", "SSLv3", "SSLv2Hello":
		default:
			return 0, 0, fmt.Errorf("%s is not a version of TLS; use TLSv1.2, TLSv1.3 or both", clip(name))
		}
	}
	switch {
	case len(versions) > 0:
		return slices.Min(versions), slices.Max(versions), nil
	case value != "":
		return 0, 0, errors.New("must include TLSv1.2 or TLSv1.3")
	}
	return 0, 0, nil
}

func checkCipherSuites(value string) error {
	_, err := parseCipherSuites(value)
	return err
}

// parseCipherSuites passes over the suites that crypto/tls lacks or takes for weak, which only narrows the choice.
func parseCipherSuites(value string) (ids []uint16, err error) {
	known := tls.CipherSuites()
	for _, name := range splitList(value) {
		if i := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return s.Name == name }); i >= 0 {
			ids = append(ids, known[i].ID)
		} else if !strings.HasPrefix(name, "TLS_") && !strings.HasPrefix(name, "SSL_") {
			return nil, fmt.Errorf("%s is not a cipher suite as Java names them, such as TLS_AES_256_GCM_SHA384", clip(name))
		}
	}
	if len(ids) == 0 && value != "" {
		return nil, errors.New("names no suite that Klamm has; add one of TLS 1.3, or one with ECDHE and GCM")
	}
	return ids, nil
}

func checkHostCheck(value string) error {
	if value != "" && !strings.EqualFold(value, "https") {
		return errors.New("must be https, or empty to check no host names")
	}
	return nil
}
