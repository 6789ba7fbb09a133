package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Default in place of a partition or replica count asks for the broker's setting.
const Default = -1

// CreateTopics creates topics.
type CreateTopics struct {
	Topics       []NewTopic
	ValidateOnly bool
}

// NewTopic describes a topic by its counts, or by an assignment with both counts Default.
type NewTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Assignment        []Assignment
	Configs           []Setting
}

// Assignment names the brokers of one partition, the preferred leader first.
type Assignment struct {
	Partition int32
	Replicas  []int32
}

// CreatedTopic is the new topic, which has no id if it was only validated, or an error.
type CreatedTopic struct {
	Topic *metadata.Topic
	Err   error
}

// Decide implements Decision.
func (r CreateTopics) Decide(s State) ([]*metadata.Record, []CreatedTopic) {
	var records []*metadata.Record
	results := make([]CreatedTopic, len(r.Topics))
	mentions := countBy(r.Topics, func(t NewTopic) string { return t.Name })
	plan := topicPlanner{State: s, placer: newPlacer(s.Image), taken: map[string]string{}}
	for i, want := range r.Topics {
		if mentions[want.Name] > 1 {
			results[i].Err = repeatedTopic(want.Name)
			continue
		}
		topic, err := plan.topic(want)
		if err == nil && !r.ValidateOnly {
			if topic.ID, err = metadata.NewID(s.Random); err != nil {
				results[i].Err = err
				continue
			}
			records = append(records, metadata.TopicRecords(topic)...)
		}
		results[i] = CreatedTopic{Topic: topic, Err: err}
	}
	return records, results
}

type topicPlanner struct {
	State
	placer *placer
	// taken maps the collision keys of this request's topics to their names.
	taken map[string]string
}

func (p *topicPlanner) topic(want NewTopic) (*metadata.Topic, error) {
	if err := p.checkName(want.Name); err != nil {
		return nil, err
	}
	configs, err := settingsMap(want.Configs, func(name string) error {
		return kafkaerr.New(kerr.InvalidConfig, "%s has a null value", name)
	})
	if err == nil {
		err = p.Settings.Validate(config.ScopeTopic, configs)
	}
	if err == nil {
		err = checkTiering(p.State, want.Name, nil, configs)
	}
	if err != nil {
		return nil, err
	}
	place := p.spread
	if len(want.Assignment) > 0 {
		place = p.assign
	}
	partitions, err := place(want)
	if err != nil {
		return nil, err
	}
	p.taken[metadata.CollisionKey(want.Name)] = want.Name
	return &metadata.Topic{Name: want.Name, Partitions: partitions, Configs: configs}, nil
}

func (p *topicPlanner) checkName(name string) error {
	if err := metadata.CheckTopicName(name); err != nil {
		return err
	}
	if name == metadata.LogName {
		return kafkaerr.New(kerr.InvalidRequest, "the name %s is reserved for the metadata log", name)
	}
	if p.Image.Topic(name) != nil {
		return kafkaerr.New(kerr.TopicAlreadyExists, "topic %s already exists", name)
	}
	other, collides := p.Image.Colliding(name)
	if !collides {
		other, collides = p.taken[metadata.CollisionKey(name)]
	}
	if collides {
		return kafkaerr.New(kerr.InvalidTopicException, "topic %s collides with topic %s: names must differ in more than '.' and '_'", name, other)
	}
	return nil
}

func (p *topicPlanner) spread(want NewTopic) ([]*metadata.Partition, error) {
	count, factor := want.Partitions, want.ReplicationFactor
	if count == Default {
		count = p.Settings.Broker().NumPartitions
	}
	if factor == Default {
		factor = p.Settings.Broker().DefaultReplicationFactor
	}
	switch {
	case factor < 1:
		return nil, kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1 for the default, not %d", factor)
	case count < 1:
		return nil, kafkaerr.New(kerr.InvalidPartitions, "the partition count must be at least 1, or -1 for the default, not %d", count)
	}
	return p.placer.spread(int(count), int(factor))
}

func (p *topicPlanner) assign(want NewTopic) ([]*metadata.Partition, error) {
	if want.Partitions != Default || want.ReplicationFactor != Default {
		return nil, kafkaerr.New(kerr.InvalidRequest, "with an assignment, the partition count and the replication factor must both be -1")
	}
	lists, seen := make([][]int32, len(want.Assignment)), make([]bool, len(want.Assignment))
	for _, a := range want.Assignment {
		if a.Partition < 0 || int(a.Partition) >= len(lists) || seen[a.Partition] {
			return nil, kafkaerr.New(kerr.InvalidReplicaAssignment, "an assignment must name each partition from 0 to %d once", len(lists)-1)
		}
		lists[a.Partition], seen[a.Partition] = a.Replicas, true
	}
	return p.placer.assign(lists, len(lists[0]))
}

func repeatedTopic(name string) error {
	return kafkaerr.New(kerr.InvalidRequest, "the request names topic %q more than once", name)
}

func unknownTopic(name string) error {
	return kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %q does not exist", name)
}
