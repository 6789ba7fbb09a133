package sasl

import (
	"errors"
	"fmt"
	"strings"

	fsasl "github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl/gssapi"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth"
	"github.com/klamm-io/klamm/internal/config"
)

// NewClient returns what logs in with a mechanism's settings.
func NewClient(m config.Mechanism, env auth.Env) (fsasl.Mechanism, error) {
	client, err := newClient(m, env)
	if err != nil {
		return nil, fmt.Errorf("logging in by %s: %w", m.Name, err)
	}
	return client, nil
}

func newClient(m config.Mechanism, env auth.Env) (fsasl.Mechanism, error) {
	switch m.Name {
	case config.MechanismOAuth:
		return oauth.NewClient(m, env)
	case config.MechanismGSSAPI:
		return gssapi.NewClient(m, env)
	}
	options := m.JAAS.Options
	login := scram.Auth{User: options["username"], Pass: options["password"], IsToken: strings.EqualFold(options["tokenauth"], "true")}
	switch {
	case login.User == "" || login.Pass == "":
		return nil, errors.New("sasl.jaas.config needs the options username and password")
	case m.Name == config.MechanismScramSHA256:
		return login.AsSha256Mechanism(), nil
	case m.Name == config.MechanismScramSHA512:
		return login.AsSha512Mechanism(), nil
	case m.Name != config.MechanismPlain:
		return nil, errors.New("there is no such mechanism")
	case login.IsToken:
		return nil, errors.New("a delegation token needs a SCRAM mechanism")
	}
	return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism(), nil
}
