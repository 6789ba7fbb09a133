package api_test

import (
	"context"
	"encoding/base64"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/config"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// scramEverywhere has no credentials but the seeds, on any listener.
var scramEverywhere = []string{
	"listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT", "inter.broker.listener.name=PLAINTEXT",
	"sasl.enabled.mechanisms=SCRAM-SHA-256", "sasl.mechanism.inter.broker.protocol=SCRAM-SHA-256", "sasl.mechanism.controller.protocol=SCRAM-SHA-256",
	"sasl.jaas.config=" + config.ScramModule + " required username=node password=node;",
	"klamm.scram.initial.users=SCRAM-SHA-256=[name=node,password=node],SCRAM-SHA-256=[name=ann,password=ann],SCRAM-SHA-256=[name=bob,password=bob]",
}

// scramCaller sends each request to one node, on a new connection.
type scramCaller struct {
	node  *tn.Node
	login scram.Auth
}

func scramUser(n *tn.Node, name string) scramCaller {
	return scramCaller{n, scram.Auth{User: name, Pass: name}}
}

func (c scramCaller) with(work func(context.Context, *kgo.Client) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.node.Addresses()[0].Advertised), kgo.Dialer(c.node.HostAt(tn.ClientIP).Dial), kgo.SASL(c.login.AsSha256Mechanism()))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(c.node.TB.Context(), time.Minute)
	defer cancel()
	return work(ctx, client)
}

func (c scramCaller) isRefused() bool {
	return errors.Is(c.with(func(ctx context.Context, client *kgo.Client) error { return client.Ping(ctx) }), kerr.SaslAuthenticationFailed)
}

func askAs[R kmsg.Response](c scramCaller, req kmsg.Request) (typed R) {
	c.node.TB.Helper()
	tn.Equal(c.node.TB, "error", c.with(func(ctx context.Context, client *kgo.Client) error {
		resp, err := client.SeedBrokers()[0].Request(ctx, req)
		typed, _ = resp.(R)
		return err
	}), nil)
	return typed
}

func TestSeedsSecureAClusterFromItsFirstStartAndAreWrittenOnce(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		tn.Equal(t, "error", scramUser(c.Node(1), "ann").with(func(ctx context.Context, client *kgo.Client) error {
			results, err := kadm.NewClient(client).AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha256}},
				[]kadm.UpsertSCRAM{{User: "cy", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "cy"}})
			return errors.Join(err, results.Error())
		}), nil)
		c.Settle()
		for _, n := range c.Nodes {
			n.Kill()
		}
		c.Start(c.Nodes...)
		for _, n := range c.Nodes {
			tn.Equal(t, "a deleted seed is refused", scramUser(n, "bob").isRefused(), true)
			users := askAs[*kmsg.DescribeUserSCRAMCredentialsResponse](scramUser(n, "cy"), &kmsg.DescribeUserSCRAMCredentialsRequest{}).Results
			tn.Equal(t, "users", len(users), 3)
		}
	}, scramEverywhere...)
}

func TestTokensThroughABrokerThatForwards(t *testing.T) {
	tn.RunRoles(t, []string{tn.ControllerOnly, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(2)
		ann, bob, root := scramUser(n, "ann"), scramUser(n, "bob"), scramUser(n, "node")
		create := func(by scramCaller, owner string) *kmsg.CreateDelegationTokenResponse {
			return askAs[*kmsg.CreateDelegationTokenResponse](by, &kmsg.CreateDelegationTokenRequest{OwnerPrincipalType: new("User"), OwnerPrincipalName: &owner})
		}
		holderOf := func(r *kmsg.CreateDelegationTokenResponse) scramCaller {
			tn.Code(t, "creating", r.ErrorCode, nil)
			return scramCaller{n, scram.Auth{User: r.TokenID, Pass: base64.StdEncoding.EncodeToString(r.HMAC), IsToken: true}}
		}
		visible := func(by scramCaller, owners []kmsg.DescribeDelegationTokenRequestOwner) int {
			return len(askAs[*kmsg.DescribeDelegationTokenResponse](by, &kmsg.DescribeDelegationTokenRequest{Owners: owners}).TokenDetails)
		}
		allowBob := func(op kmsg.ACLOperation) {
			askAs[kmsg.Response](root, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
				ResourceType: kmsg.ACLResourceTypeUser, ResourceName: "User:ann", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:bob", Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
			}}})
		}

		first := create(ann, "")
		tn.Code(t, "a token from a token", create(holderOf(first), "").ErrorCode, kerr.DelegationTokenRequestNotAllowed)
		tn.Code(t, "for another", create(bob, "ann").ErrorCode, kerr.DelegationTokenAuthorizationFailed)
		tn.Equal(t, "seen by the owner, by another, and with no owners asked for",
			[]int{visible(ann, nil), visible(bob, nil), visible(ann, []kmsg.DescribeDelegationTokenRequestOwner{})}, []int{1, 0, 0})
		allowBob(kmsg.ACLOperationCreateTokens)
		second := create(bob, "ann")
		tn.Equal(t, "seen by a requester", visible(bob, nil), 1)
		allowBob(kmsg.ACLOperationDescribeTokens)
		tn.Equal(t, "seen with the right", visible(bob, []kmsg.DescribeDelegationTokenRequestOwner{{PrincipalType: "User", PrincipalName: "ann"}}), 2)

		expire := &kmsg.ExpireDelegationTokenRequest{HMAC: first.HMAC, ExpiryPeriodMillis: -1}
		tn.Code(t, "expired by another", askAs[*kmsg.ExpireDelegationTokenResponse](bob, expire).ErrorCode, kerr.DelegationTokenOwnerMismatch)
		tn.Code(t, "expired by its owner", askAs[*kmsg.ExpireDelegationTokenResponse](ann, expire).ErrorCode, nil)
		tn.Equal(t, "refused", []bool{holderOf(first).isRefused(), holderOf(second).isRefused()}, []bool{true, false})

		renew := &kmsg.RenewDelegationTokenRequest{HMAC: second.HMAC, RenewTimeMillis: 1000}
		tn.Code(t, "renewing", askAs[*kmsg.RenewDelegationTokenResponse](ann, renew).ErrorCode, nil)
		time.Sleep(2 * time.Second)
		tn.Equal(t, "refused before the sweep", holderOf(second).isRefused() && n.Image().TokenCount() == 1, true)
		time.Sleep(time.Minute)
		tn.Equal(t, "tokens after it", n.Image().TokenCount(), 0)
	}, append([]string{
		"delegation.token.secret.key=secret", "delegation.token.expiry.check.interval.ms=60000",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:node",
	}, scramEverywhere...)...)
}

func TestTokensNeedASecret(t *testing.T) {
	tn.RunCluster(t, 1, func(t *testing.T, c *tn.Cluster) {
		reply := askAs[*kmsg.CreateDelegationTokenResponse](scramUser(c.Node(1), "ann"), &kmsg.CreateDelegationTokenRequest{})
		tn.Code(t, "creating", reply.ErrorCode, kerr.DelegationTokenAuthDisabled)
	}, scramEverywhere...)
}
