package cli

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	mechanismPlain    = "PLAIN"
	mechanismScram256 = "SCRAM-SHA-256"
	mechanismScram512 = "SCRAM-SHA-512"
	mechanismOAuth    = "OAUTHBEARER"
	mechanismKerberos = "GSSAPI"

	protocolKey    = "security.protocol"
	mechanismKey   = "sasl.mechanism"
	jaasKey        = "sasl.jaas.config"
	tokenURLKey    = "sasl.oauthbearer.token.endpoint.url"
	oauthIDKey     = "sasl.oauthbearer.client.credentials.client.id"
	oauthSecretKey = "sasl.oauthbearer.client.credentials.client.secret"
	serviceKey     = "sasl.kerberos.service.name"
)

// clientProperties are a Kafka client's settings. Every flag is a way to write
// some of them, so that flags, files and profiles mean the same.
type clientProperties map[string]string

func (p clientProperties) protocol() config.Protocol {
	return config.Protocol(strings.ToUpper(p[protocolKey]))
}

func (p clientProperties) setProtocol(tls, sasl bool) {
	p[protocolKey] = string(map[[2]bool]config.Protocol{
		{false, false}: config.Plaintext, {true, false}: config.SSL, {false, true}: config.SASLPlaintext, {true, true}: config.SASLSSL,
	}[[2]bool{tls, sasl}])
}

