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

// Committed yields the partitions of a request that exist. The others fail alone.
func Committed(image *metadata.Image, req *kmsg.OffsetCommitRequest) iter.Seq2[*metadata.Topic, int32] {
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
