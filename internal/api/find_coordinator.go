package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// The kinds of key that have a coordinator.
const groupKey, transactionKey, shareKey = 0, 1, 2

var findCoordinatorLayout = layout{text().until(3), fixed(1).from(1), values(text()).from(4)}

func handleFindCoordinator(ctx context.Context, c *call, req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	keys := req.CoordinatorKeys
	if req.Version < 4 {
		keys = []string{req.CoordinatorKey}
	}
	if len(keys) == 0 {
		return
	}
	// A caller that is denied every key must not have the coordinator's topic created.
	denials, unavailable := make([]error, len(keys)), error(nil)
	for i, key := range keys {
		denials[i] = c.needKey(req.CoordinatorType, key)
	}
	var topic *metadata.Topic
	if slices.Contains(denials, nil) {
		topic, unavailable = c.coordinatorTopic(ctx, req)
	}
	v := c.view()
	// A broker that names itself should not deny it in its next reply.
	ctx, cancel := context.WithTimeout(ctx, maxAutoCreateWait)
	defer cancel()
	c.AwaitCoordinators(ctx, v.Version)
	for i, key := range keys {
		found, err := kmsg.DescribeClusterResponseBroker{NodeID: -1, Port: -1}, cmp.Or(denials[i], unavailable)
		if err == nil {
			found, err = v.coordinator(topic, key)
		}
		out := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: found.NodeID, Host: found.Host, Port: found.Port}
		out.ErrorCode, out.ErrorMessage = c.explain(err)
		resp.Coordinators = append(resp.Coordinators, out)
	}
	only := resp.Coordinators[0] // Versions below 4 have these fields in place of the list.
	resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Host, resp.Port = only.ErrorCode, only.ErrorMessage, only.NodeID, only.Host, only.Port
}

func (c *call) needKey(kind int8, key string) error {
	switch kind {
	case groupKey:
		return c.needGroup(kmsg.ACLOperationDescribe, key)
	case transactionKey:
		return c.needTransaction(kmsg.ACLOperationDescribe, key)
	case shareKey:
		_, malformed := share.ParseKey(key)
		return cmp.Or(c.needCluster(kmsg.ACLOperationClusterAction), malformed)
	default:
		return c.needCluster(kmsg.ACLOperationClusterAction)
	}
}

func (c *call) coordinatorTopic(ctx context.Context, req *kmsg.FindCoordinatorRequest) (*metadata.Topic, error) {
	switch kind := req.CoordinatorType; {
	case kind == groupKey:
		return c.needInternalTopic(ctx, group.Topic)
	case kind == transactionKey:
		return c.needInternalTopic(ctx, txn.Topic)
	case kind == shareKey && req.Version >= 6:
		return c.needInternalTopic(ctx, share.Topic)
	default:
		return nil, kafkaerr.New(kerr.InvalidRequest, "version %d of FindCoordinator has no key type %d", req.Version, kind)
	}
}

func (v view) coordinator(topic *metadata.Topic, key string) (kmsg.DescribeClusterResponseBroker, error) {
	index := coordinator.ShardOf(key, len(topic.Partitions))
	if b, reachable := v.broker(topic.Partitions[index].Leader); reachable && !b.IsFenced {
		return b, nil
	}
	return kmsg.DescribeClusterResponseBroker{NodeID: -1, Port: -1},
		kafkaerr.New(kerr.CoordinatorNotAvailable, "partition %d of %s has no leader on this listener", index, topic.Name)
}
