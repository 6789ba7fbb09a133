//go:build integration

package integration

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
)

const scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required;"

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	s := serveSecured(t, "SSL", "ssl.client.auth=required\nssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/")
	with := func(pair certtest.Pair) credential {
		return credential{
			// Go would hold back a certificate whose issuer the server does not name.
			certificate: &tls.Config{GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(pair.TLS()), nil }},
			kcat:        []string{"security.protocol=SSL", "ssl.certificate.location=" + writeFile(t, pair.Cert), "ssl.key.location=" + writeFile(t, pair.Key)},
		}
	}
	s.admits(t, "good", with(s.ca.Issue("alice")))
	s.refuses(t, "none", credential{certificate: &tls.Config{}, kcat: []string{"security.protocol=SSL"}})
	s.refuses(t, "another authority's", with(certtest.NewCA().Issue("alice")))
	s.refuses(t, "expired", with(s.ca.IssueFrom(&x509.Certificate{Subject: pkix.Name{CommonName: "alice"}, NotAfter: time.Now().Add(-time.Hour)})))
}

func password(mechanism, user, secret string) credential {
	c := credential{kcat: []string{"sasl.mechanism=" + mechanism, "sasl.username=" + user, "sasl.password=" + secret}}
	switch mechanism {
	case "PLAIN":
		c.franz = plain.Auth{User: user, Pass: secret}.AsMechanism()
	case "SCRAM-SHA-256":
		c.franz = scram.Auth{User: user, Pass: secret}.AsSha256Mechanism()
	default:
		c.franz = scram.Auth{User: user, Pass: secret}.AsSha512Mechanism()
	}
	return c
}

func TestPlain(t *testing.T) {
	t.Parallel()
	s := serveSecured(t, "SASL_SSL", `sasl.enabled.mechanisms=PLAIN
listener.name.out.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="secret";`)
	s.admits(t, "good", password("PLAIN", "alice", "secret"))
	s.refuses(t, "wrong", password("PLAIN", "alice", "guess"))
	s.refuses(t, "unknown", password("PLAIN", "bob", "secret"))
}

// serveSCRAM returns once alice can log in with the password "secret".
func serveSCRAM(t *testing.T, mechanism kadm.ScramMechanism, properties string) *secured {
	s := serveSecured(t, "SASL_SSL", "sasl.enabled.mechanisms="+mechanism.String()+"\nsasl.jaas.config="+scramModule+"\n"+properties)
	altered, err := s.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: mechanism, Iterations: 4096, Password: "secret"}})
	must(t, err)
	must(t, altered.Error())
	eventually(t, func() error { return s.franz(t, password(mechanism.String(), "alice", "secret")).Ping(t.Context()) })
	return s
}

func TestSCRAM(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		t.Run(mechanism.String(), func(t *testing.T) {
			s, good := serveSCRAM(t, mechanism, ""), password(mechanism.String(), "alice", "secret")
			s.admits(t, "good", good)
			s.refuses(t, "wrong", password(mechanism.String(), "alice", "guess"))
			altered, err := s.admin.AlterUserSCRAMs(t.Context(), []kadm.DeleteSCRAM{{User: "alice", Mechanism: mechanism}}, nil)
			must(t, err)
			must(t, altered.Error())
			s.refuses(t, "deleted", good)
		})
	}
}

// librdkafka cannot send SCRAM's tokenauth extension, so kcat has no part in this.
func TestDelegationToken(t *testing.T) {
	t.Parallel()
	s := serveSCRAM(t, kadm.ScramSha256, "delegation.token.secret.key=signing-secret")
	alice := kadm.NewClient(s.franz(t, password("SCRAM-SHA-256", "alice", "secret")))
	with := func(id string, hmac []byte) credential {
		return credential{franz: scram.Auth{User: id, Pass: base64.StdEncoding.EncodeToString(hmac), IsToken: true}.AsSha256Mechanism()}
	}
	token, err := alice.CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{MaxLifetime: time.Hour})
	must(t, err)
	s.admits(t, "good", with(token.TokenID, token.HMAC))
	s.refuses(t, "wrong", with(token.TokenID, []byte("guess")))
	_, err = alice.ExpireDelegationToken(t.Context(), token.HMAC, -time.Millisecond)
	must(t, err)
	s.refuses(t, "revoked", with(token.TokenID, token.HMAC))

	token, err = alice.CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{MaxLifetime: 100 * time.Millisecond})
	must(t, err)
	s.refuses(t, "expired", with(token.TokenID, token.HMAC))
}
