package certs

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
)

// pemBlock needs no line breaks, unlike encoding/pem: a properties file joins a value's lines.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----([A-Za-z0-9+/=\s]*)-----END [A-Z0-9 ]+-----`)

type pemKey struct {
	kind string
	der  []byte
}

func parsePEM(text string) (certs []*x509.Certificate, keys []pemKey, err error) {
	blocks := pemBlock.FindAllStringSubmatch(text, -1)
	switch begun := strings.Count(text, "-----BEGIN"); {
	case begun == 0:
		return nil, nil, errors.New("it is not PEM, PKCS#12 or JKS")
	case strings.Contains(text, "Proc-Type:"):
		return nil, nil, errors.New("its key is encrypted in OpenSSL's old way; convert it with `openssl pkcs8 -topk8`")
	case begun != len(blocks):
		return nil, nil, errors.New("a block of its PEM is cut short or damaged")
	}
	for _, block := range blocks {
		kind := block[1]
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(block[2]), ""))
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("a block of its PEM is damaged: %w", err)
		case kind == "CERTIFICATE":
			cert, err := x509.ParseCertificate(der)
			if err != nil {
				return nil, nil, err
			}
			certs = append(certs, cert)
		case strings.HasSuffix(kind, "PRIVATE KEY"):
			keys = append(keys, pemKey{kind, der})
		}
	}
	return certs, keys, nil
}

func parsePEMKey(text, password string) (key any, certs []*x509.Certificate, err error) {
	certs, keys, err := parsePEM(text)
	if err != nil {
		return nil, nil, err
	}
	if len(keys) != 1 {
		return nil, nil, fmt.Errorf("it must hold one private key, and has %d", len(keys))
	}
	switch der := keys[0].der; keys[0].kind {
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(der)
	case "ENCRYPTED PRIVATE KEY":
		if password == "" {
			return nil, nil, errors.New("its key is encrypted; set ssl.key.password")
		}
		if key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password)); err != nil {
			err = fmt.Errorf("ssl.key.password does not open its key, which must be as `openssl pkcs8 -topk8 -v2 aes256` writes it: %w", err)
		}
	default:
		key, err = x509.ParsePKCS8PrivateKey(der)
	}
	return key, certs, err
}
