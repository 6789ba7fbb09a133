package cli

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
)

func TestEveryClientCommandTakesTheConnectionFlags(t *testing.T) {
	t.Parallel()
	clients := 0
	walkCommands(newRootCommand(), func(cmd *cobra.Command) {
		if cmd.Flag("brokers") == nil && cmd.Flag("controller") == nil {
			return
		}
		clients++
		for _, name := range strings.Fields("profile command-config command-property tls tls-ca tls-cert tls-key sasl user password-file token-id " +
			"oauth-token-file oauth-url oauth-scope kerberos-keytab kerberos-service") {
			flag := cmd.Flag(name)
			if flag == nil {
				t.Errorf("%s lacks --%s", cmd.CommandPath(), name)
			} else if _, grouped := flag.Annotations[connectionGroup]; !grouped {
				t.Errorf("%s hides --%s behind a flag of its own", cmd.CommandPath(), name)
			}
		}
	})
	own, connection, _ := strings.Cut(execute(t, nil, "topic", "create", "--help").ok(), "Connection Flags:")
	if clients == 0 || !strings.Contains(own, "--partitions") || strings.Contains(own, "--tls") || !strings.Contains(connection, "--tls-ca") {
		t.Errorf("of %d commands, one's help is\n%s%s", clients, own, connection)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	t.Parallel()
	f := startFortress(t)
	alice, stranger := f.enrol("alice"), certtest.NewCA()
	forged, trust := stranger.Issue("root"), []string{"--tls-ca", f.caFile}
	byName := shell{t, strings.Replace(f.tls.brokers, "127.0.0.1", "localhost", 1)}
	for phrase, c := range map[string]caller{
		"as a listener without TLS does":           {f.open, trust},
		"it expects TLS; give --tls":               {f.tls, nil},
		"is not trusted":                           {f.tls, []string{"--tls-ca", f.file("other.pem", stranger.PEM)}},
		"does not name localhost, but [127.0.0.1]": {byName, trust},
		"requires a client certificate":            {f.mutual, trust},
		"refused the client certificate":           {f.mutual, append(trust, "--tls-cert", f.file("forged.pem", forged.Key+forged.Cert))},
		"requires a SASL login":                    {f.sasl, nil},
		"and offers SCRAM-SHA-256, SCRAM-SHA-512":  {f.both, trust},
		"takes no SASL login":                      {f.tls, alice.flags},
		"does not offer PLAIN, only SCRAM-SHA-256": {f.both, append(alice.flags, "--sasl", "plain")},
		"refused the SCRAM-SHA-512 login":          {f.both, append(alice.flags, "--password-file", f.file("wrong", "wrong"))},
		"does not offer OAUTHBEARER":               {f.both, append(trust, "--oauth-token-file", f.file("token", "a.b.c"))},
	} {
		c.run("topic list").fails(exitFailure, c.shell.brokers, phrase)
	}
	caller{byName, trust}.run("topic list --command-property ssl.endpoint.identification.algorithm=").ok()

	root := f.ca.Issue("root")
	mutual := caller{f.mutual, append(trust, "--tls-cert", f.file("root.crt", root.Cert), "--tls-key", f.file("root.key", root.Key))}
	mutual.run("bench -n 10").ok()
	mutual.run("cluster status").shows("Health: healthy").ok()

	dump := slices.Concat([]string{"metadata", "ls", "--controller", f.voter.brokers}, trust)
	execute(t, nil, dump...).fails(exitFailure, "requires a SASL login, and offers PLAIN")
	dump = append(dump, "--sasl", "PLAIN", "--user", "root", "--password-file", "-")
	execute(t, strings.NewReader("wrong"), dump...).fails(exitFailure, "refused the PLAIN login")
	execute(t, strings.NewReader("root-secret"), dump...).shows("topics").ok()
}

func TestAnUntrustedTokenProviderIsNamedAndNotTheBroker(t *testing.T) {
	t.Parallel()
	provider := httptest.NewUnstartedServer(http.NotFoundHandler())
	provider.Config.ErrorLog = log.New(io.Discard, "", 0)
	provider.StartTLS()
	defer provider.Close()
	f := startFortress(t, "listener.name.sasl.sasl.enabled.mechanisms=OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url="+provider.URL)
	caller{f.sasl, []string{"--oauth-url", provider.URL, "--user", "orders", "--password-file", f.file("secret", "secret")}}.
		run("topic list").fails(exitFailure, "getting a token from "+provider.URL, "certificate")
}

func TestMistakesInSecurityCommands(t *testing.T) {
	t.Parallel()
	sh := scriptedBroker{}.start(t)
	for line, phrase := range map[string]string{
		"topic list --user alice":                                      "KLAMM_PASSWORD",
		"topic list --user=":                                           "--user is empty",
		"topic list --sasl md5":                                        "--sasl takes one of",
		"topic list --sasl plain":                                      "needs --user",
		"topic list --sasl plain --token-id x":                         "--token-id is for a login by SCRAM",
		"topic list --password-file x":                                 "--password-file is for a login",
		"topic list --tls-key x":                                       "needs --tls-cert",
		"topic list --profile a --command-config b":                    "cannot be used together",
		"topic list --profile ../a":                                    "a profile's name",
		"topic list --command-property ssl.key.password=x":             "is a secret",
		"topic list --command-property security.protocl=SSL":           "did you mean security.protocol",
		"acl add --topic t --operation read":                           "--principal",
		"acl add --principal a --operation read":                       "name a resource",
		"acl add --principal a --topic t":                              "--operation",
		"acl add --principal a --topic t --consumer":                   "needs --group",
		"acl add --principal a --topic t --producer --cluster":         "grants nothing on a cluster",
		"acl add --principal a --topic t* --producer":                  "--prefixed",
		"acl add --principal a --topic t --producer --host db.example": "IP address",
		"acl add --principal a --group g --operation write":            "a group has no operation write",
		"acl delete --yes":                                             "--all",
		"acl delete --all --topic t":                                   "--all",
		"acl delete --topic= --principal a":                            "--topic is empty",
		"user set a":                                                   "KLAMM_NEW_PASSWORD",
		"user set a --iterations 10":                                   "4096",
		"user delete a --mechanism plain":                              "SCRAM-SHA-256",
		"quota set alice --produce 1MB":                                "user=NAME",
		"quota set user= --produce 1MB":                                "user=NAME",
		"quota set user=a":                                             "give a limit",
		"quota set user=a --produce 8Mb":                               "bytes a second",
		"quota set user=a --request-time NaN":                          "above zero",
		"quota set default-ip --produce 1MB":                           "only --connections",
		"token create --max-life soon":                                 "such as 30m",
	} {
		sh.run(strings.Fields(line)...).fails(exitUsage, phrase)
	}
}
