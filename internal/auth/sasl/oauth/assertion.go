package oauth

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/youmark/pkcs8"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// assertion makes the JWTs of RFC 7523. It reads its files each time, so they may be replaced.
type assertion struct {
	cfg config.Assertion
	env auth.Env
}

func (a *assertion) issue() (string, error) {
	if a.cfg.File != "" {
		content, err := readBounded(a.env.ReadFile, a.cfg.File)
		if err != nil {
			return "", fmt.Errorf("sasl.oauthbearer.assertion.file: %w", err)
		}
		return cleanToken(string(content))
	}
	key, err := a.key()
	if err != nil {
		return "", fmt.Errorf("sasl.oauthbearer.assertion.private.key.file: %w", err)
	}
	template, err := a.template()
	if err != nil {
		return "", fmt.Errorf("sasl.oauthbearer.assertion.template.file: %w", err)
	}
	claims := map[string]any{}
	for name, value := range map[string]string{"aud": a.cfg.Audience, "iss": a.cfg.Issuer, "sub": a.cfg.Subject} {
		if value != "" {
			claims[name] = value
		}
	}
	maps.Copy(claims, template.Payload)
	now := time.Now()
	claims["iat"], claims["exp"], claims["nbf"] = now.Unix(), now.Add(a.cfg.Life).Unix(), now.Add(-a.cfg.Backdate).Unix()
	if a.cfg.WithID {
		var id [16]byte
		if _, err := io.ReadFull(a.env.Random, id[:]); err != nil {
			return "", err
		}
		claims["jti"] = hex.EncodeToString(id[:])
	}
	delete(template.Header, "alg")
	options := (&jose.SignerOptions{ExtraHeaders: template.Header}).WithType("JWT")
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(a.cfg.Algorithm), Key: key}, options)
	if err != nil {
		return "", fmt.Errorf("sasl.oauthbearer.assertion.algorithm=%s does not suit the key: %w", a.cfg.Algorithm, err)
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

type template struct {
	Header  map[jose.HeaderKey]any `json:"header"`
	Payload map[string]any         `json:"payload"`
}

func (a *assertion) template() (t template, err error) {
	if a.cfg.TemplateFile == "" {
		return t, nil
	}
	content, err := readBounded(a.env.ReadFile, a.cfg.TemplateFile)
	if err != nil {
		return t, err
	}
	err = json.Unmarshal(content, &t)
	return t, err
}

var errBadKey = errors.New("it is not a PKCS #8 private key, or the passphrase is wrong")

func (a *assertion) key() (key any, err error) {
	if a.cfg.KeyFile == "" {
		return nil, errors.New("it must be set, unless sasl.oauthbearer.assertion.file is")
	}
	content, err := readBounded(a.env.ReadFile, a.cfg.KeyFile)
	if err != nil {
		return nil, err
	}
	// Kafka takes the key without its PEM lines too.
	der, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(string(content)))
	if block, _ := pem.Decode(content); block != nil {
		der = block.Bytes
	}
	defer func() {
		// The parser panics on a ciphertext of the wrong length.
		if recover() != nil {
			key, err = nil, errBadKey
		}
	}()
	if key, _, err = pkcs8.ParsePrivateKey(der, []byte(a.cfg.Passphrase)); err != nil {
		return nil, errBadKey
	}
	return key, nil
}
