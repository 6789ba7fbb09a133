package api_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// tenantHost is that of a client which may do only what a test grants it.
const tenantHost = "10.0.7.7"

// asTenant runs a test whose admin requests are all forwarded, by a broker that has only CLUSTER_ACTION.
func asTenant(t *testing.T, test func(t *testing.T, broker *tn.Node, tenant *tn.Conn)) {
	t.Helper()
	tn.RunRoles(t, []string{tn.ControllerOnly, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		mustCreateACLs(c.Node(2),
			aclFor("10.0.1.2", kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, metadata.ClusterResource),
			aclFor(tn.ClientIP, kmsg.ACLOperationAll, kmsg.ACLResourceTypeCluster, metadata.ClusterResource),
			aclFor(tn.ClientIP, kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, "*"),
			aclFor(tn.ClientIP, kmsg.ACLOperationAll, kmsg.ACLResourceTypeGroup, "*"),
		)
		test(t, c.Node(2), c.Node(2).DialFrom(tenantHost))
	}, openByDefault...)
}

func tenantMay(op kmsg.ACLOperation, topic string) metadata.ACL {
	return aclFor(tenantHost, op, kmsg.ACLResourceTypeTopic, topic)
}

func tenantMayOnCluster(op kmsg.ACLOperation) metadata.ACL {
	return aclFor(tenantHost, op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

func TestCreatingTopicsIsAuthorizedAsTheClient(t *testing.T) {
	asTenant(t, func(t *testing.T, broker *tn.Node, tenant *tn.Conn) {
		broker.Create("taken", 1)
		mustCreateACLs(broker, tenantMay(kmsg.ACLOperationCreate, "blind"), tenantMay(kmsg.ACLOperationAll, "own"))
		req := tn.CreateTopic("taken", 1)
		for _, name := range []string{"blind", group.Topic, "own"} {
			req.Topics = append(req.Topics, tn.CreateTopic(name, 1).Topics...)
		}
		got := tn.Do[*kmsg.CreateTopicsResponse](tenant, req).Topics
		for i, want := range []*kerr.Error{kerr.TopicAuthorizationFailed, nil, kerr.TopicAuthorizationFailed, nil} {
			tn.Code(t, req.Topics[i].Topic, got[i].ErrorCode, want)
		}
		tn.Code(t, "settings without DESCRIBE_CONFIGS", got[1].ConfigErrorCode, kerr.TopicAuthorizationFailed)
		tn.Equal(t, "shown", []any{len(got[1].Configs), got[1].NumPartitions, len(got[3].Configs) > 0}, []any{0, int32(-1), true})
		mustCreateACLs(broker, tenantMayOnCluster(kmsg.ACLOperationCreate))
		tn.Code(t, "by the cluster's ACL", created(tenant, tn.CreateTopic("other", 1)), nil)
	})
}

func TestOnlyInternalTopicsAreCreatedAsTheNode(t *testing.T) {
	asTenant(t, func(t *testing.T, broker *tn.Node, tenant *tn.Conn) {
		mustCreateACLs(broker, tenantMay(kmsg.ACLOperationDescribe, "*"), tenantMay(kmsg.ACLOperationCreate, "own"),
			aclFor(tenantHost, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "g"))
		req := metadataOf("other", group.Topic, "own")
		req.AllowAutoTopicCreation = true
		got := tn.Do[*kmsg.MetadataResponse](tenant, req).Topics
		for i, want := range []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.TopicAuthorizationFailed, nil} {
			tn.Code(t, *got[i].Topic, got[i].ErrorCode, want)
		}
		tn.Equal(t, "topics", broker.Image().TopicCount(), 1)
		tn.Code(t, "finding a coordinator", tn.Do[*kmsg.FindCoordinatorResponse](tenant, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).ErrorCode, nil)
	})
}

func TestADeniedDeletionRevealsNothing(t *testing.T) {
	asTenant(t, func(t *testing.T, broker *tn.Node, tenant *tn.Conn) {
		hidden, seen, own := broker.Create("hidden", 1), broker.Create("seen", 1), broker.Create("own", 1)
		mustCreateACLs(broker, tenantMay(kmsg.ACLOperationDescribe, "seen"), tenantMay(kmsg.ACLOperationDescribe, "seen-absent"), tenantMay(kmsg.ACLOperationDelete, "own"))
		for _, test := range []struct {
			ask  kmsg.DeleteTopicsRequestTopic
			want *kerr.Error
			name *string
		}{
			{kmsg.DeleteTopicsRequestTopic{Topic: new("hidden")}, kerr.TopicAuthorizationFailed, new("hidden")},
			{kmsg.DeleteTopicsRequestTopic{Topic: new("absent")}, kerr.TopicAuthorizationFailed, new("absent")},
			{kmsg.DeleteTopicsRequestTopic{Topic: new("seen")}, kerr.TopicAuthorizationFailed, new("seen")},
			{kmsg.DeleteTopicsRequestTopic{Topic: new("seen-absent")}, kerr.UnknownTopicOrPartition, new("seen-absent")},
			{kmsg.DeleteTopicsRequestTopic{Topic: new("own"), TopicID: seen}, kerr.InvalidRequest, new("own")},
			{kmsg.DeleteTopicsRequestTopic{TopicID: hidden}, kerr.TopicAuthorizationFailed, nil},
			{kmsg.DeleteTopicsRequestTopic{TopicID: seen}, kerr.TopicAuthorizationFailed, new("seen")},
			{kmsg.DeleteTopicsRequestTopic{TopicID: [16]byte{9}}, kerr.UnknownTopicID, nil},
			{kmsg.DeleteTopicsRequestTopic{TopicID: own}, nil, new("own")},
		} {
			got := tn.Do[*kmsg.DeleteTopicsResponse](tenant, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{test.ask}}).Topics[0]
			tn.Code(t, "code", got.ErrorCode, test.want)
			tn.Equal(t, "name and id", []any{got.Topic, got.TopicID}, []any{test.name, test.ask.TopicID})
			tn.Equal(t, "named in the message", got.ErrorMessage != nil && strings.Contains(*got.ErrorMessage, "hidden"), false)
		}
		tn.Equal(t, "topics left", broker.Image().TopicCount(), 2)
		mustCreateACLs(broker, tenantMayOnCluster(kmsg.ACLOperationDelete))
		tn.Code(t, "by the cluster's ACL", tn.Do[*kmsg.DeleteTopicsResponse](tenant, tn.DeleteTopic("hidden")).Topics[0].ErrorCode, nil)
	})
}

