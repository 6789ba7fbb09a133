package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// unchecked reports whether the call may do everything.
func (c *call) unchecked() bool { return c.Authorizer == nil || c.own }

// sees is may in silence, for filtering a list and for a check that has a fall-back.
func (c *call) sees(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return c.unchecked() || c.Authorizer.Allows(c.who, op, kind, name)
}

// may reports whether the caller may do something that it has asked for.
func (c *call) may(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return c.sees(op, kind, name) || c.deny(op, kind, name)
}

// mayAny reports whether the caller may do something to some resource of a kind.
func (c *call) mayAny(op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	return c.unchecked() || c.Authorizer.AllowsAny(c.who, op, kind) || c.deny(op, kind, "")
}

// deny notes a denial, and returns false.
func (c *call) deny(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	c.auditDenial(op, kind, name)
	c.metrics.denials.WithLabelValues(kind.String(), op.String()).Inc()
	return false
}

// need is may, as the error that Kafka has for the kind of resource.
func (c *call) need(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) error {
	if c.sees(op, kind, name) {
		return nil
	}
	if err := c.tooEarly(); err != nil {
		return err
	}
	c.deny(op, kind, name)
	if op == kmsg.ACLOperationClusterAction {
		c.warnOfRefusedNode()
		return kafkaerr.New(denialOf(kind), "%s is not allowed %s: if that is a node's principal, list it in super.users", c.who.Principal, op)
	}
	// The name stays out of the message, since the caller may have given only an id.
	return kafkaerr.New(denialOf(kind), "%s is not allowed %s on this %s", c.who.Principal, op, kind)
}

// warnOfRefusedNode is for a follower above all, whose reply has no room to say which principal it is.
func (c *call) warnOfRefusedNode() {
	last, now := c.warnedOfNode.Load(), time.Now()
	if (last == nil || now.Sub(*last) >= time.Minute) && c.warnedOfNode.CompareAndSwap(last, &now) {
		c.Logger.Warn("refused a request that needs CLUSTER_ACTION; if it is from a node, list its principal in super.users",
			"principal", c.who.Principal, "address", c.who.Addr, "api", c.endpoint.name)
	}
}

func (c *call) needCluster(op kmsg.ACLOperation) error {
	return c.need(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

// needOnTopicOrCluster is need for an operation that the cluster's ACLs can allow on every topic.
func (c *call) needOnTopicOrCluster(op kmsg.ACLOperation, topic string) error {
	if c.sees(op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource) {
		return nil
	}
	return c.need(op, kmsg.ACLResourceTypeTopic, topic)
}

// needOnSettings is need for whatever has settings. All but topics and groups count as the cluster.
func (c *call) needOnSettings(op kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.need(op, kmsg.ACLResourceTypeTopic, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.need(op, kmsg.ACLResourceTypeGroup, name)
	default:
		return c.needCluster(op)
	}
}

// tooEarly returns an error worth retrying if the node cannot tell yet what the
// caller may do. Only controller listeners are open by then.
func (c *call) tooEarly() error {
	if c.unchecked() || c.Authorizer.Knows(c.who) {
		return nil
	}
	return kafkaerr.New(kerr.NotController, "node %d has not loaded the ACLs yet, and until then serves only super.users, which does not list %s",
		c.nodeID, c.who.Principal)
}

func denialOf(kind kmsg.ACLResourceType) *kerr.Error {
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return kerr.TopicAuthorizationFailed
	case kmsg.ACLResourceTypeGroup:
		return kerr.GroupAuthorizationFailed
	case kmsg.ACLResourceTypeTransactionalId:
		return kerr.TransactionalIDAuthorizationFailed
	case kmsg.ACLResourceTypeDelegationToken, kmsg.ACLResourceTypeUser:
		return kerr.DelegationTokenAuthorizationFailed
	default:
		return kerr.ClusterAuthorizationFailed
	}
}

// operations returns the authorized-operations field of a resource.
func (c *call) operations(kind kmsg.ACLResourceType, name string) int32 {
	return int32(c.Authorizer.Operations(c.who, kind, name))
}
