package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm-io/klamm/internal/config"
)

// maxStoreBytes is many times the size of a system's whole trust store.
const maxStoreBytes = 16 << 20

// stores holds the unparsed contents of a key store and a trust store.
type stores struct{ keys, trust []byte }

func readStores(c config.TLS, read ReadFile) (contents stores, err error) {
	if contents.keys, err = readStore(c.KeyStore, read); err != nil {
		return stores{}, fmt.Errorf("key store: %w", err)
	}
	if contents.trust, err = readStore(c.TrustStore, read); err != nil {
		return stores{}, fmt.Errorf("trust store: %w", err)
	}
	return contents, nil
}

func readStore(s config.Store, read ReadFile) ([]byte, error) {
	switch {
	case s.Location == "":
		return []byte(s.Inline), nil
	case s.Inline != "":
		return nil, fmt.Errorf("both the file %s and certificates as PEM are set; remove one", s.Location)
	}
	data, err := read(s.Location)
	if len(data) > maxStoreBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", s.Location, maxStoreBytes)
	}
	return data, err
}

// survive is deferred around the libraries' parsers, some of which index past the end of damaged input.
func survive(err *error) {
	if recover() != nil {
		*err = errors.New("it is damaged, or the password is wrong")
	}
}

// The contents tell the format, since Java too opens a PKCS#12 store under the default type, JKS.
func isPKCS12(data []byte) bool { return len(data) > 1 && data[0] == 0x30 && data[1] >= 0x80 }

func parseKeyStore(c config.TLS, data []byte) (_ crypto.Signer, _ []*x509.Certificate, err error) {
	defer survive(&err)
	var key any
	var certs []*x509.Certificate
	switch store := c.KeyStore; {
	case (c.Key != "") != (store.Inline != ""):
		err = errors.New("ssl.keystore.key and ssl.keystore.certificate.chain go together, and in place of ssl.keystore.location")
	case isJKS(data):
		key, certs, err = parseJKSKey(data, store.Password, cmp.Or(c.KeyPassword, store.Password))
	case isPKCS12(data):
		key, certs, err = parsePKCS12(data, store.Password)
	default:
		key, certs, err = parsePEMKey(string(data)+c.Key, c.KeyPassword)
	}
	if err != nil {
		return nil, nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, nil, errors.New("its key is not RSA, ECDSA or Ed25519")
	}
	chain, err := chainOf(signer, certs)
	return signer, chain, err
}

func parsePKCS12(data []byte, password string) (any, []*x509.Certificate, error) {
	key, first, others, err := pkcs12.DecodeChain(data, password)
	return key, append([]*x509.Certificate{first}, others...), err
}

// chainOf puts the key's certificate first and its issuers after it. A store may hold them in any order, and among others.
func chainOf(key crypto.Signer, certs []*x509.Certificate) (chain []*x509.Certificate, err error) {
	public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	next := func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) }
	for i := slices.IndexFunc(certs, next); i >= 0; i = slices.IndexFunc(certs, next) {
		last := certs[i]
		chain = append(chain, last)
		next = func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, last.RawIssuer) && !slices.ContainsFunc(chain, c.Equal)
		}
	}
	if len(chain) == 0 {
		return nil, errors.New("it has no certificate that belongs to its private key")
	}
	return chain, nil
}

func parseTrustStore(s config.Store, data []byte) (certs []*x509.Certificate, err error) {
	defer survive(&err)
	switch {
	case isJKS(data):
		certs, err = parseJKSTrust(data, s.Password)
	case isPKCS12(data):
		if certs, err = pkcs12.DecodeTrustStore(data, s.Password); err != nil {
			// One file often serves as both stores.
			if _, all, keyErr := parsePKCS12(data, s.Password); keyErr == nil {
				return all, nil
			}
		}
	default:
		certs, _, err = parsePEM(string(data))
	}
	if err == nil && len(certs) == 0 {
		err = errors.New("it holds no certificate")
	}
	return certs, err
}
