package config

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Client says how to secure a connection to a listener. TLS and SASL count only
// if the protocol has them.
type Client struct {
	Protocol Protocol
	TLS      TLS
	SASL     Mechanism
}

// clientKey returns the row of a Kafka client's security key, or nil. Clients
// share all but two of them with brokers.
func clientKey(name string) *key {
	switch {
	case name == "security.protocol":
		return new(stringKey(name, "PLAINTEXT", "").oneOf("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL").anyCase())
	case name == "sasl.mechanism":
		return new(stringKey(name, "GSSAPI", "").oneOf("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI").anyCase())
	case strings.HasPrefix(name, "ssl."), strings.HasPrefix(name, "sasl."), name == "klamm.kerberos.config":
		return brokerKeys().byName[name]
	}
	return nil
}

// ParseClient reads the security keys among a Kafka client's properties, and
// ignores the others. Its error lists every fault, one a line.
func ParseClient(properties map[string]string) (Client, error) {
	values := layer{"security.protocol": "PLAINTEXT", "sasl.mechanism": "GSSAPI"}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if k := clientKey(name); k != nil {
			value, err := k.parse(properties[name])
			if values[name] = value; err != nil {
				faults = append(faults, k.fault(properties[name], err))
			}
		}
	}
	if len(faults) > 0 {
		return Client{}, errors.Join(faults...)
	}
	r := layers{static: values}.brokerReader()
	c := Client{Protocol: Protocol(strings.ToUpper(values["security.protocol"]))}
	if c.Protocol.TLS() {
		c.TLS = newTLS(r)
	}
	if c.Protocol.SASL() {
		c.SASL = newMechanism(strings.ToUpper(values["sasl.mechanism"]), r)
	}
	return c, nil
}
