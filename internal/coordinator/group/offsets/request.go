package offsets

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// MemberEpochVersion is that of OffsetCommit from which it carries a member epoch.
	MemberEpochVersion = 9
	// TopicIDsVersion is that of OffsetCommit and OffsetFetch from which topics go by id.
	TopicIDsVersion = 10
)

// MayCommit reports whether a member that is at an epoch may make a commit: one of that epoch, or of an
// earlier one since which it has held every partition. heldSince gives the epoch at which it got one that it holds.
func MayCommit(image *metadata.Image, req *kmsg.OffsetCommitRequest, epoch int32, heldSince func(*metadata.Topic, int32) (int32, bool)) bool {
	if req.Generation >= epoch {
		return req.Generation == epoch
	}
	for topic, index := range committed(image, req) {
		if since, held := heldSince(topic, index); !held || since > req.Generation {
			return false
		}
	}
	return true
}

// committed yields the partitions of a request that exist. The others fail alone.
func committed(image *metadata.Image, req *kmsg.OffsetCommitRequest) iter.Seq2[*metadata.Topic, int32] {
	return func(yield func(*metadata.Topic, int32) bool) {
		for i := range req.Topics {
			asked := &req.Topics[i]
			topic := image.Topic(asked.Topic)
			if req.Version >= TopicIDsVersion {
				topic = image.TopicByID(asked.TopicID)
			}
			for j := range asked.Partitions {
				if index := asked.Partitions[j].Partition; topic.Partition(index) != nil && !yield(topic, index) {
					return
				}
			}
		}
	}
}
