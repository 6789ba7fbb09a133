// Package sasl holds the SASL mechanisms of a listener, and makes those of a
// client. PLAIN and SCRAM are here; the others are in its subpackages.
//
// # Contract
//
// Every refusal is an *auth.LoginError. A user who does not exist is taken through
// the same steps as one with a wrong password. SCRAM looks at the latest
// metadata, so a change of a user or a token holds from the next login on.
package sasl

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl/gssapi"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxMessageBytes bounds a message of PLAIN or SCRAM.
	maxMessageBytes = 8 << 10
	// maxShownBytes bounds the name in a failure, which is logged.
	maxShownBytes = 256
)

var (
	errMalformed     = errors.New("the message is malformed")
	errTooLong       = fmt.Errorf("the message is over %d bytes", maxMessageBytes)
	errUnknownUser   = errors.New("there is no such user")
	errWrongPassword = errors.New("the password is wrong")
	errImpersonation = errors.New("the authorization id is not the user's name")
	errOver          = errors.New("the exchange is over")
)

func refuse(user string, cause error) error {
	return &auth.LoginError{User: user[:min(len(user), maxShownBytes)], Cause: cause}
}

// Set is the mechanisms of one listener. It is safe for concurrent use.
type Set struct {
	byName    map[string]auth.Mechanism
	closers   []func()
	plain     plainUsers
	passwords *passwords
	bearer    *oauth.Server
}

// NewSet fails if any of the mechanisms could not work.
func NewSet(c config.SASL, users Users, env auth.Env) (*Set, error) {
	if len(c.Mechanisms) == 0 {
		return nil, errors.New("sasl.enabled.mechanisms is empty")
	}
	known, err := newDirectory(users, env.Random)
	if err != nil {
		return nil, err
	}
	s := &Set{byName: map[string]auth.Mechanism{}, passwords: newPasswords(known)}
	for _, m := range c.Mechanisms {
		if s.byName[m.Name], err = s.open(m, known, env); err != nil {
			s.Close()
			return nil, fmt.Errorf("SASL mechanism %s: %w", m.Name, err)
		}
	}
	return s, nil
}

func (s *Set) open(m config.Mechanism, known *directory, env auth.Env) (_ auth.Mechanism, err error) {
	switch m.Name {
	case config.MechanismPlain:
		s.plain, err = newPlainUsers(m.JAAS)
		return s.plain, err
	case config.MechanismScramSHA256, config.MechanismScramSHA512:
		mechanism := metadata.ScramMechanismNamed(m.Name)
		s.passwords.mechanisms = append(s.passwords.mechanisms, mechanism)
		return &scramServer{mechanism: mechanism, known: known, random: env.Random}, nil
	case config.MechanismOAuth:
		if s.bearer, err = oauth.NewServer(m, env); err != nil {
			return nil, err
		}
		s.closers = append(s.closers, s.bearer.Close)
		return s.bearer, nil
	case config.MechanismGSSAPI:
		server, err := gssapi.NewServer(m, env)
		if err != nil {
			return nil, err
		}
		s.closers = append(s.closers, server.Close)
		return server, nil
	}
	return nil, errors.New("there is no such mechanism")
}

// Mechanism returns one that the listener offers.
func (s *Set) Mechanism(name string) (auth.Mechanism, bool) {
	m, ok := s.byName[name]
	return m, ok
}

// Close ends what the mechanisms do in the background.
func (s *Set) Close() {
	for _, stop := range s.closers {
		stop()
	}
}

// CheckPassword tries the users of PLAIN, and then those of the SCRAM mechanisms on offer.
func (s *Set) CheckPassword(user, password string) (auth.Principal, error) {
	if len(user)+len(password) > maxMessageBytes {
		return "", refuse(user, errTooLong)
	}
	cause := s.plain.check(user, password)
	if cause != nil {
		if second := s.passwords.check(user, password); !errors.Is(second, errUnknownUser) {
			cause = second
		}
	}
	if cause != nil {
		return "", refuse(user, cause)
	}
	return auth.User(user), nil
}

// CheckBearer takes a token as OAUTHBEARER would.
func (s *Set) CheckBearer(ctx context.Context, token string) (auth.Principal, error) {
	if s.bearer == nil {
		return "", refuse("", errors.New("OAUTHBEARER is not enabled"))
	}
	login, err := s.bearer.Check(ctx, token)
	if err != nil {
		return "", err
	}
	return login.Principal, nil
}
