// Package httpsink sends records' values to an HTTP service, with the settings of Confluent's HTTP sink.
//
// # Contract
//
//   - A task has one request under way, so records arrive in order, and at least once.
//   - A service that is down or busy holds the task back, and is asked again only for what it has not taken.
//   - A record is rejected only when the service has refused it in a request of its own.
//   - Requests go only to the configured host. No error names the URL, which may hold a secret.
package httpsink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

const tlsPrefix = "https."

// Plugins returns the HTTP sink.
func Plugins() []connect.Plugin { return []connect.Plugin{connector()} }

func connector() connect.SinkConnector {
	return connect.SinkConnector{
		Connector: connect.Connector{
			Info:     connect.Info{Class: "io.confluent.connect.http.HttpSinkConnector", Version: version.String(), Settings: settings()},
			Validate: validate,
		},
		Open: open,
	}
}

func settings() []connect.Setting {
	all := []connect.Setting{
		{Name: "http.api.url", Required: true, Check: checkURL, Doc: "Where to send. Its path and query may hold ${topic} and ${key}."},
		{Name: "request.method", Default: "POST", Choices: []string{"POST", "PUT", "PATCH"}, Doc: "The method of requests."},
		{Name: "headers", Kind: connect.KindPassword, Doc: "Headers for each request, as NAME:VALUE."},
		{Name: "header.separator", Default: "|", Doc: "What comes between headers."},
		{Name: "auth.type", Default: "NONE", Choices: []string{"NONE", "BASIC", "BEARER"}, Doc: "How to authenticate."},
		{Name: "connection.user", Doc: "The user for BASIC."},
		{Name: "connection.password", Kind: connect.KindPassword, Doc: "The password for BASIC."},
		{Name: "bearer.token", Kind: connect.KindPassword, Doc: "The token for BEARER."},
		{Name: "request.body.format", Default: "string", Choices: []string{"string", "json"}, Doc: "Whether strings and bytes are sent as they are, or all as JSON."},
		number("batch.max.size", 1, "The most records in a request."),
		{Name: "batch.prefix", Doc: "What starts a body."},
		{Name: "batch.separator", Default: ",", Doc: "What comes between records."},
		{Name: "batch.suffix", Doc: "What ends a body."},
		{Name: "batch.json.as.array", Kind: connect.KindBool, Default: "true", Doc: "Whether a JSON body with no prefix or suffix is an array."},
		{Name: "behavior.on.null.values", Default: "ignore", Choices: []string{"ignore", "log", "delete", "fail"}, Doc: "What to do with a record that has no value."},
		number("http.connect.timeout.ms", 30000, "The time to connect."),
		number("http.request.timeout.ms", 30000, "The time for a request and its reply."),
		number("retry.backoff.ms", 3000, "The first pause after a passing failure. It doubles up to a minute."),
	}
	for _, name := range []string{"ssl.key.password", "ssl.keystore.key", "ssl.keystore.password", "ssl.truststore.password"} {
		all = append(all, connect.Setting{Name: tlsPrefix + name, Kind: connect.KindPassword, Doc: "As for a Kafka client."})
	}
	return all
}

func number(name string, value int, doc string) connect.Setting {
	return connect.Setting{Name: name, Kind: connect.KindInt, Default: strconv.Itoa(value), Doc: doc, Check: func(value string) error {
		if n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32); err != nil || n < 1 {
			return fmt.Errorf("must be from 1 to %d", math.MaxInt32)
		}
		return nil
	}}
}

// unsupported has the settings of Confluent's connector that are taken only with their defaults.
var unsupported = []struct{ name, value, advice string }{
	{"behavior.on.error", "fail", "use errors.tolerance and a dead-letter topic"},
	{"max.retries", "10", "passing failures are retried without end"},
	{"retry.on.status.codes", "400-", "408, 429 and 5xx are retried"},
	{"retry.backoff.policy", "EXPONENTIAL_WITH_JITTER", "pauses always grow"},
	{"regex.patterns", "", "use a transform"},
	{"regex.replacements", "", "use a transform"},
	{"batch.key.pattern", "", "records that follow each other and have the same URL share a request"},
	{"http.proxy.host", "", "requests go straight to the service"},
	{"reporter.result.topic.name", "", "replies are not stored"},
	{"reporter.error.topic.name", "", "use errors.deadletterqueue.topic.name"},
	{"https.host.verifier.enabled", "true", "use https.ssl.endpoint.identification.algorithm"},
}

func validate(_ context.Context, _ connect.Env, cfg connect.Config) error {
	_, err := newHeader(cfg)
	faults := []error{err}
	for _, u := range unsupported {
		if value := strings.TrimSpace(cfg[u.name]); value != "" && !strings.EqualFold(value, u.value) {
			faults = append(faults, vet.Fault(u.name, "is not supported: %s", u.advice))
		}
	}
	for name, value := range tlsProperties(cfg) {
		if err := config.CheckClientProperty(name, value); err != nil {
			faults = append(faults, &connect.SettingError{Name: tlsPrefix + name, Err: err})
		}
		if value != "" && strings.Contains(name, "store") && !strings.HasPrefix(strings.ToLower(cfg["http.api.url"]), "https:") {
			faults = append(faults, vet.Fault(tlsPrefix+name, "needs an http.api.url that starts with https"))
		}
	}
	if cfg["behavior.on.null.values"] == "delete" && !strings.Contains(cfg["http.api.url"], keyVariable) {
		faults = append(faults, vet.Fault("behavior.on.null.values", "delete needs %s in http.api.url, or one record would delete what all share", keyVariable))
	}
	return errors.Join(faults...)
}

// tlsProperties returns the TLS settings under the names that a Kafka client has for them.
func tlsProperties(cfg connect.Config) map[string]string {
	properties := map[string]string{}
	for name, value := range cfg.Under(tlsPrefix) {
		if strings.HasPrefix(name, "ssl.") && (value != "" || !config.IsClientSecret(name)) {
			properties[name] = value
		}
	}
	return properties
}
