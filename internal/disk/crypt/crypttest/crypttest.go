// Package crypttest has key files for tests. Each key follows from its name, so none is a secret.
package crypttest

import (
	"crypto/sha256"
	"fmt"

	"github.com/klamm-io/klamm/internal/disk/crypt"
)

// KeyFile returns a key file with keys of the given names, the last of them active.
func KeyFile(names ...string) (text []byte) {
	for _, name := range names {
		text = fmt.Appendf(text, "%s=%x\n", name, sha256.Sum256([]byte(name)))
	}
	return text
}

// Ring returns the keys of KeyFile. It panics on a name that no key may have.
func Ring(names ...string) *crypt.Ring {
	ring, err := crypt.ParseRing(KeyFile(names...))
	if err != nil {
		panic(err)
	}
	return ring
}

// ReadFile stands in for os.ReadFile. Every file holds one key, named "test".
func ReadFile(string) ([]byte, error) { return KeyFile("test"), nil }
