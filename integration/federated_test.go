//go:build integration

package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth/oauthtest"
	"github.com/klamm-io/klamm/internal/config"
)

// ownClient is the login that Klamm's nodes and commands make from these properties.
func ownClient(t *testing.T, properties map[string]string) credential {
	properties["security.protocol"] = "SASL_SSL"
	client, err := config.ParseClient(properties)
	must(t, err)
	mechanism, err := sasl.NewClient(client.SASL, auth.Env{
		ReadFile: os.ReadFile, Random: rand.Reader, Logger: slog.Default(),
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
	})
	must(t, err)
	return credential{franz: mechanism}
}

func startIssuer(t *testing.T) *oauthtest.Issuer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return oauthtest.Serve(t, "http", listener)
}

func TestOAuth(t *testing.T) {
	t.Parallel()
	issuer := startIssuer(t)
	s := serveSecured(t, "SASL_SSL", fmt.Sprintf(`sasl.enabled.mechanisms=OAUTHBEARER
listener.name.out.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.out.oauthbearer.sasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler
sasl.oauthbearer.jwks.endpoint.url=%s
sasl.oauthbearer.jwks.endpoint.refresh.ms=200
sasl.oauthbearer.expected.issuer=%s
sasl.oauthbearer.expected.audience=%s`, issuer.URL+oauthtest.KeysPath, oauthtest.Name, oauthtest.Audience))

	var env []string
	if dir := os.Getenv("KLAMM_LIBRDKAFKA"); dir != "" {
		env = []string{"LD_LIBRARY_PATH=" + dir}
	}
	var hasOIDC bool
	t.Run("kcat has OIDC", func(t *testing.T) {
		if hasOIDC = strings.Contains(command{args: []string{"kcat", "-V"}, env: env}.run(t), "oidc"); !hasOIDC {
			t.Skip("its librdkafka cannot fetch tokens; set KLAMM_LIBRDKAFKA")
		}
	})
	// kcat takes a token only from an endpoint.
	fetching := func(c credential, url string) credential {
		if hasOIDC {
			c.kcatEnv = append([]string{"no_proxy=127.0.0.1"}, env...)
			c.kcat = []string{
				"sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc", "sasl.oauthbearer.token.endpoint.url=" + url,
				"sasl.oauthbearer.client.id=alice", "sasl.oauthbearer.client.secret=" + oauthtest.Secret("alice"),
			}
		}
		return c
	}
	holding := func(token string) credential {
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"access_token":%q}`, token)
		}))
		t.Cleanup(endpoint.Close)
		return fetching(credential{franz: oauth.Auth{Token: token}.AsMechanism()}, endpoint.URL)
	}

	s.admits(t, "client credentials", fetching(ownClient(t, map[string]string{
		"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url": issuer.URL + oauthtest.TokenPath,
		"sasl.oauthbearer.client.credentials.client.id": "alice", "sasl.oauthbearer.client.credentials.client.secret": oauthtest.Secret("alice"),
	}), issuer.URL+oauthtest.TokenPath))
	s.refuses(t, "another issuer's", holding(startIssuer(t).Token("alice", nil)))
	s.refuses(t, "another audience's", holding(issuer.Token("alice", map[string]any{"aud": "other"})))
	s.refuses(t, "unsigned", credential{kcat: []string{
		"sasl.mechanism=OAUTHBEARER", "enable.sasl.oauthbearer.unsecure.jwt=true", "sasl.oauthbearer.config=principal=alice",
	}})
	// librdkafka does not send a token that it knows to have expired.
	expired := issuer.Token("alice", map[string]any{"exp": time.Now().Add(-time.Minute).Unix()})
	s.refuses(t, "expired", credential{franz: holding(expired).franz})

	old := holding(issuer.Token("alice", nil))
	s.admits(t, "before rotation", old)
	issuer.Rotate()
	issuer.Revoke()
	s.refuses(t, "revoked key", old)
	s.admits(t, "new key", holding(issuer.Token("alice", nil)))
}

const kerberosModule = "com.sun.security.auth.module.Krb5LoginModule required "

// holding is alice with a ticket cache.
func (k *kdc) holding(t *testing.T, tickets string) credential {
	conf, err := krbconfig.Load(k.conf)
	must(t, err)
	cache, err := credentials.LoadCCache(tickets)
	must(t, err)
	client, err := krbclient.NewFromCCache(cache, conf)
	must(t, err)
	t.Cleanup(client.Destroy)
	return credential{
		franz:   kerberos.Auth{Client: client, Service: "kafka"}.AsMechanism(),
		kcat:    []string{"sasl.mechanism=GSSAPI", "sasl.kerberos.principal=alice", "sasl.kerberos.min.time.before.relogin=0"},
		kcatEnv: append([]string{"KRB5CCNAME=FILE:" + tickets}, k.env...),
	}
}

// No client sends a ticket that it knows to have expired, so that is left to the tests of package gssapi.
func TestKerberos(t *testing.T) {
	t.Parallel()
	k := startKDC(t)
	brokers, alices := k.keytab(t, servicePrincipal), k.keytab(t, "alice")
	s := serveSecured(t, "SASL_SSL", fmt.Sprintf("sasl.enabled.mechanisms=GSSAPI\nklamm.kerberos.config=%s\n"+
		"listener.name.out.gssapi.sasl.jaas.config=%suseKeyTab=true storeKey=true keyTab=%q principal=%q;",
		k.conf, kerberosModule, brokers, servicePrincipal+"@"+realm))
	own := func(options string) credential {
		return ownClient(t, map[string]string{
			"sasl.mechanism": "GSSAPI", "sasl.kerberos.service.name": "kafka", "klamm.kerberos.config": k.conf, "sasl.jaas.config": kerberosModule + options + ";",
		})
	}

	tickets := k.tickets(t, alices)
	old := k.holding(t, tickets)
	s.admits(t, "good", old)
	s.admits(t, "own client with a keytab", own(fmt.Sprintf("useKeyTab=true keyTab=%q principal=alice", alices)))
	s.admits(t, "own client with a cache", own(fmt.Sprintf("useTicketCache=true ticketCache=%q", tickets)))

	other := startKDC(t)
	other.keytab(t, servicePrincipal) // So that the key's version is the same.
	s.refuses(t, "another KDC's", other.holding(t, other.tickets(t, other.keytab(t, "alice"))))

	must(t, os.Rename(k.keytab(t, servicePrincipal), brokers))
	s.refuses(t, "revoked key", old)
	s.admits(t, "new key", k.holding(t, k.tickets(t, alices)))
}
