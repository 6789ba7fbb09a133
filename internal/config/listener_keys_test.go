package config

import (
	"strings"
	"testing"
)

func TestSecuritySettingsThatWouldDoNothingAreNamed(t *testing.T) {
	file := writeFile(t, "listeners=SASL_SSL://localhost:9092\n")
	const own = "listener.name.sasl_ssl."
	for line, advice := range map[string]string{
		"listener.name.SASL_SSL.ssl.client.auth=required":  own + "ssl.client.auth",
		own + "PLAIN.connections.max.reauth.ms=1":          own + "plain.connections.max.reauth.ms",
		"delegation.token.secret.key=${file:/secrets:key}": "not expanded",
	} {
		name, value, _ := strings.Cut(line, "=")
		_, err := Load(Sources{File: file, Overrides: []Override{{Key: name, Value: value}}})
		errorHas(t, err, advice)
	}
	_, err := Load(Sources{File: file, Env: []string{"KAFKA_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH=required"}})
	errorHas(t, err, own+"ssl.client.auth")

	for variable, notice := range map[string]string{
		"KAFKA_LISTENER_NAME_OTHER_SSL_CLIENT_AUTH=required":                          "has no effect",
		"KAFKA_LISTENER_NAME_SASL__SSL_PLAIN_SSL_CLIENT_AUTH=required":                "has no effect",
		"KAFKA_LISTENER_NAME_SASL_SSL_PLAIN_CONNECTIONS_MAX_REAUTH_MS=1":              "unknown key",
		"KAFKA_OPTS=-Xmx1g -Dcom.sun.net.ssl.checkRevocation=true":                    "checkRevocation",
		"KAFKA_LISTENER_NAME_SASL__SSL_SSL_CLIENT_AUTH=required":                      "",
		"KAFKA_LISTENER_NAME_SASL__SSL_SCRAM___SHA___256_CONNECTIONS_MAX_REAUTH_MS=1": "",
	} {
		got := strings.Join(mustLoad(t, Sources{File: file, Env: []string{variable}}).Notices(), "\n")
		if !strings.Contains(got, notice) || notice == "" && got != "" {
			t.Errorf("%s gives the notices %q, want %q", variable, got, notice)
		}
	}
	errorHas(t, resolve(t, Dynamic{}).Validate(ScopeNode, map[string]string{"listener.name.SSL.ssl.truststore.location": "/new"}), "lower case")
}
