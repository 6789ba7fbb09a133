//go:build integration

package integration

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
)

// secured is a node with one secured listener, on which only alice may do anything.
// So whoever can produce there has been given the right name too.
type secured struct {
	address string
	ca      *certtest.CA
	caFile  string
	// admin comes in by a listener without security.
	admin *kadm.Client
}

func serveSecured(t *testing.T, protocol, properties string) *secured {
	ports, ca := freePorts(t, 4), certtest.NewCA()
	s := &secured{address: fmt.Sprintf("localhost:%d", ports[0]), ca: ca, caFile: writeFile(t, ca.PEM)}
	own := ca.Issue("broker", "localhost")
	serve(t, ports[3], fmt.Sprintf(`node.id=1
process.roles=broker,controller
listeners=OUT://127.0.0.1:%[1]d,IN://127.0.0.1:%[2]d,CONTROLLER://127.0.0.1:%[3]d
advertised.listeners=OUT://localhost:%[1]d,IN://127.0.0.1:%[2]d
listener.security.protocol.map=OUT:%[4]s,IN:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=IN
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:%[3]d
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:alice;User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location=%[5]s
ssl.truststore.type=PEM
ssl.truststore.location=%[6]s
%[7]s`, ports[0], ports[1], ports[2], protocol, writeFile(t, own.Key+own.Cert), writeFile(t, ca.PEM), properties))
	client, err := kgo.NewClient(kgo.SeedBrokers(fmt.Sprintf("127.0.0.1:%d", ports[1])))
	must(t, err)
	t.Cleanup(client.Close)
	s.admin = kadm.NewClient(client)
	return s
}

// credential is one way in, as each client takes it. A client whose field is unset is left out.
type credential struct {
	franz       sasl.Mechanism
	certificate *tls.Config
	kcat        []string
	kcatEnv     []string
}

func (s *secured) franz(t *testing.T, c credential, options ...kgo.Opt) *kgo.Client {
	secure := &tls.Config{}
	if c.certificate != nil {
		secure = c.certificate.Clone()
	}
	secure.RootCAs = s.ca.Pool()
	if c.franz != nil {
		options = append(options, kgo.SASL(c.franz))
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.address), kgo.DialTLSConfig(secure))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (s *secured) kcat(c credential, args ...string) command {
	args = append([]string{"kcat", "-b", s.address, "-m", "30"}, args...)
	for _, setting := range append([]string{"broker.address.family=v4", "ssl.ca.location=" + s.caFile, "security.protocol=SASL_SSL"}, c.kcat...) {
		args = append(args, "-X", setting)
	}
	return command{args: args, env: c.kcatEnv}
}

func (c credential) each(t *testing.T, name string, franz, kcat func(t *testing.T)) {
	if c.franz != nil || c.certificate != nil {
		t.Run(name+"/franz-go", franz)
	}
	if c.kcat != nil {
		t.Run(name+"/kcat", kcat)
	}
}

func (s *secured) newTopic(t *testing.T) string {
	created, err := s.admin.CreateTopic(t.Context(), 1, 1, nil, rand.Text())
	must(t, err)
	return created.Topic
}

// admits has each client produce a record and read it back.
func (s *secured) admits(t *testing.T, name string, c credential) {
	const value = "hello"
	c.each(t, name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		topic := s.newTopic(t)
		client := s.franz(t, c, kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic))
		must(t, client.Ping(ctx))
		must(t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		fetches := client.PollFetches(ctx)
		if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != value {
			t.Fatalf("read %v: %v", records, fetches.Err())
		}
	}, func(t *testing.T) {
		topic := s.newTopic(t)
		produce := s.kcat(c, "-P", "-t", topic)
		produce.input = value + "\n"
		produce.run(t)
		if got := s.kcat(c, "-C", "-t", topic, "-c", "1", "-X", "fetch.wait.max.ms=10").run(t); got != produce.input {
			t.Fatalf("read %q", got)
		}
	})
}

// What the clients say of a TLS alert, and what kcat says when the broker, not its own library, ends a login.
var (
	franzAlert  = regexp.MustCompile(`remote error: tls|broken pipe|connection reset`)
	kcatRefusal = regexp.MustCompile(`SASL authentication error|(sslv3|ssl/tls|tlsv1|tlsv13) alert`)
)

// refuses wants the broker to turn each client away. A revocation may take a moment to reach it.
func (s *secured) refuses(t *testing.T, name string, c credential) {
	c.each(t, name, func(t *testing.T) {
		eventually(t, func() error {
			client := s.franz(t, c, kgo.RequestRetries(0))
			defer client.Close()
			err := client.Ping(t.Context())
			if errors.Is(err, kerr.SaslAuthenticationFailed) || (c.franz == nil && franzAlert.MatchString(fmt.Sprint(err))) {
				return nil
			}
			return errors.Join(errors.New("the client was not refused"), err)
		})
	}, func(t *testing.T) {
		p := s.kcat(c, "-L").start(t)
		defer p.kill()
		p.await(t, func() error {
			if !kcatRefusal.MatchString(p.output()) {
				return errors.New("the client was not refused")
			}
			return nil
		})
	})
}
