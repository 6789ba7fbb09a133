package sasl

import (
	"context"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const nonceBytes = 18

var encode = base64.StdEncoding.EncodeToString

// scramServer is SCRAM (RFC 5802) as Kafka's clients speak it. Libraries' servers
// do not serve: they hide the tokenauth extension and refuse librdkafka's nonce.
type scramServer struct {
	mechanism metadata.ScramMechanism
	known     *directory
	random    io.Reader
}

func (s *scramServer) Start() auth.Conversation { return &scramExchange{scramServer: s} }

type scramExchange struct {
	*scramServer
	steps int
	hello clientFirst
	// offered has the salt and the iterations that the challenge named.
	offered          *metadata.ScramCredential
	nonce, challenge string
}

func (e *scramExchange) Step(_ context.Context, token []byte) (_ []byte, login *auth.Login, err error) {
	var reply string
	switch e.steps++; {
	case len(token) > maxMessageBytes:
		err = errTooLong
	case e.steps == 1:
		reply, err = e.begin(string(token))
	case e.steps == 2 && e.challenge != "":
		reply, login, err = e.finish(string(token))
	default:
		err = errOver
	}
	if err != nil {
		return nil, nil, refuse(e.hello.user, err)
	}
	return []byte(reply), login, nil
}

func (e *scramExchange) begin(message string) (_ string, err error) {
	if e.hello, err = parseClientFirst(message); err != nil {
		return "", err
	}
	if e.hello.actAs != "" && e.hello.actAs != e.hello.user {
		return "", errImpersonation
	}
	drawn := make([]byte, nonceBytes+metadata.SaltBytes)
	if _, err := io.ReadFull(e.random, drawn); err != nil {
		return "", fmt.Errorf("drawing a nonce: %w", err)
	}
	if e.hello.isToken {
		e.offered = &metadata.ScramCredential{Mechanism: e.mechanism, Iterations: config.MinScramIterations, Salt: drawn[nonceBytes:]}
	} else {
		e.offered, _ = e.known.credential(e.hello.user, e.mechanism)
	}
	e.nonce = e.hello.nonce + encode(drawn[:nonceBytes])
	e.challenge = fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, encode(e.offered.Salt), e.offered.Iterations)
	return e.challenge, nil
}

func (e *scramExchange) finish(message string) (string, *auth.Login, error) {
	final, err := parseClientFinal(message)
	switch {
	case err != nil:
		return "", nil, err
	case final.binding != encode([]byte(e.hello.header)):
		return "", nil, errors.New("the last message does not repeat the header of the first")
	case final.nonce != e.nonce && final.nonce != e.hello.nonce+e.nonce: // librdkafka before 2.6.1 sends the second.
		return "", nil, errors.New("the nonce is not that of this exchange")
	}
	c, login, absence := e.claimed()
	signed := e.hello.bare + "," + e.challenge + "," + final.signed
	clientKey := e.mechanism.HMAC(c.StoredKey, signed)
	whole := subtle.XORBytes(clientKey, clientKey, final.proof) == len(clientKey) && len(final.proof) == len(clientKey)
	switch proved := hmac.Equal(e.mechanism.Hash(clientKey), c.StoredKey); {
	case absence != nil:
		return "", nil, absence
	case !whole || !proved:
		return "", nil, errWrongPassword
	}
	return "v=" + encode(e.mechanism.HMAC(c.ServerKey, signed)), login, nil
}

// claimed looks the credential up afresh, since it may have been withdrawn during
// the exchange. With an error it returns one that serves to spend the same time.
func (e *scramExchange) claimed() (*metadata.ScramCredential, *auth.Login, error) {
	if !e.hello.isToken {
		c, exists := e.known.credential(e.hello.user, e.mechanism)
		if !exists {
			return c, nil, errUnknownUser
		}
		return c, &auth.Login{Principal: auth.User(e.hello.user)}, nil
	}
	// Nobody can guess a token's id, so a quick refusal shows nothing, and spares the salting.
	t, password, err := e.known.token(e.hello.user)
	if err != nil {
		return e.offered, nil, err
	}
	c, err := e.offered.WithPassword(password)
	if err != nil {
		return e.offered, nil, err
	}
	return c, &auth.Login{Principal: auth.Principal(t.Owner), TokenID: t.ID, Expires: time.UnixMilli(t.ExpiresMs)}, nil
}
