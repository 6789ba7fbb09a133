package sasl

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Users says where SCRAM finds its credentials. The zero value has none.
type Users struct {
	// Image returns the latest metadata.
	Image    func() *metadata.Image
	Settings config.UserSettings
}

// directory looks credentials up.
type directory struct {
	Users
	// seeded has the seeds, and stands in for an image that has never had a user.
	seeded *metadata.Image
}

func newDirectory(users Users, random io.Reader) (*directory, error) {
	records, err := metadata.SeedRecords(users.Settings.Seeds, random)
	if err != nil {
		return nil, err
	}
	change, err := metadata.Empty().Apply(0, append([]*metadata.Record{metadata.LevelRecord(metadata.LevelSecured)}, records...))
	if users.Image == nil {
		users.Image = metadata.Empty
	}
	return &directory{Users: users, seeded: change.Image}, err
}

// credential returns a user's credential, or else a decoy, which has no keys.
func (d *directory) credential(user string, mechanism metadata.ScramMechanism) (_ *metadata.ScramCredential, exists bool) {
	image := d.Image()
	if !image.UsersSeeded() {
		image = d.seeded
	}
	made := decoy(image, user, mechanism) // For everyone, so that the time taken is the same.
	if c := image.ScramCredential(user, mechanism); c != nil {
		return c, true
	}
	return made, false
}

// decoy has the same salt on every node and at every try, as a real credential
// has, and is shaped like one that the cluster's own tools have made.
func decoy(image *metadata.Image, user string, mechanism metadata.ScramMechanism) *metadata.ScramCredential {
	// Java's tools write salts in these characters.
	const base36 = "0123456789abcdefghijklmnopqrstuvwxyz"
	model := image.FirstScramCredential(mechanism)
	if model == nil {
		model = &metadata.ScramCredential{Iterations: config.MinScramIterations, Salt: make([]byte, metadata.SaltBytes)}
	}
	// It fails only for a length far beyond that of any salt.
	salt, _ := hkdf.Expand(sha256.New, image.DecoyKey(), string(rune(mechanism))+user, len(model.Salt))
	if len(bytes.Trim(model.Salt, base36)) == 0 {
		for i, b := range salt {
			salt[i] = base36[int(b)%len(base36)]
		}
	}
	return &metadata.ScramCredential{Mechanism: mechanism, Iterations: model.Iterations, Salt: salt}
}

// token returns a token that is in force, and its password.
func (d *directory) token(id string) (_ *metadata.Token, password string, _ error) {
	switch t := d.Image().Token(id); {
	case d.Settings.TokenSecret == "":
		return nil, "", errors.New("delegation.token.secret.key is not set")
	case t == nil:
		return nil, "", errors.New("there is no such delegation token")
	case t.Expired(time.Now()):
		return nil, "", errors.New("the delegation token has expired")
	default:
		return t, base64.StdEncoding.EncodeToString(t.HMAC(d.Settings.TokenSecret)), nil
	}
}
