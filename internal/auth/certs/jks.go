package certs

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // The format prescribes it.
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

func isJKS(data []byte) bool { return bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	if end := len(data) - sha1.Size; password == "" && end > 0 {
		// Without a password Java skips the store's digest. The library cannot, so it gets the one that it expects.
		digest := sha1.Sum(slices.Concat([]byte("Mighty Aphrodite"), data[:end])) //nolint:gosec // See the import.
		data = slices.Concat(data[:end], digest[:])
	}
	store := keystore.New(keystore.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return store, fmt.Errorf("it is damaged, or the password is wrong: %w", err)
	}
	return store, nil
}

// parseJKSKey takes the first key by alias.
func parseJKSKey(data []byte, password, keyPassword string) (key any, certs []*x509.Certificate, err error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, nil, err
	}
	aliases := store.Aliases()
	i := slices.IndexFunc(aliases, store.IsPrivateKeyEntry)
	if i < 0 {
		return nil, nil, errors.New("it holds no private key")
	}
	entry, err := store.GetPrivateKeyEntry(aliases[i], []byte(keyPassword))
	if err != nil {
		return nil, nil, fmt.Errorf("ssl.key.password does not open its key: %w", err)
	}
	if certs, err = parseJKSCerts(entry.CertificateChain); err != nil {
		return nil, nil, err
	}
	key, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	return key, certs, err
}

// parseJKSTrust also trusts the certificates of the store's own keys, but not their issuers, as Java does.
func parseJKSTrust(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var trusted []keystore.Certificate
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = append(trusted, chain[0])
		}
	}
	return parseJKSCerts(trusted)
}

func parseJKSCerts(entries []keystore.Certificate) (certs []*x509.Certificate, err error) {
	for _, entry := range entries {
		cert, err := x509.ParseCertificate(entry.Content)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
	}
	return certs, nil
}
