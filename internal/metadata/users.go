package metadata

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// DecoyKeyBytes is the size of an image's DecoyKey.
const DecoyKeyBytes = 32

func credentialKey(user string, mechanism ScramMechanism) []byte {
	return append([]byte{byte(mechanism)}, user...)
}

// UsersSeeded reports whether the cluster has ever had a SCRAM user.
func (m *Image) UsersSeeded() bool { return m.decoyKey != nil }

// DecoyKey is a secret from which every node makes up the same salt for a user
// who does not exist. It is nil until UsersSeeded.
func (m *Image) DecoyKey() []byte { return m.decoyKey }

// ScramCredential returns a user's credential, or nil.
func (m *Image) ScramCredential(user string, mechanism ScramMechanism) *ScramCredential {
	c, _ := m.credentials.Get(credentialKey(user, mechanism))
	return c
}

// FirstScramCredential returns that of the first user who has one for a mechanism, or nil.
func (m *Image) FirstScramCredential(mechanism ScramMechanism) (first *ScramCredential) {
	m.credentials.Root().WalkPrefix(credentialKey("", mechanism), func(_ []byte, c *ScramCredential) (stop bool) {
		first = c
		return true
	})
	return first
}

// ScramCredentialCount counts a user once for each mechanism.
func (m *Image) ScramCredentialCount() int { return m.credentials.Len() }

// ScramUsers returns the names that have a credential, in order.
func (m *Image) ScramUsers() (users []string) {
	m.credentials.Root().Walk(func(key []byte, _ *ScramCredential) (stop bool) {
		users = append(users, string(key[1:]))
		return false
	})
	slices.Sort(users)
	return slices.Compact(users)
}

// ScramCredentialRecord replaces a credential, or removes it if it has no iterations.
func ScramCredentialRecord(user string, c *ScramCredential) *Record {
	return &Record{Kind: &metapb.Record_ScramCredential{ScramCredential: &metapb.ScramCredential{
		User: []byte(user), Mechanism: int32(c.Mechanism), Iterations: c.Iterations, Salt: c.Salt, StoredKey: c.StoredKey, ServerKey: c.ServerKey,
	}}}
}

func usersSeededRecord(decoyKey []byte) *Record {
	return &Record{Kind: &metapb.Record_UsersSeeded{UsersSeeded: &metapb.UsersSeeded{DecoyKey: decoyKey}}}
}

func (e *editor) usersSeeded(r *metapb.UsersSeeded) error {
	if len(r.GetDecoyKey()) != DecoyKeyBytes {
		return fmt.Errorf("the decoy key has %d bytes, not %d", len(r.GetDecoyKey()), DecoyKeyBytes)
	}
	e.Image.decoyKey = r.GetDecoyKey()
	return nil
}

func (e *editor) scramCredential(r *metapb.ScramCredential) error {
	m, mechanism := e.Image, ScramMechanism(r.GetMechanism())
	key := credentialKey(string(r.GetUser()), mechanism)
	switch size := mechanism.newHash().Size(); {
	case !mechanism.Known() || int32(mechanism) != r.GetMechanism():
		return fmt.Errorf("SCRAM mechanism %d is unknown, perhaps from a newer release", r.GetMechanism())
	case r.GetIterations() == 0:
		m.credentials, _, _ = m.credentials.Delete(key)
	case !m.UsersSeeded():
		return errors.New("a SCRAM credential comes before the record that users were seeded")
	case r.GetIterations() < 0 || len(r.GetStoredKey()) != size || len(r.GetServerKey()) != size:
		return errors.New("a SCRAM credential does not fit its mechanism")
	default:
		m.credentials, _, _ = m.credentials.Insert(key, &ScramCredential{
			Mechanism: mechanism, Iterations: r.GetIterations(), Salt: r.GetSalt(), StoredKey: r.GetStoredKey(), ServerKey: r.GetServerKey(),
		})
	}
	return nil
}

// appendUsers adds the users and tokens to a snapshot.
func (m *Image) appendUsers(records []*Record) []*Record {
	if m.UsersSeeded() {
		records = append(records, usersSeededRecord(m.decoyKey))
	}
	m.credentials.Root().Walk(func(key []byte, c *ScramCredential) (stop bool) {
		records = append(records, ScramCredentialRecord(string(key[1:]), c))
		return false
	})
	for t := range m.Tokens() {
		records = append(records, TokenRecord(t))
	}
	return records
}
