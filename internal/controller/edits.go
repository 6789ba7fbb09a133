package controller

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// edits gathers one decision's changes to partitions. A partition that a
// request names twice is seen the second time as the first left it.
type edits struct {
	image   *metadata.Image
	changed map[metadata.PartitionKey]*metadata.Partition
	records []*metadata.Record
}

func newEdits(image *metadata.Image) *edits {
	return &edits{image: image, changed: map[metadata.PartitionKey]*metadata.Partition{}}
}

// editsAfter begins with a record about a broker, so that partitions are judged
// by the brokers and the agreed defaults that it leaves.
func editsAfter(image *metadata.Image, record *metadata.Record) (*edits, error) {
	change, err := image.Apply(image.Version, []*metadata.Record{record})
	if err != nil {
		return nil, err
	}
	e := newEdits(change.Image)
	e.records = append(e.records, record)
	return e, nil
}

// open drafts a partition that exists.
func (e *edits) open(topic *metadata.Topic, index int32) *draft {
	d := &draft{topic: topic, index: index}
	if d.old = e.changed[d.key()]; d.old == nil {
		d.old = topic.Partitions[index]
	}
	d.Partition = *d.old
	return d
}

func (e *edits) byName(ref PartitionRef) (*draft, error) {
	topic := e.image.Topic(ref.Topic)
	if topic == nil {
		return nil, unknownTopic(ref.Topic)
	}
	return e.byIndex(topic, ref.Partition)
}

func (e *edits) byKey(key metadata.PartitionKey) (*draft, error) {
	topic := e.image.TopicByID(key.Topic)
	if topic == nil {
		return nil, kafkaerr.New(kerr.UnknownTopicID, "no topic has the id %s", key.Topic)
	}
	return e.byIndex(topic, key.Index)
}

func (e *edits) byIndex(topic *metadata.Topic, index int32) (*draft, error) {
	if topic.Partition(index) == nil {
		return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %s has no partition %d", topic.Name, index)
	}
	return e.open(topic, index), nil
}

// where drafts the partitions that match in the image, by topic name and index.
func (e *edits) where(match func(*metadata.Partition) bool) iter.Seq[*draft] {
	return func(yield func(*draft) bool) {
		for topic := range e.image.Topics() {
			for i, p := range topic.Partitions {
				if match(p) && !yield(e.open(topic, int32(i))) {
					return
				}
			}
		}
	}
}

// hostedBy drafts the partitions that have a replica on a broker.
func (e *edits) hostedBy(broker int32) iter.Seq[*draft] {
	return e.where(func(p *metadata.Partition) bool { return slices.Contains(p.Replicas, broker) })
}

// save concludes a draft and records it if it changes anything. The draft must not change afterwards.
func (e *edits) save(d *draft) {
	if d.conclude(e.image) {
		e.changed[d.key()] = &d.Partition
		e.records = append(e.records, metadata.PartitionRecord(d.topic.ID, d.index, &d.Partition))
	}
}

// Settle returns the records that must join a batch because it changed some
// partition's min.insync.replicas. An in-sync set that has become large enough
// commits without the eligible replicas, which therefore cease to be so. A
// partition with no leader commits nothing, and keeps them until it has one.
//
// It looks only at the topics that changed, unless the brokers' settings did.
func Settle(_ State, change metadata.Change) []*metadata.Record {
	e := newEdits(change.Image)
	settle := func(topic *metadata.Topic) {
		for i, p := range topic.Partitions {
			if len(p.Eligible)+len(p.LastKnown) > 0 && len(p.ISR) >= p.MinISR(e.image.MinInSyncReplicas(topic)) ||
				p.Reassigning() && e.open(topic, int32(i)).canEndReassignment(e.image.MinInSyncReplicas(topic)) {
				e.save(e.open(topic, int32(i)))
			}
		}
	}
	if change.NodeConfigs {
		for topic := range e.image.Topics() {
			settle(topic)
		}
		return e.records
	}
	for _, id := range change.Topics {
		if topic := e.image.TopicByID(id); topic != nil {
			settle(topic)
		}
	}
	return e.records
}
