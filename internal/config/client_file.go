package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/magiconair/properties"
)

// BootstrapServersKey is the property of a client that names its first brokers.
const BootstrapServersKey = "bootstrap.servers"

// ReadClientFile returns all entries of a Kafka client's properties file. It
// refuses what would leave a security key unread, such as a slip in its name.
func ReadClientFile(path string) (map[string]string, error) {
	return readProperties(path, CheckClientProperty, func(name string) bool { return IsClientKey(name) && !IsClientSecret(name) })
}

// IsClientKey reports whether a property says where or how to connect.
func IsClientKey(name string) bool { return name == BootstrapServersKey || clientKey(name) != nil }

// IsClientSecret reports whether a property's value may be a secret, as that of an unknown key may.
func IsClientSecret(name string) bool {
	k := clientKey(name)
	return name != BootstrapServersKey && (k == nil || k.sensitive())
}

// CheckClientProperty checks one entry by itself. It passes the keys that have no
// bearing on connecting.
func CheckClientProperty(name, value string) error {
	k := clientKey(name)
	if name == BootstrapServersKey {
		k = new(stringKey(name, "", ""))
		k.status = StatusHonoured
	}
	if k != nil {
		if _, err := (assignment{key: k, raw: value}).parse(); err != nil {
			return k.fault(value, err)
		}
		return nil
	}
	if ours, found := map[string]string{
		"sasl.username": "sasl.jaas.config", "sasl.password": "sasl.jaas.config", "sasl.mechanisms": "sasl.mechanism",
		"ssl.ca.location": "ssl.truststore.location", "ssl.certificate.location": "ssl.keystore.location", "ssl.key.location": "ssl.keystore.location",
	}[name]; found {
		return fmt.Errorf("%s is a key of librdkafka; this file takes those of Kafka's Java client, here %s", name, ours)
	}
	known := slices.DeleteFunc(append([]string{BootstrapServersKey, "security.protocol", "sasl.mechanism"}, brokerKeys().names...),
		func(name string) bool { return !IsClientKey(name) })
	if len(name) <= maxNameBytes {
		spelled := strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(strings.Trim(name, `"',;`)))
		if meant := closest(known, strings.TrimPrefix(spelled, "kafka."), 2, ""); meant != "" {
			return unknownKey(name, meant)
		}
	}
	if hidden, _, found := strings.Cut(value, "="); found && IsClientKey(strings.TrimSpace(hidden)) {
		return fmt.Errorf("a word comes before %s and would be read as the key; remove it, or start a comment with #", strings.TrimSpace(hidden))
	}
	return nil
}

// FormatProperties returns a file that ReadClientFile reads back as entries.
func FormatProperties(entries map[string]string) ([]byte, error) {
	p := properties.NewProperties()
	p.DisableExpansion, p.WriteSeparator = true, "="
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if _, _, err := p.Set(name, entries[name]); err != nil {
			return nil, err
		}
	}
	var out strings.Builder
	_, err := p.Write(&out, properties.UTF8)
	// Bare, the one would be read as a space, and the other taken for a comment.
	return []byte(strings.NewReplacer("\u00a0", `\u00a0`, " #", ` \#`).Replace(out.String())), err
}

// ParseClientJAAS reads the value of a client's sasl.jaas.config.
func ParseClientJAAS(text string) (JAAS, error) { return parseJAAS(text) }

// FormatJAAS returns the entry as a value of sasl.jaas.config, secrets included.
func FormatJAAS(j JAAS) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "${", `$\173`)
	text := j.Module + " required"
	for _, name := range slices.Sorted(maps.Keys(j.Options)) {
		text += " " + name + `="` + quote.Replace(j.Options[name]) + `"`
	}
	return text + ";"
}
