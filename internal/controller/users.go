package controller

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

// maxScramCredentials bounds a cluster's users, each counted once for each mechanism.
const maxScramCredentials = 100_000

// CredentialChange sets or removes a user's credential for one mechanism.
type CredentialChange struct {
	User      string
	Mechanism metadata.ScramMechanism
	Remove    bool
	// These are for a credential that is set.
	Iterations           int32
	Salt, SaltedPassword []byte
}

// AlterUsers changes SCRAM credentials, at most one for each user.
type AlterUsers []CredentialChange

// Decide implements Decision.
func (r AlterUsers) Decide(s State) ([]*metadata.Record, []error) {
	// The seeds go first, or this request would take the login of whoever sent it away.
	first, image, err := withSeeds(s)
	if err != nil {
		return nil, slices.Repeat([]error{err}, len(r))
	}
	var records []*metadata.Record
	results, count := make([]error, len(r)), image.ScramCredentialCount()
	mentions := countBy(r, func(c CredentialChange) string { return c.User })
	for i, change := range r {
		exists := image.ScramCredential(change.User, change.Mechanism) != nil
		c := &metadata.ScramCredential{Mechanism: change.Mechanism}
		switch results[i] = change.check(exists); {
		case results[i] != nil:
		case mentions[change.User] > 1:
			results[i] = kafkaerr.New(kerr.DuplicateResource, "one request can change only one credential of a user")
		case change.Remove:
			records, count = append(records, metadata.ScramCredentialRecord(change.User, c)), count-1
		case !exists && count >= maxScramCredentials:
			results[i] = kafkaerr.New(kerr.PolicyViolation, "the cluster has its limit of %d SCRAM credentials", maxScramCredentials)
		default:
			c.Iterations, c.Salt = change.Iterations, change.Salt
			if records = append(records, metadata.ScramCredentialRecord(change.User, c.WithSaltedPassword(change.SaltedPassword))); !exists {
				count++
			}
		}
	}
	if len(records) == 0 {
		return nil, results
	}
	return append(first, records...), results
}

func (c CredentialChange) check(exists bool) error {
	switch {
	case c.User == "" || len(c.User) > config.MaxScramNameBytes:
		return kafkaerr.New(kerr.UnacceptableCredential, "a user's name must have 1 to %d bytes", config.MaxScramNameBytes)
	case !c.Mechanism.Known():
		return kafkaerr.New(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", c.Mechanism)
	case c.Remove && !exists:
		return kafkaerr.New(kerr.ResourceNotFound, "the user has no credential for this mechanism")
	case c.Remove:
	case c.Iterations < config.MinScramIterations || c.Iterations > config.MaxScramIterations:
		return kafkaerr.New(kerr.UnacceptableCredential, "a credential must have %d to %d iterations", config.MinScramIterations, config.MaxScramIterations)
	case len(c.Salt) == 0 || len(c.Salt) > config.MaxScramSaltBytes || len(c.SaltedPassword) == 0:
		return kafkaerr.New(kerr.UnacceptableCredential, "a credential must have a salted password, and a salt of 1 to %d bytes", config.MaxScramSaltBytes)
	}
	return nil
}

// withSeeds returns what must come before a cluster's first user, if it has had none, and the image after that.
func withSeeds(s State) ([]*metadata.Record, *metadata.Image, error) {
	if err := needSecured(s.Image, "a SCRAM user"); err != nil || s.Image.UsersSeeded() {
		return nil, s.Image, err
	}
	records, err := metadata.SeedRecords(s.Settings.Broker().Users.Seeds, s.Random)
	if err != nil {
		return nil, nil, err
	}
	change, err := s.Image.Apply(s.Image.Version, records)
	return records, change.Image, err
}

// SeedUsers writes the users of klamm.scram.initial.users, unless the cluster has ever had one.
type SeedUsers struct{}

// Decide implements Decision.
func (SeedUsers) Decide(s State) ([]*metadata.Record, error) {
	if len(s.Settings.Broker().Users.Seeds) == 0 {
		return nil, nil
	}
	records, _, err := withSeeds(s)
	if err != nil {
		return nil, err
	}
	return records, nil
}

// seedUsers does nothing in a cluster whose level cannot record users. The seeds themselves go on answering there.
func (c *Controller) seedUsers(ctx context.Context) error {
	if image := c.Image(); len(c.settings().Users.Seeds) == 0 || image.UsersSeeded() || image.Level < metadata.LevelSecured {
		return nil
	}
	refusal, err := Run(ctx, c, SeedUsers{})
	if err != nil {
		return err
	}
	return refusal
}

// seedWhenPossible is for a cluster in which no broker registers, as after a rise of its level.
func (c *Controller) seedWhenPossible(ctx context.Context) {
	if len(c.settings().Users.Seeds) == 0 {
		return
	}
	_, err := c.cfg.Feed.Await(ctx, func(image *metadata.Image) bool { return image.Level >= metadata.LevelSecured })
	for err == nil && c.seedUsers(ctx) != nil && sleep.For(ctx, retryPause) {
		c.cfg.Logger.Debug("trying again to write the initial SCRAM users")
	}
}
