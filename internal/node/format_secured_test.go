package node_test

import (
	"cmp"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/node"
)

// securedDir has two tenants, each with a password, ACLs, a token and a quota. The first is in
// the metadata's snapshot, and the second in its log.
const (
	securedDir = "testdata/secured"
	tenantRate = 1_000_000
)

var tenants = [...]string{"alice", "bob"}

func (r *rig) startSecured(more ...string) (*node.Node, *kadm.Client) {
	n := r.start(append(more,
		"listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256", "sasl.mechanism.inter.broker.protocol=PLAIN",
		`listener.name.plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="secret" user_admin="secret";`,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:admin", "delegation.token.secret.key=stored",
	)...)
	return n, kadm.NewClient(r.client(kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism())))
}

// TestWriteSecuredFormat is like TestWriteFormat.
func TestWriteSecuredFormat(t *testing.T) {
	if !*writeFormat {
		t.Skip("needs -write-format")
	}
	if _, err := os.Stat(securedDir); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("refusing to overwrite %s", securedDir)
	}
	simulate(t, func(t *testing.T, r *rig) {
		n, admin := r.startSecured("metadata.log.max.record.bytes.between.snapshots=1")
		addTenant(t, admin, tenants[0])
		time.Sleep(2 * time.Minute)
		must(t, n.Close())
		n, admin = r.startSecured()
		addTenant(t, admin, tenants[1])
		synctest.Wait()
		r.disk.Kill()
		_ = n.Close() // It has lost its disk.
		must(t, os.Mkdir(securedDir, 0o755))
		must(t, os.WriteFile(filepath.Join(securedDir, archiveName), pack(t, r.files()), 0o644))
	})
}

func addTenant(t *testing.T, admin *kadm.Client, name string) {
	ctx := t.Context()
	users, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: name + "-secret"}})
	must(t, cmp.Or(err, users.Error()))
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:" + name).Topics(name).ResourcePatternType(kadm.ACLPatternPrefixed),
		kadm.NewACLs().Deny("User:" + name).Topics(name + "-closed").ResourcePatternType(kadm.ACLPatternLiteral),
	} {
		created, err := admin.CreateACLs(ctx, acl.Operations(kadm.OpWrite))
		must(t, err)
		must(t, created[0].Err)
	}
	_, err = admin.CreateDelegationToken(ctx, kadm.CreateDelegationToken{Owner: &kadm.Principal{Type: "User", Name: name}})
	must(t, err)
	quotas, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &name}, {Type: "client-id"}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: tenantRate}},
	}})
	must(t, err)
	must(t, quotas[0].Err)
	topics, err := admin.CreateTopics(ctx, 1, 1, nil, name+"-open", name+"-closed")
	must(t, cmp.Or(err, topics.Error()))
}

func TestStoredUsersACLsTokensAndQuotasStayInForce(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.unpack(filepath.Join(securedDir, archiveName))
		for range 2 {
			n, admin := r.startSecured()
			for i, name := range tenants {
				r.checkTenant(admin, name, tenants[1-i])
			}
			must(t, n.Close())
		}
	})
}

func (r *rig) checkTenant(admin *kadm.Client, name, other string) {
	t, ctx := r.t, r.t.Context()
	tokens, err := admin.DescribeDelegationTokens(ctx, kadm.Principal{Type: "User", Name: name})
	if err != nil || len(tokens) != 1 {
		t.Fatalf("%s has %d tokens: %v", name, len(tokens), err)
	}
	for _, login := range []scram.Auth{
		{User: name, Pass: name + "-secret"},
		{User: tokens[0].TokenID, Pass: base64.StdEncoding.EncodeToString(tokens[0].HMAC), IsToken: true},
	} {
		client := r.client(kgo.SASL(login.AsSha256Mechanism()))
		for topic, want := range map[string]error{name + "-open": nil, name + "-closed": kerr.TopicAuthorizationFailed, other + "-open": kerr.TopicAuthorizationFailed} {
			if err := client.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr(); !errors.Is(err, want) {
				t.Errorf("%s writes to %s, by token %t: got %v, want %v", name, topic, login.IsToken, err, want)
			}
		}
		client.Close()
	}
	quotas, err := admin.DescribeClientQuotas(ctx, true, []kadm.DescribeClientQuotaComponent{
		{Type: "user", MatchName: &name}, {Type: "client-id", MatchType: kmsg.QuotasMatchTypeDefault},
	})
	if err != nil || len(quotas) != 1 || quotas[0].Values[0] != (kadm.ClientQuotaValue{Key: "producer_byte_rate", Value: tenantRate}) {
		t.Errorf("%s has the quotas %v: %v", name, quotas, err)
	}
}
