package controller

import (
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// Ration has admit approve each topic whose partitions a CreateTopics, CreatePartitions
// or DeleteTopics would add or remove. A topic that it refuses is left alone, and
// its result is failed(err). Topics that fail anyway or are only validated cost nothing.
type Ration[R any] struct {
	Request Decision[[]R]
	Admit   func(partitions int) error
	Failed  func(error) R
	// verdicts, by item, keeps a request that is decided again from paying again.
	verdicts map[int]error
}

// Decide implements Decision.
func (r *Ration[R]) Decide(s State) ([]*metadata.Record, []R) {
	records, results := r.Request.Decide(s)
	costs := map[string]int{}
	for _, record := range records {
		if record.GetPartition() != nil {
			costs[topicOf(record)]++
		} else if deleted := record.GetDeletedTopic(); deleted != nil {
			costs[topicOf(record)] = len(s.Image.TopicByID(metadata.ID(deleted.GetId())).Partitions)
		}
	}
	if r.verdicts == nil {
		r.verdicts = map[int]error{}
	}
	refused := map[string]bool{}
	for i := range results {
		topic := r.topic(s, i, results[i])
		if topic == nil || costs[string(topic.ID[:])] == 0 {
			continue
		}
		if _, judged := r.verdicts[i]; !judged {
			r.verdicts[i] = r.Admit(costs[string(topic.ID[:])])
		}
		if err := r.verdicts[i]; err != nil {
			results[i], refused[string(topic.ID[:])] = r.Failed(err), true
		}
	}
	return slices.DeleteFunc(records, func(record *metadata.Record) bool { return refused[topicOf(record)] }), results
}

// topic returns the topic that an item is about, or nil.
func (r *Ration[R]) topic(s State, item int, result any) *metadata.Topic {
	switch result := result.(type) {
	case CreatedTopic:
		return result.Topic
	case DeletedTopic:
		return result.Topic
	}
	if grow, ok := any(r.Request).(CreatePartitions); ok {
		return s.Image.Topic(grow.Topics[item].Topic)
	}
	return nil
}

// topicOf returns the bytes of the id of the topic that a record changes.
func topicOf(record *metadata.Record) string {
	switch r := record.GetKind().(type) {
	case *metapb.Record_Topic:
		return string(r.Topic.GetId())
	case *metapb.Record_Partition:
		return string(r.Partition.GetTopicId())
	case *metapb.Record_DeletedTopic:
		return string(r.DeletedTopic.GetId())
	}
	return string(record.GetConfigs().GetTopicId())
}
