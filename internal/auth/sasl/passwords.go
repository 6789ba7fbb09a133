package sasl

import (
	"crypto/hmac"
	"sync"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxRemembered bounds the passwords that are known to be right.
	maxRemembered = 1024
	// maxSalting bounds the cores that strangers can keep busy with wrong passwords.
	maxSalting = 1
)

// passwords checks passwords against SCRAM credentials, for callers that send one with every request.
type passwords struct {
	known      *directory
	mechanisms []metadata.ScramMechanism
	salting    chan struct{}

	mu sync.Mutex
	// right holds a fingerprint of each credential with the password that matched it.
	right map[string]bool
}

func newPasswords(known *directory) *passwords {
	return &passwords{known: known, salting: make(chan struct{}, maxSalting), right: map[string]bool{}}
}

// fingerprint changes with the credential. Its key, unlike that of the cluster's image, never leaves this process.
func (p *passwords) fingerprint(c *metadata.ScramCredential, password string) string {
	key := c.Mechanism.HMAC(p.known.seeded.DecoyKey(), "password"+string(c.StoredKey))
	return string(c.Mechanism.HMAC(key, password))
}

func (p *passwords) check(user, password string) error {
	cause := errUnknownUser
	var candidates []*metadata.ScramCredential
	for _, mechanism := range p.mechanisms {
		c, exists := p.known.credential(user, mechanism)
		if p.remembers(p.fingerprint(c, password)) {
			return nil
		}
		if candidates = append(candidates, c); exists {
			cause = errWrongPassword
		}
	}
	if password == "" {
		return cause
	}
	p.salting <- struct{}{}
	defer func() { <-p.salting }()
	for _, c := range candidates {
		given, err := c.WithPassword(password)
		if err != nil {
			return err
		}
		if hmac.Equal(given.StoredKey, c.StoredKey) {
			p.remember(p.fingerprint(c, password))
			return nil
		}
	}
	return cause
}

func (p *passwords) remembers(fingerprint string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.right[fingerprint]
}

func (p *passwords) remember(fingerprint string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.right) >= maxRemembered {
		clear(p.right)
	}
	p.right[fingerprint] = true
}
