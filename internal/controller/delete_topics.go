package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// DeleteTopics deletes topics.
type DeleteTopics []TopicRef

// TopicRef gives a topic's name or its id, not both.
type TopicRef struct {
	Name *string
	ID   metadata.ID
}

// DeletedTopic is the topic as it was, or an error.
type DeletedTopic struct {
	Topic *metadata.Topic
	Err   error
}

// Decide implements Decision.
func (r DeleteTopics) Decide(s State) ([]*metadata.Record, []DeletedTopic) {
	results := make([]DeletedTopic, len(r))
	for i, ref := range r {
		results[i].Topic, results[i].Err = ref.resolve(s)
	}
	var records []*metadata.Record
	mentions := countBy(results, func(d DeletedTopic) *metadata.Topic { return d.Topic })
	for i, d := range results {
		switch {
		case d.Err != nil:
		case mentions[d.Topic] > 1:
			results[i] = DeletedTopic{Err: repeatedTopic(d.Topic.Name)}
		default:
			records = append(records, metadata.DeletedTopicRecord(d.Topic.ID, d.Topic.Name, s.Image.Version))
		}
	}
	return records, results
}

func (ref TopicRef) resolve(s State) (*metadata.Topic, error) {
	hasID := ref.ID != metadata.ID{}
	switch {
	case !s.Settings.Broker().DeleteTopicEnable:
		return nil, kafkaerr.New(kerr.TopicDeletionDisabled, "topics cannot be deleted while delete.topic.enable is false")
	case hasID == (ref.Name != nil):
		return nil, kafkaerr.New(kerr.InvalidRequest, "give either a topic's name or its id")
	case hasID:
		if topic := s.Image.TopicByID(ref.ID); topic != nil {
			return topic, nil
		}
		return nil, kafkaerr.New(kerr.UnknownTopicID, "no topic has the id %s", ref.ID)
	}
	if topic := s.Image.Topic(*ref.Name); topic != nil {
		return topic, nil
	}
	return nil, unknownTopic(*ref.Name)
}
