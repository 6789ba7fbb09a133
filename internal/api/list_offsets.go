package api

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
)

// The replica ids of callers that are no broker.
const consumerID, debuggerID = -1, -2

var listOffsetsLayout = layout{
	fixed(4), fixed(1).from(2),
	structs(text(), structs(fixed(12), fixed(4).from(4), fixed(4).until(0))),
	fixed(4).from(10),
}

// specialSince gives the version from which each special timestamp may be asked for.
var specialSince = map[int64]int16{
	replica.Latest: 0, replica.Earliest: 0, replica.MaxTimestamp: 7,
	replica.EarliestLocal: 8, replica.LatestTiered: 9, replica.EarliestPendingUpload: 11,
}

func handleListOffsets(ctx context.Context, c *call, req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse) {
	mentions := map[replica.Key]int{}
	written := barrier{}
	denials := make([]error, len(req.Topics))
	fromPeer := c.seesCluster(kmsg.ACLOperationClusterAction) // Brokers ask each other, for the lag of groups.
	for i, topic := range req.Topics {
		if !fromPeer {
			denials[i] = c.needTopic(kmsg.ACLOperationDescribe, topicRef{name: topic.Topic})
		}
		for _, p := range topic.Partitions {
			mentions[replica.Key{Topic: topic.Topic, Partition: p.Partition}]++
			if denials[i] == nil && p.Timestamp != replica.Earliest {
				written.add(c, topic.Topic, p.Partition)
			}
		}
	}
	// Only searches in the tier take long, and all of a request share one deadline.
	patience := c.Settings().Broker().Tier.LookupTimeout
	if req.Version >= 10 && req.TimeoutMillis > 0 {
		patience = timeout(req.TimeoutMillis)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, topic := range req.Topics {
		out := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			found, err := storage.NotFound, cmp.Or[error](denials[i], kerr.InvalidRequest)
			if denials[i] == nil && mentions[replica.Key{Topic: topic.Topic, Partition: p.Partition}] == 1 {
				found, err = c.listOffset(ctx, written, req, topic.Topic, p)
			}
			result := kmsg.ListOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: c.code(err),
				Offset: found.Offset, Timestamp: found.Timestamp, LeaderEpoch: found.LeaderEpoch,
			}
			if req.Version == 0 && found != storage.NotFound && p.MaxNumOffsets > 0 {
				result.OldStyleOffsets = []int64{found.Offset}
			}
			out.Partitions = append(out.Partitions, result)
		}
		resp.Topics = append(resp.Topics, out)
	}
}

func (c *call) listOffset(ctx context.Context, written barrier, req *kmsg.ListOffsetsRequest, topic string, ask kmsg.ListOffsetsRequestTopicPartition) (storage.Found, error) {
	version := req.Version
	if since, known := specialSince[ask.Timestamp]; ask.Timestamp < 0 && (!known || version < since) {
		return storage.NotFound, kerr.UnsupportedVersion
	}
	partition, err := c.partition(topic, ask.Partition)
	if err == nil && req.ReplicaID != consumerID && (ask.Timestamp == replica.Latest || ask.Timestamp == replica.Earliest) {
		return logBound(ctx, partition, req.ReplicaID, ask)
	}
	if err == nil {
		err = written.wait(ctx, c, partition)
	}
	if err != nil {
		return storage.NotFound, err
	}
	stable := req.IsolationLevel == readCommitted && req.ReplicaID == consumerID
	found, err := partition.ListOffset(ctx, ask.Timestamp, ask.CurrentLeaderEpoch, stable)
	if version == 0 && err == nil && found == storage.NotFound {
		// Version 0 asks where to start reading so as to miss nothing, which past the last record is the end.
		found, err = partition.ListOffset(ctx, replica.Latest, ask.CurrentLeaderEpoch, stable)
	}
	if version < 5 && errors.Is(err, kerr.OffsetNotAvailable) {
		err = kerr.LeaderNotAvailable
	}
	return found, err
}

// logBound tells a replica where the log starts or ends, committed or not. A debugger may ask a follower too.
func logBound(ctx context.Context, partition *replica.Partition, caller int32, ask kmsg.ListOffsetsRequestTopicPartition) (storage.Found, error) {
	found, err := partition.ListOffset(ctx, replica.Earliest, ask.CurrentLeaderEpoch, false)
	status := partition.Status()
	switch {
	case caller == debuggerID && errors.Is(err, kerr.NotLeaderForPartition):
		found.Offset = status.Start
	case err != nil:
		return storage.NotFound, err
	}
	if ask.Timestamp == replica.Latest {
		found.Offset, found.LeaderEpoch = status.End, status.LeaderEpoch
	}
	return found, nil
}
