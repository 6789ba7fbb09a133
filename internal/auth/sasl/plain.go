package sasl

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// plainUsers is PLAIN (RFC 4616). It maps names to hashes of their passwords, so
// that the time of a comparison does not show a password's length.
type plainUsers map[string][sha256.Size]byte

func newPlainUsers(jaas config.JAAS) (plainUsers, error) {
	users := plainUsers{}
	for option, password := range jaas.Options {
		if name, ok := strings.CutPrefix(option, "user_"); ok && name != "" && password != "" {
			users[name] = sha256.Sum256([]byte(password))
		}
	}
	if jaas.Module != config.PlainModule || len(users) == 0 {
		return nil, fmt.Errorf(`it has no users; set listener.name.LISTENER.plain.sasl.jaas.config to %s required user_NAME="PASSWORD";`, config.PlainModule)
	}
	return users, nil
}

func (u plainUsers) check(user, password string) error {
	given := sha256.Sum256([]byte(password))
	wanted, known := u[user]
	switch same := subtle.ConstantTimeCompare(given[:], wanted[:]) == 1; {
	case !known:
		return errUnknownUser
	case !same:
		return errWrongPassword
	}
	return nil
}

// Start needs no state, since the exchange has one step.
func (u plainUsers) Start() auth.Conversation { return u }

func (u plainUsers) Step(_ context.Context, token []byte) ([]byte, *auth.Login, error) {
	if len(token) > maxMessageBytes {
		return nil, nil, refuse("", errTooLong)
	}
	parts := strings.SplitN(string(token), "\x00", 4)
	if len(parts) != 3 {
		return nil, nil, refuse("", errMalformed)
	}
	actAs, user, password := parts[0], parts[1], parts[2]
	if err := u.check(user, password); err != nil {
		return nil, nil, refuse(user, err)
	}
	if actAs != "" && actAs != user {
		return nil, nil, refuse(user, errImpersonation)
	}
	return []byte{}, &auth.Login{Principal: auth.User(user)}, nil
}
