package testnode

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/internal/wire"
)

// Admin is the user of secured nodes themselves, and of the connections that Dial and Client give.
const Admin = "admin"

// CA returns the authority that secured nodes trust.
var CA = sync.OnceValue(certtest.NewCA)

var nodePair = sync.OnceValue(func() certtest.Pair {
	hosts := []string{"localhost", "127.0.0.1", NodeIP}
	for id := range int32(9) {
		hosts = append(hosts, clusterIP(id+1))
	}
	return CA().Issue("node", hosts...)
})

// Password returns that of a user of secured nodes.
func Password(user string) string { return user + "-secret" }

// Secured returns the settings that put SASL_SSL with PLAIN on every listener of
// a node or cluster, for the users Admin, alice and bob. More settings come last.
func Secured(more ...string) []string {
	jaas := fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=%q password=%q", Admin, Password(Admin))
	for _, user := range []string{Admin, "alice", "bob"} {
		jaas += fmt.Sprintf(" user_%s=%q", user, Password(user))
	}
	return append([]string{
		"listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:SASL_SSL",
		"ssl.keystore.type=PEM", "ssl.keystore.key=" + nodePair().Key, "ssl.keystore.certificate.chain=" + nodePair().Cert,
		"ssl.truststore.type=PEM", "ssl.truststore.certificates=" + CA().PEM,
		"sasl.enabled.mechanisms=PLAIN", "sasl.mechanism.inter.broker.protocol=PLAIN", "sasl.mechanism.controller.protocol=PLAIN",
		"listener.name.plaintext.plain." + jaas + ";", "listener.name.controller.plain." + jaas + ";",
	}, more...)
}

// ClientTLS returns the configuration of a client of secured nodes.
func ClientTLS() *tls.Config {
	return &tls.Config{RootCAs: CA().Pool(), ServerName: "localhost", MinVersion: tls.VersionTLS12}
}

// DialAs connects to a secured node's listener for clients as a user.
func (n *Node) DialAs(user string) *Conn {
	n.TB.Helper()
	socket, err := n.logIn(context.Background(), n.Socket(ClientIP, 0), 0, user)
	n.check(err)
	return n.Over(socket)
}

// logIn does what the listener asks for of TLS and PLAIN.
func (n *Node) logIn(ctx context.Context, socket net.Conn, listener int, user string) (net.Conn, error) {
	protocol := n.Settings().Broker().Listeners[listener].Protocol
	var settings *tls.Config
	if protocol.TLS() {
		settings = ClientTLS()
	}
	if !protocol.SASL() {
		return wire.Secure(ctx, socket, "", settings, nil)
	}
	return wire.Secure(ctx, socket, "", settings, plain.Auth{User: user, Pass: Password(user)}.AsMechanism())
}

func (n *Node) isSecured() bool {
	chain := n.Settings().Broker().Listeners[0].TLS.KeyStore.Inline
	return chain != "" && chain+"\n" == nodePair().Cert
}
