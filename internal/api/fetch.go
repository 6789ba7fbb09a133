package api

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
)

const (
	// maxHeavyWait keeps a long poll from sitting on its part of the budget.
	maxHeavyWait = time.Second
	// maxUnwatchedWait is beyond every client's default. A longer poll ends when its client hangs up.
	maxUnwatchedWait = 10 * time.Second
	// readCommitted is the isolation level that stops at the last stable offset.
	readCommitted = 1
)

var fetchLayout = layout{
	fixed(4).until(14), fixed(13), fixed(8).from(7),
	structs(text().until(12), fixed(16).from(13),
		structs(fixed(16), fixed(8).from(5), fixed(4).from(9), fixed(4).from(12))),
	structs(text().until(12), fixed(16).from(13), values(fixed(4))).from(7),
	text().from(11),
}

func handleFetch(ctx context.Context, c *call, req *kmsg.FetchRequest) error {
	fetch := replica.FetchRequest{
		SessionID: req.SessionID, SessionEpoch: req.SessionEpoch, ByID: req.Version >= 13,
		Follower: follower(req), Rack: req.Rack, MayReadFollower: req.Version >= 11, ReadCommitted: req.IsolationLevel == readCommitted,
		MaxWait:  min(time.Duration(req.MaxWaitMillis)*time.Millisecond, c.Settings().Broker().ConnectionMaxIdle),
		MinBytes: int(req.MinBytes), MaxBytes: c.fetchBytes(req.MaxBytes),
	}
	c.restrict(&fetch)
	if req.Version < 7 {
		fetch.SessionEpoch = replica.NoSession
	}
	if c.heavy() {
		fetch.MaxWait = min(fetch.MaxWait, maxHeavyWait)
	}
	for _, topic := range req.Topics {
		fetch.Partitions = slices.Grow(fetch.Partitions, len(topic.Partitions))
		for _, p := range topic.Partitions {
			fetch.Partitions = append(fetch.Partitions, replica.FetchPartition{
				Key:    replica.Key{Topic: topic.Topic, TopicID: topic.TopicID, ByID: fetch.ByID, Partition: p.Partition},
				Offset: p.FetchOffset, MaxBytes: int(p.PartitionMaxBytes), LeaderEpoch: p.CurrentLeaderEpoch, LastEpoch: p.LastFetchedEpoch,
				LogStart: p.LogStartOffset, Compaction: replica.DecodeCompaction(&p.UnknownTags),
			})
		}
	}
	for _, topic := range req.ForgottenTopics {
		for _, p := range topic.Partitions {
			fetch.Forgotten = append(fetch.Forgotten, replica.Key{Topic: topic.Topic, TopicID: topic.TopicID, ByID: fetch.ByID, Partition: p})
		}
	}
	// The tagged fields read above point into the frame, which a long poll must not hold.
	c.frame.Release()
	if err := c.awaitFirstFetch(); err != nil {
		return err
	}
	if fetch.MaxWait > maxUnwatchedWait {
		var stop func()
		ctx, stop = c.frame.Watch(ctx)
		defer stop()
	}
	session, results, err := c.Replicas.Fetch(ctx, &fetch)
	w := fetchWriter{call: c, version: req.Version, flexible: req.IsFlexible()}
	err = w.response(c.code(err), session, results)
	c.answered()
	return err
}

// restrict holds a fetch to what its caller may read. A follower reads past the high
// watermark and moves it, so one that has no right to be is a consumer of nothing.
func (c *call) restrict(fetch *replica.FetchRequest) {
	switch fetch.Owner = c.who.Principal; {
	case c.unchecked():
	case fetch.Follower == nil:
		fetch.Access = consumerAccess{c}
	case c.needCluster(kmsg.ACLOperationClusterAction) != nil:
		fetch.Follower, fetch.Access = nil, noAccess{}
	}
}

type consumerAccess struct{ *call }

func (a consumerAccess) MayRead(topic string) bool {
	return a.may(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, topic)
}

func (a consumerAccess) CouldRead(topic string) bool {
	return a.sees(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, topic)
}

type noAccess struct{}

func (noAccess) MayRead(string) bool   { return false }
func (noAccess) CouldRead(string) bool { return false }

// follower returns the broker that the caller claims to be, or nil for a consumer.
func follower(req *kmsg.FetchRequest) *replica.Follower {
	switch {
	case req.Version <= 14 && req.ReplicaID >= 0:
		return &replica.Follower{ID: req.ReplicaID, Epoch: -1}
	case req.Version >= 15 && req.ReplicaState.ID >= 0:
		return &replica.Follower{ID: req.ReplicaState.ID, Epoch: req.ReplicaState.Epoch}
	}
	return nil
}
