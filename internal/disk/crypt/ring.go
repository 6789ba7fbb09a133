package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	keyBytes     = 32
	maxNameBytes = 64
	// MaxKeyFileBytes bounds a key file.
	MaxKeyFileBytes = 1 << 20
	// wrappedBytes is a key with GCM's nonce and tag.
	wrappedBytes = 12 + keyBytes + 16
)

// ErrKey means that a master key is missing or wrong. It says nothing against the data.
var ErrKey = errors.New("a master key is missing or wrong")

// ErrNoKeys means that a key file has nothing but comments and blank lines.
var ErrNoKeys = errors.New("it holds no key; 'klamm keys add' makes one")

// Ring is the master keys of a key file. It does not change.
type Ring struct {
	names []string
	keys  map[string]masterKey
}

type masterKey struct {
	aead cipher.AEAD
	// check tells keys apart without giving them away.
	check string
}

// ParseRing reads a key file, which has a line NAME=KEY for each key. Its errors
// quote nothing, since any part of a mistyped line may be a secret.
func ParseRing(data []byte) (*Ring, error) {
	if len(data) > MaxKeyFileBytes {
		return nil, fmt.Errorf("it is larger than %d bytes", MaxKeyFileBytes)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	r := &Ring{keys: map[string]masterKey{}}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
			continue
		}
		if err := r.add(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(r.names) == 0 {
		return nil, ErrNoKeys
	}
	return r, nil
}

func (r *Ring) add(line string) error {
	name, value, _ := strings.Cut(line, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	secret, err := hex.DecodeString(value)
	if err != nil {
		secret, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	}
	if err != nil || len(secret) != keyBytes {
		return fmt.Errorf("want NAME=KEY, where KEY is %d bytes in base64 or hex", keyBytes)
	}
	if err := checkName(name); err != nil {
		return err
	}
	if _, taken := r.keys[name]; taken {
		return errors.New("an earlier key has the same name")
	}
	aead, err := cipher.NewGCMWithRandomNonce(newBlock([keyBytes]byte(secret)))
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("klamm key check"))
	r.names, r.keys[name] = append(r.names, name), masterKey{aead, hex.EncodeToString(mac.Sum(nil)[:8])}
	return nil
}

func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || len(name) > maxNameBytes || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("a key's name is 1 to %d letters, digits, dots, underscores or hyphens", maxNameBytes)
	}
	return nil
}

// NewKeyLine returns a key file's line for a new random key.
func NewKeyLine(name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	secret := randomKey()
	return name + "=" + base64.StdEncoding.EncodeToString(secret[:]) + "\n", nil
}

// Names lists the keys in the order of their file.
func (r *Ring) Names() []string { return slices.Clone(r.names) }

// Active names the key that new data goes under, which is the last.
func (r *Ring) Active() string { return r.names[len(r.names)-1] }

// Check returns a key's fingerprint, which is no secret, or "" if there is no such key.
func (r *Ring) Check(name string) string { return r.keys[name].check }

// withActive returns the same keys with another of them active.
func (r *Ring) withActive(name string) *Ring {
	others := slices.DeleteFunc(r.Names(), func(other string) bool { return other == name })
	return &Ring{names: append(others, name), keys: r.keys}
}

// Wrap encrypts a data key under the active key, which it names.
func (r *Ring) Wrap(key [keyBytes]byte) (name string, wrapped []byte) {
	name = r.Active()
	return name, r.keys[name].aead.Seal(nil, nil, key[:], []byte(name))
}

// Unwrap undoes Wrap. Its errors match ErrKey.
func (r *Ring) Unwrap(name string, wrapped []byte) (key [keyBytes]byte, err error) {
	master, found := r.keys[name]
	if !found {
		return key, missingKey(name)
	}
	plain, err := master.aead.Open(nil, nil, wrapped, []byte(name))
	if err != nil || len(plain) != keyBytes {
		return key, wrongKey(name)
	}
	return [keyBytes]byte(plain), nil
}

func missingKey(name string) error {
	return fmt.Errorf("%w: the key file has no key named %q", ErrKey, name)
}

func wrongKey(name string) error {
	return fmt.Errorf("%w: the key named %q is not the one that the data was written with", ErrKey, name)
}

// randomKey takes no injected source, since one that repeats would repeat keystreams.
func randomKey() (key [keyBytes]byte) {
	_, _ = rand.Read(key[:]) // It never fails.
	return key
}

func newBlock(key [keyBytes]byte) cipher.Block {
	block, _ := aes.NewCipher(key[:]) // It fails only for other lengths.
	return block
}
