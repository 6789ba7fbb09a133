package config

import (
	"regexp"
	"slices"
	"strings"
)

const envPrefix = "KAFKA_"

// envSeparators reads the underscores of a variable as Kafka's Docker image does.
var envSeparators = strings.NewReplacer("___", "-", "__", "_", "_", ".")

func envKey(variable string) string {
	return envSeparators.Replace(strings.ToLower(strings.TrimPrefix(variable, envPrefix)))
}

// readEnv takes the variables that name a key. The rest are never an error,
// since scripts, clients and Kubernetes all define KAFKA_ variables of their own.
func (l *loader) readEnv(env []string) {
	// Sorting makes the outcome independent of the environment's order, and lets
	// KAFKA_CLUSTER_ID beat CLUSTER_ID. It is stable so that a repeat still wins.
	env = slices.Clone(env)
	slices.SortStableFunc(env, func(a, b string) int {
		a, _, _ = strings.Cut(a, "=")
		b, _, _ = strings.Cut(b, "=")
		return strings.Compare(a, b)
	})
	for _, pair := range env {
		variable, value, _ := strings.Cut(pair, "=")
		origin := "$" + clip(variable)
		if variable == "CLUSTER_ID" && value != "" {
			l.assign(assignment{key: brokerKeys().must("cluster.id"), raw: value, origin: origin})
		}
		if !strings.HasPrefix(variable, envPrefix) {
			continue
		}
		name := envKey(variable)
		if k := findBrokerKey(name); k != nil {
			l.assign(assignment{key: k, raw: value, origin: origin})
		} else if meant := suggestBrokerKey(name); meant != "" || strings.HasPrefix(name, listenerPrefix) {
			l.notef("%s: ignoring %v", origin, unknownKey(name, meant))
		}
	}
}

// jvmSecurityOption finds the properties with which a JVM is told whom to trust.
var jvmSecurityOption = regexp.MustCompile(`-D(javax\.net\.ssl\.trustStore|com\.sun\.net\.ssl\.checkRevocation|java\.security\.(?:krb5\.conf|properties))=`)

// noteJVMSecurity tells of checks that Kafka would make and Klamm will not.
func (l *loader) noteJVMSecurity(env []string) {
	for _, pair := range env {
		if options, ok := strings.CutPrefix(pair, jvmOptions+"="); ok {
			for _, match := range jvmSecurityOption.FindAllStringSubmatch(options, -1) {
				l.notef("$%s: ignoring -D%s; Klamm takes its trust from ssl.truststore.location and klamm.kerberos.config, and checks no revocation lists", jvmOptions, match[1])
			}
		}
	}
}