func (p clientProperties) drop(prefix string) {
	maps.DeleteFunc(p, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
}

// absolute lets a profile be used from any directory.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// apply writes the flags over p. Unless withPassword, it leaves a missing password missing.
func (f *securityFlags) apply(p clientProperties, withPassword bool) error {
	for _, text := range f.properties {
		name, value, ok := strings.Cut(text, "=")
		switch err := config.CheckClientProperty(name, value); {
		case !ok:
			return usagef("--command-property takes key=value")
		case err != nil:
			return usagef("--command-property: %w", err)
		case !config.IsClientKey(name):
			return usagef("--command-property: %s has no bearing on how to connect", name)
		case config.IsClientSecret(name):
			return usagef("--command-property: %s is a secret, which others could read on a command line; put it in a --command-config file", name)
		}
		p[name] = value
	}
	if err := f.applyTLS(p); err != nil {
		return err
	}
	return f.applySASL(p, withPassword)
}

func (f *securityFlags) applyTLS(p clientProperties) (err error) {
	switch hasFiles := f.ca != "" || f.cert != ""; {
	case hasFiles && f.given("tls") && !f.tls:
		return usagef("--tls=false cannot be used with --tls-ca or --tls-cert")
	case hasFiles, f.given("tls"):
		p.setProtocol(hasFiles || f.tls, p.protocol().SASL())
	}
	if f.ca != "" {
		p.drop("ssl.truststore.")
		p["ssl.truststore.type"], p["ssl.truststore.location"] = config.StorePEM, absolute(f.ca)
	}
	if f.cert == "" {
		return nil
	}
	p.drop("ssl.keystore.")
	p.drop("ssl.key.password")
	p["ssl.keystore.type"] = config.StorePEM
	if password := os.Getenv("KLAMM_KEY_PASSWORD"); password != "" {
		p["ssl.key.password"] = password
	}
	if f.key == "" {
		p["ssl.keystore.location"] = absolute(f.cert)
		return nil
	}
	// Kafka has no keys for a pair of files.
	if p["ssl.keystore.certificate.chain"], err = readSmallFile(f.cmd, "tls-cert", f.cert); err == nil {
		p["ssl.keystore.key"], err = readSmallFile(f.cmd, "tls-key", f.key)
	}
	return err
}

// chooseMechanism returns "" for no SASL. It refuses a flag that the mechanism would not use.
func (f *securityFlags) chooseMechanism(p clientProperties) (string, error) {
	mechanism := strings.ToUpper(f.mechanism)
	switch {
	case mechanism != "":
	case f.tokenFile != "" || f.oauthURL != "":
		mechanism = mechanismOAuth
	case f.keytab != "" || f.service != "":
		mechanism = mechanismKerberos
	case f.user != "" || f.tokenID != "":
		mechanism = cmp.Or(strings.ToUpper(p[mechanismKey]), mechanismScram512)
	case p.protocol().SASL():
		mechanism = cmp.Or(strings.ToUpper(p[mechanismKey]), mechanismKerberos)
	}
	for flag, suited := range map[string][]string{
		"token-id": {mechanismScram256, mechanismScram512}, "password-file": {mechanismPlain, mechanismScram256, mechanismScram512, mechanismOAuth},
		"oauth-token-file": {mechanismOAuth}, "oauth-url": {mechanismOAuth}, "oauth-scope": {mechanismOAuth},
		"kerberos-keytab": {mechanismKerberos}, "kerberos-service": {mechanismKerberos},
	} {
		if f.given(flag) && !slices.Contains(suited, mechanism) {
			return "", usagef("--%s is for a login by %s; see --user and --sasl", flag, strings.Join(suited, " or "))
		}
	}
	return mechanism, nil
}

func loginModule(mechanism string) string {
	const kafka = "org.apache.kafka.common.security."
	return cmp.Or(map[string]string{
		mechanismPlain: kafka + "plain.PlainLoginModule", mechanismOAuth: kafka + "oauthbearer.OAuthBearerLoginModule",
		mechanismKerberos: "com.sun.security.auth.module.Krb5LoginModule",
	}[mechanism], kafka+"scram.ScramLoginModule")
}

func (f *securityFlags) applySASL(p clientProperties, withPassword bool) error {
	mechanism, err := f.chooseMechanism(p)
	if mechanism == "" {
		return err
	}
	jaas, err := config.ParseClientJAAS(p[jaasKey])
	if err != nil {
		return err
	}
	if jaas.Options == nil {
		jaas.Options = map[string]string{}
	}
	p.setProtocol(p.protocol().TLS(), true)
	p[mechanismKey], jaas.Module = mechanism, loginModule(mechanism)
	switch mechanism {
	case mechanismKerberos:
		err = f.applyKerberos(p, jaas.Options)
	case mechanismOAuth:
		err = f.applyOAuth(p, jaas.Options, withPassword)
	default:
		err = f.applyUser(jaas.Options, mechanism, withPassword)
	}
	p[jaasKey] = config.FormatJAAS(jaas)
	return err
}

func (f *securityFlags) applyUser(options map[string]string, mechanism string, withPassword bool) (err error) {
	// The file's password is for the file's user alone.
	if name := cmp.Or(f.user, f.tokenID); name != "" && name != options["username"] {
		clear(options)
		if options["username"] = name; f.tokenID != "" {
			options["tokenauth"] = "true"
		}
	}
	switch {
	case options["username"] == "":
		return usagef("a login by %s needs --user, or a username in sasl.jaas.config", mechanism)
	case !withPassword:
		delete(options, "password")
	case options["password"] == "" || f.password.path != "":
		f.password.prompt = "Password of " + options["username"]
		options["password"], err = f.password.read(f.cmd)
	}
	return err
}

func (f *securityFlags) applyOAuth(p clientProperties, options map[string]string, withPassword bool) (err error) {
	if f.tokenFile != "" {
		p.drop("sasl.oauthbearer.")
		p[tokenURLKey] = (&url.URL{Scheme: "file", Path: absolute(f.tokenFile)}).String()
	}
	// A secret is for its own client and provider alone.
	if f.user != "" && f.user != cmp.Or(p[oauthIDKey], options["clientId"]) || f.oauthURL != "" && p[tokenURLKey] != "" && f.oauthURL != p[tokenURLKey] || !withPassword {
		delete(p, oauthSecretKey)
		delete(options, "clientSecret")
	}
	for name, value := range map[string]string{tokenURLKey: f.oauthURL, oauthIDKey: f.user, "sasl.oauthbearer.scope": f.oauthScope} {
		if value != "" {
			p[name] = value
		}
	}
	id := cmp.Or(p[oauthIDKey], options["clientId"])
	hasProof := cmp.Or(p[oauthSecretKey], options["clientSecret"], p["sasl.oauthbearer.assertion.file"], p["sasl.oauthbearer.assertion.private.key.file"]) != ""
	switch {
	case p[tokenURLKey] == "":
		return usagef("a login by OAUTHBEARER needs --oauth-url or --oauth-token-file, or %s", tokenURLKey)
	case strings.HasPrefix(p[tokenURLKey], "file:"):
	case id == "" && !hasProof:
		return usagef("getting an OAuth token needs the client's id as --user")
	case withPassword && (!hasProof || f.password.path != ""):
		f.password.prompt = "Client secret of " + id
		p[oauthSecretKey], err = f.password.read(f.cmd)
	}
	return err
}

func (f *securityFlags) applyKerberos(p clientProperties, options map[string]string) error {
	if f.keytab != "" {
		delete(options, "useTicketCache")
		options["useKeyTab"], options["keyTab"] = "true", absolute(f.keytab)
	} else if options["keyTab"] == "" && options["useKeyTab"] == "" {
		options["useTicketCache"] = "true"
	}
	if f.user != "" {
		options["principal"] = f.user
	}
	p[serviceKey] = cmp.Or(f.service, p[serviceKey], options["serviceName"], "kafka")
	if f.service != "" {
		delete(options, "serviceName")
	}
	if f.keytab != "" && options["principal"] == "" {
		return usagef("--kerberos-keytab needs the principal as --user")
	}
	return nil
}
