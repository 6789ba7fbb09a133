package sasl

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

const (
	namePattern       = `((?:[^\x00=,]|=2C|=3D)+)`
	noncePattern      = `([\x21-\x2b\x2d-\x7e]+)`
	extensionsPattern = `((?:,[A-Za-z]+=[^\x00,]+)*)`
)

var (
	// A client may say by "y" that it could bind the channel, but not ask for that by "p".
	clientFirstForm = regexp.MustCompile(`^([ny],(?:a=` + namePattern + `)?,)n=` + namePattern + `,r=` + noncePattern + extensionsPattern + `$`)
	clientFinalForm = regexp.MustCompile(`^(c=([^,]+),r=` + noncePattern + extensionsPattern + `),p=([A-Za-z0-9+/=]+)$`)

	unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=").Replace
)

type clientFirst struct {
	// The message is header and then bare.
	header, bare       string
	actAs, user, nonce string
	// isToken says that user is the id of a delegation token.
	isToken bool
}

func parseClientFirst(message string) (clientFirst, error) {
	match := clientFirstForm.FindStringSubmatch(message)
	if match == nil {
		return clientFirst{}, errMalformed
	}
	return clientFirst{
		header: match[1], bare: message[len(match[1]):], actAs: unescapeName(match[2]), user: unescapeName(match[3]), nonce: match[4],
		isToken: slices.Contains(strings.Split(strings.ToLower(match[5]), ","), "tokenauth=true"),
	}, nil
}

type clientFinal struct {
	// signed is the message without its proof.
	signed         string
	binding, nonce string
	proof          []byte
}

func parseClientFinal(message string) (clientFinal, error) {
	match := clientFinalForm.FindStringSubmatch(message)
	if match == nil {
		return clientFinal{}, errMalformed
	}
	proof, err := base64.StdEncoding.DecodeString(match[5])
	if err != nil {
		return clientFinal{}, errMalformed
	}
	return clientFinal{signed: match[1], binding: match[2], nonce: match[3], proof: proof}, nil
}
