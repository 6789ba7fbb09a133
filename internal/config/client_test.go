package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func readClientText(path, text string) (map[string]string, error) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return ReadClientFile(path)
}

func TestAnyPasswordSurvivesAClientFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.properties")
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringOfN(rapid.RuneFrom([]rune("a7 \t\n\\\"'#!=:;${}é\u00a0😀")), 1, 12, -1).Draw(t, "password")
		text, err := FormatProperties(map[string]string{
			"security.protocol": "sasl_ssl", "sasl.mechanism": "plain",
			"sasl.jaas.config": FormatJAAS(JAAS{"org.apache.kafka.common.security.plain.PlainLoginModule", map[string]string{"password": password}}),
		})
		if err != nil {
			t.Fatal(err)
		}
		entries, err := readClientText(path, string(text))
		if err != nil {
			t.Fatal(err)
		}
		c, err := ParseClient(entries)
		if got := c.SASL.JAAS.Options["password"]; err != nil || got != password || c.Protocol != SASLSSL || c.SASL.Name != "PLAIN" {
			t.Fatalf("%s gave %q for %v: %v", text, got, c, err)
		}
	})
}

func TestSlipsInAClientFileAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.properties")
	const harmless = "acks=all\nclient.id=x\ngroup.id=g\nsasl.plugin.option=1\n"
	if _, err := readClientText(path, harmless); err != nil {
		t.Error(err)
	}
	for line, phrase := range map[string]string{
		"security.protocol=TLS":                  "SASL_SSL",
		"SECURITY_PROTOCOL=SSL":                  "did you mean security.protocol",
		"bootstrap.server=a:1":                   "did you mean bootstrap.servers",
		`bootstrap.servers="a:1"`:                "quotes",
		"export security.protocol=SSL":           "comes before",
		"sasl.password=hunter2":                  "librdkafka",
		`sasl.jaas.config=M required p="hunter2`: "not closed",
		`ssl.keystore.location=C:\keys\a.jks`:    "backslash",
	} {
		_, err := readClientText(path, harmless+line)
		if err == nil || !strings.Contains(err.Error(), ":5: ") || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", line, err)
		}
	}
}
