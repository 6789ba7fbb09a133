package metadata

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"io"

	"github.com/klamm-io/klamm/internal/config"
)

// ScramMechanism is the protocol's number for a SCRAM mechanism.
type ScramMechanism int8

// The SCRAM mechanisms.
const (
	ScramSHA256 ScramMechanism = 1
	ScramSHA512 ScramMechanism = 2
)

// SaltBytes is the size of a salt that a node draws.
const SaltBytes = 24

// ScramMechanisms lists them in order.
var ScramMechanisms = [...]ScramMechanism{ScramSHA256, ScramSHA512}

// ScramMechanismNamed returns a mechanism that is not Known for any other name.
func ScramMechanismNamed(name string) ScramMechanism {
	switch name {
	case config.MechanismScramSHA256:
		return ScramSHA256
	case config.MechanismScramSHA512:
		return ScramSHA512
	}
	return 0
}

// Known reports whether the mechanism exists. The methods below need one that does.
func (m ScramMechanism) Known() bool { return m == ScramSHA256 || m == ScramSHA512 }

func (m ScramMechanism) newHash() hash.Hash {
	if m == ScramSHA512 {
		return sha512.New()
	}
	return sha256.New()
}

// Hash is H of RFC 5802.
func (m ScramMechanism) Hash(data []byte) []byte {
	h := m.newHash()
	h.Write(data)
	return h.Sum(nil)
}

// HMAC is that of RFC 5802.
func (m ScramMechanism) HMAC(key []byte, text string) []byte {
	h := hmac.New(m.newHash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// ScramCredential is what a server keeps in place of a password.
type ScramCredential struct {
	Mechanism            ScramMechanism
	Iterations           int32
	Salt                 []byte
	StoredKey, ServerKey []byte
}

// WithSaltedPassword returns the credential with the keys that follow from a salted password.
func (c ScramCredential) WithSaltedPassword(salted []byte) *ScramCredential {
	c.StoredKey, c.ServerKey = c.Mechanism.Hash(c.Mechanism.HMAC(salted, "Client Key")), c.Mechanism.HMAC(salted, "Server Key")
	return &c
}

// WithPassword salts the password first, which takes milliseconds. Like Kafka, it applies no SASLprep.
func (c ScramCredential) WithPassword(password string) (*ScramCredential, error) {
	salted, err := pbkdf2.Key(c.Mechanism.newHash, password, c.Salt, int(c.Iterations), c.Mechanism.newHash().Size())
	if err != nil {
		return nil, fmt.Errorf("salting a password: %w", err)
	}
	return c.WithSaltedPassword(salted), nil
}

// SeedRecords give a cluster its first users, if any, and say that it has had some.
func SeedRecords(seeds []config.UserSeed, random io.Reader) ([]*Record, error) {
	drawn := make([]byte, DecoyKeyBytes+len(seeds)*SaltBytes)
	if _, err := io.ReadFull(random, drawn); err != nil {
		return nil, fmt.Errorf("drawing salts: %w", err)
	}
	records := []*Record{usersSeededRecord(drawn[:DecoyKeyBytes])}
	for i, seed := range seeds {
		c := &ScramCredential{Mechanism: ScramMechanismNamed(seed.Mechanism), Iterations: int32(seed.Iterations), Salt: seed.Salt}
		if len(c.Salt) == 0 {
			c.Salt = drawn[DecoyKeyBytes+i*SaltBytes:][:SaltBytes]
		}
		var err error
		if seed.Password == "" {
			c = c.WithSaltedPassword(seed.SaltedPassword)
		} else if c, err = c.WithPassword(seed.Password); err != nil {
			return nil, err
		}
		records = append(records, ScramCredentialRecord(seed.Name, c))
	}
	return records, nil
}