func TestSettingsAreAuthorizedByTheirResource(t *testing.T) {
	asTenant(t, func(t *testing.T, broker *tn.Node, tenant *tn.Conn) {
		broker.Create("t", 1)
		for _, test := range []struct {
			kind          kmsg.ConfigResourceType
			name, setting string
			denial        *kerr.Error
			grant         metadata.ACL
		}{
			{kmsg.ConfigResourceTypeBroker, "2", "log.retention.ms=5000", kerr.ClusterAuthorizationFailed, tenantMayOnCluster(kmsg.ACLOperationAlterConfigs)},
			{kmsg.ConfigResourceTypeTopic, "t", "retention.ms=5", kerr.TopicAuthorizationFailed, tenantMay(kmsg.ACLOperationAlterConfigs, "t")},
			{
				kmsg.ConfigResourceTypeGroupConfig, "t", "consumer.session.timeout.ms=50000", kerr.GroupAuthorizationFailed,
				aclFor(tenantHost, kmsg.ACLOperationAlterConfigs, kmsg.ACLResourceTypeGroup, "t"),
			},
		} {
			for _, want := range []*kerr.Error{test.denial, nil} {
				tn.Code(t, test.setting, tn.Do[*kmsg.IncrementalAlterConfigsResponse](tenant, tn.Set(test.kind, test.name, test.setting)).Resources[0].ErrorCode, want)
				described := tn.Do[*kmsg.DescribeConfigsResponse](tenant, describeConfigs(test.kind, test.name)).Resources[0]
				tn.Code(t, "describing", described.ErrorCode, want)
				tn.Equal(t, "described", len(described.Configs) > 0, want == nil)
				mustCreateACLs(broker, test.grant)
			}
		}
	})
}

func TestDescribeConfigsHoldsNoSecret(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Set(kmsg.ConfigResourceTypeBroker, "1", "some.plugin.token=s3cret")
		n.Set(kmsg.ConfigResourceTypeBroker, "", "other.plugin.token=s3cret")
		for _, name := range []string{"1", ""} {
			req := describeConfigs(kmsg.ConfigResourceTypeBroker, name)
			req.IncludeSynonyms, req.IncludeDocumentation = true, true
			reply := string(tn.Do[kmsg.Response](n.Client(), req).AppendTo(nil))
			tn.Equal(t, "key and value shown", []bool{strings.Contains(reply, "plugin.token"), strings.Contains(reply, "s3cret")}, []bool{true, false})
		}
	}, "ssl.key.password=s3cret", "listener.name.plaintext.ssl.keystore.password=s3cret", "delegation.token.secret.key=s3cret")
}

func TestAControllerThatHasNotCaughtUpServesOnlySuperUsers(t *testing.T) {
	for superUser, want := range map[string]*kerr.Error{"User:root": kerr.NotController, "User:ANONYMOUS": nil} {
		synctest.Test(t, func(t *testing.T) {
			c := tn.NewCluster(t, []string{tn.Combined, tn.Combined, tn.Combined}, append([]string{"super.users=" + superUser}, openByDefault...)...)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			started := make(chan error)
			go func() { started <- c.Node(1).TryStart(ctx) }()
			time.Sleep(time.Second)
			socket, err := c.Network.Host(tenantHost).Dial(ctx, "tcp", tn.ControllerAddress(1))
			tn.Equal(t, "dialing", err, nil)
			defer func() { _ = socket.Close() }()
			_, err = socket.Write(tn.Frame(tn.At(1, aclSearch(kmsg.ACLResourcePatternTypeAny, nil)), 1))
			var head [14]byte // The size, the correlation id, the throttle time and the code.
			_, readErr := io.ReadFull(socket, head[:])
			tn.Equal(t, "asking", errors.Join(err, readErr), nil)
			tn.Code(t, superUser, int16(binary.BigEndian.Uint16(head[12:])), want)
			tn.Equal(t, "started alone", <-started == nil, false)
		})
	}
}
