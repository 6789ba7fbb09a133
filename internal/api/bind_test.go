package api_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/controller/link"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/wire"
)

func bindOn(t *testing.T, socket net.Conn, user, ip string) error {
	t.Helper()
	client := wire.NewClient(wire.ClientConfig{Dial: func(context.Context, string) (net.Conn, error) { return socket, nil }})
	return link.Bind(t.Context(), client, auth.Identity{Principal: auth.User(user), Addr: netip.MustParseAddr(ip), Listener: "HTTP", Mechanism: "PLAIN"})
}

func TestABoundConnectionIsItsUsersForGood(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const office, home = "10.9.0.1", "10.9.0.2"
		tn.Do[*kmsg.CreateACLsResponse](n.Client(), &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "*", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:alice", Host: office, Operation: kmsg.ACLOperationCreate, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}})
		create := func(c *tn.Conn, topic string) int16 {
			return tn.Do[*kmsg.CreateTopicsResponse](c, tn.CreateTopic(topic, 1)).Topics[0].ErrorCode
		}
		bound := func(user, ip string) *tn.Conn {
			c := n.DialAs(tn.Admin)
			t.Cleanup(c.Hangup)
			tn.Equal(t, "binding", bindOn(t, c.Conn, user, ip), nil)
			return c
		}
		tn.Code(t, "from her own address", create(bound("alice", office), "a"), nil)
		c := bound("alice", home)
		tn.Code(t, "from another", create(c, "b"), kerr.TopicAuthorizationFailed)
		tn.Equal(t, "binding back is denied", errors.Is(bindOn(t, c.Conn, tn.Admin, home), kerr.ClusterAuthorizationFailed), true)
		tn.Code(t, "after that", create(c, "b"), kerr.TopicAuthorizationFailed)
		tn.Equal(t, "a super user binds once", errors.Is(bindOn(t, bound(tn.Admin, home).Conn, "alice", home), kerr.InvalidRequest), true)

		time.Sleep(2 * time.Second) // A session can be renewed from then on.
		c.Send(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
		c.ExpectEnd()
	}, tn.Secured("authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:"+tn.Admin, "connections.max.reauth.ms=60000")...)
}

func TestOnlyTheInterBrokerListenerBinds(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		socket := n.Socket(tn.ClientIP, 0)
		defer n.Over(socket).Hangup()
		tn.Equal(t, "refused", errors.Is(bindOn(t, socket, "alice", tn.ClientIP), kerr.InvalidRequest), true)
	}, "listeners=PLAINTEXT://"+tn.NodeIP+":9092,NODES://"+tn.NodeIP+":9094,CONTROLLER://"+tn.NodeIP+":9093", "inter.broker.listener.name=NODES",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,NODES:PLAINTEXT,CONTROLLER:PLAINTEXT")
}
