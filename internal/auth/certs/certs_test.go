package certs

import (
	"crypto/x509"
	"log/slog"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/internal/config"
)

// The tools that their names say wrote the stores in testdata, and keytool the trust stores.
func TestStoresOfOtherTools(t *testing.T) {
	const javaSubject = `1.2.840.113549.1.9.1=#160d6e406578616d706c652e6f7267,CN=node,UID=\ x\ ,2.5.4.12=#0c024472,OU=\#1+OU=a\=b,O=Müller\, Söhne \+ Co,C=DE,DC=org`
	store := func(name, password string) config.Store {
		return config.Store{Location: "testdata/" + name, Password: password}
	}
	for keys, trust := range map[string]config.Store{
		"openssl.pem": store("ca.pem", ""), "openssl.p12": store("trust.jks", ""),
		"keytool.p12": store("trust.p12", "storepass"), "keytool.jks": store("trust.jks", "storepass"),
	} {
		c := config.TLS{KeyStore: store(keys, "storepass"), KeyPassword: "keypass", TrustStore: trust}
		contents, _ := readStores(c, os.ReadFile)
		m, err := load(c, contents)
		if err != nil {
			t.Errorf("%s: %v", keys, err)
			continue
		}
		if subject, _ := Subject(m.chain[0]); subject != javaSubject || len(m.chain) != 2 {
			t.Errorf("%s has %d certificates, the first for %s", keys, len(m.chain), subject)
		}
		if _, err := m.chain[0].Verify(x509.VerifyOptions{Roots: m.base.RootCAs, CurrentTime: m.chain[0].NotBefore}); err != nil {
			t.Errorf("%s: %v", trust, err)
		}
		if _, err := load(c, stores{contents.keys[:len(contents.keys)-40], contents.trust}); err == nil {
			t.Errorf("%s opened though it was cut short", keys)
		}
		c.KeyStore.Password, c.KeyPassword = "wrong", "wrong"
		if _, err := load(c, contents); err == nil {
			t.Errorf("%s opened with a wrong password", keys)
		}
	}
}

func TestRules(t *testing.T) {
	for text, want := range map[string]string{
		"DEFAULT": "CN=Al,O=x", `RULE:^CN=(.*?),O=y$/$1/, RULE:^CN=(.*?),O=(.*)$/$1@$2/L`: "al@x", `RULE:^CN=(.*),.*/$1_$3\/$10/U`: "AL_$3/AL0",
		"RULE:(.*)/x$1/": "xCN=Al,O=xx", "RULE:^(.*)$/x$1/": "xCN=Al,O=x", "RULE:CN=Al/a/": "",
	} {
		rules, err := parseRules(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rules.Apply("CN=Al,O=x"); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAKeeperFollowsOnlyUsableFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := certtest.NewCA()
		issue := func(name string, hosts ...string) string { p := ca.Issue(name, hosts...); return p.Key + p.Cert }
		file := issue("n", "a")
		read := func(string) ([]byte, error) { return []byte(file), nil }
		k, err := NewKeeper(config.TLS{KeyStore: config.Store{Location: "f"}}, Serving, read, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		first, renewed := k.fresh(), issue("n", "a", "b")
		for _, file = range []string{"", renewed[:len(renewed)-50], issue("m", "a"), issue("n", "b"), renewed} {
			time.Sleep(checkInterval)
			if changed := k.fresh() != first; changed != (file == renewed) {
				t.Errorf("changed: %t, for %q", changed, file)
			}
		}
	})
}
