package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

// view is the cluster as a client on one listener can reach it.
type view struct {
	*metadata.Image
	listener string
}

func (c *call) view() view { return view{c.image(), c.listener.Name} }

// broker describes a registered broker that has an address on the listener.
func (v view) broker(id int32) (out kmsg.DescribeClusterResponseBroker, reachable bool) {
	b := v.Broker(id)
	if b == nil {
		return out, false
	}
	at, reachable := b.Endpoint(v.listener)
	if out = (kmsg.DescribeClusterResponseBroker{NodeID: id, Host: at.Host, Port: at.Port, IsFenced: b.Fenced}); b.Rack != "" {
		out.Rack = &b.Rack
	}
	return out, reachable
}

func (v view) brokers(withFenced bool) (brokers []kmsg.DescribeClusterResponseBroker) {
	for _, b := range v.Brokers() {
		if out, reachable := v.broker(b.ID); reachable && (withFenced || !b.Fenced) {
			brokers = append(brokers, out)
		}
	}
	return brokers
}

func (v view) offline(id int32) bool {
	b, reachable := v.broker(id)
	return !reachable || b.IsFenced
}

// controller returns the broker to which admin clients should send their
// writes, or -1. Any will do, and the client is known to reach this one.
func (v view) controller(self int32) int32 {
	if v.Broker(self).Active() && !v.offline(self) {
		return self
	}
	found := int32(-1)
	for _, b := range v.brokers(false) {
		if found = b.NodeID; v.Broker(found).Active() {
			break
		}
	}
	return found
}

func (v view) offlineReplicas(p *metadata.Partition) (offline []int32) {
	for _, id := range p.Replicas {
		if v.offline(id) || slices.Contains(p.Offline, id) {
			offline = append(offline, id)
		}
	}
	return offline
}

// leader returns a partition's leader, or NoLeader and why the client has none.
func (v view) leader(p *metadata.Partition) (int32, *kerr.Error) {
	switch _, reachable := v.broker(p.Leader); {
	case reachable:
		return p.Leader, nil
	case v.Broker(p.Leader) != nil:
		return metadata.NoLeader, kerr.ListenerNotFound
	}
	return metadata.NoLeader, kerr.LeaderNotAvailable
}

// redirects gathers the leaders to which one reply sends its client, which
// spares the client a Metadata request (KIP-951).
type redirects []kmsg.FetchResponseBroker

// add returns a partition's leader and epoch, or -1 and -1, and lists the leader.
func (r *redirects) add(v view, key replica.Key) (leader, epoch int32) {
	topic := v.Topic(key.Topic)
	if key.ByID {
		topic = v.TopicByID(key.TopicID)
	}
	p := topic.Partition(key.Partition)
	if p == nil {
		return metadata.NoLeader, -1
	}
	listed := slices.ContainsFunc(*r, func(b kmsg.FetchResponseBroker) bool { return b.NodeID == p.Leader })
	if b, reachable := v.broker(p.Leader); reachable && !b.IsFenced && !listed {
		*r = append(*r, kmsg.FetchResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	return p.Leader, p.LeaderEpoch
}
