package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
)

// fortress is a node with ACLs and a listener of each kind. Anonymous callers, as
// on the open listener, may do anything, and so may "root" on the others.
type fortress struct {
	t                                    *testing.T
	dir                                  string
	ca                                   *certtest.CA
	caFile                               string
	open, tls, mutual, sasl, both, voter shell
}

func startFortress(t *testing.T, settings ...string) *fortress {
	t.Helper()
	port := freePorts(t)
	at := func(i int) shell { return shell{t, loopback(port + i)} }
	f := &fortress{t: t, dir: t.TempDir(), ca: certtest.NewCA(), open: at(0), tls: at(1), mutual: at(2), sasl: at(3), both: at(4), voter: at(5)}
	f.caFile = f.file("ca.pem", f.ca.PEM)
	own := f.ca.Issue("node", "127.0.0.1")
	plain := `org.apache.kafka.common.security.plain.PlainLoginModule required username="root" password="root-secret" user_root="root-secret";`
	properties := f.file("server.properties", strings.Join(append([]string{
		"process.roles=broker,controller", "node.id=1", "log.dirs=" + filepath.Join(f.dir, "data"),
		fmt.Sprintf("listeners=OPEN://%s,TLS://%s,MUTUAL://%s,SASL://%s,BOTH://%s,CONTROLLER://%s",
			f.open.brokers, f.tls.brokers, f.mutual.brokers, f.sasl.brokers, f.both.brokers, f.voter.brokers),
		"listener.security.protocol.map=OPEN:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_PLAINTEXT,BOTH:SASL_SSL,CONTROLLER:SASL_SSL",
		"inter.broker.listener.name=OPEN", "controller.listener.names=CONTROLLER", "controller.quorum.voters=1@" + f.voter.brokers,
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + f.file("node.pem", own.Key+own.Cert),
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + f.caFile, "listener.name.mutual.ssl.client.auth=required",
		"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512", "connection.failed.authentication.delay.ms=0",
		"listener.name.controller.sasl.enabled.mechanisms=PLAIN", "sasl.mechanism.controller.protocol=PLAIN",
		"listener.name.controller.plain.sasl.jaas.config=" + plain,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS;User:root;User:CN=root",
		"delegation.token.secret.key=token-secret", "group.initial.rebalance.delay.ms=0",
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
	}, settings...), "\n"))
	announced(startServe(t, properties), "  durability")
	return f
}

func (f *fortress) file(name, text string) string {
	f.t.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return path
}

// caller runs commands with the same connection flags.
type caller struct {
	shell shell
	flags []string
}

func (c caller) run(line string, more ...string) exit { return c.pipe("", line, more...) }

func (c caller) pipe(stdin, line string, more ...string) exit {
	return c.shell.pipe(stdin, slices.Concat(strings.Fields(line), more, c.flags)...)
}

func (f *fortress) admin() caller { return caller{shell: f.open} }

// awkwardPassword has all that JAAS and properties files must escape.
const awkwardPassword = ` p"a\s;s #${x}=é secret`

// enrol creates a user, who logs in over TLS.
func (f *fortress) enrol(name string) caller {
	f.t.Helper()
	f.admin().pipe(awkwardPassword+"\n", "user set --new-password-file -", name).ok()
	return caller{f.both, []string{"--tls-ca", f.caFile, "--user", name, "--password-file", f.file("password", awkwardPassword+"\r\n")}}
}
