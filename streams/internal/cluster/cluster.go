// Package cluster is what an application asks of the brokers, but for membership and
// transactions: topics, offsets, and the records of single partitions.
//
// Functions make one attempt, with the client's own retries. Kafka's errors stay
// recognisable in what they return, so that the caller decides whether to try again.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Versions holds a client to the requests that name topics, and to a TxnOffsetCommit
// that means the same under either version of the transaction protocol.
func Versions() kgo.Opt {
	v := kversion.Stable()
	v.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	v.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	v.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	return kgo.MaxVersions(v)
}

// Partition names one.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s[%d]", p.Topic, p.Index) }

// check names the partition in an error.
func (p Partition) check(code int16) error {
	if err := kerr.ErrorForCode(code); err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	return nil
}

// byTopic groups partitions as requests do.
func byTopic[V any](values map[Partition]V) map[string][]Partition {
	topics := map[string][]Partition{}
	for p := range values {
		topics[p.Topic] = append(topics[p.Topic], p)
	}
	return topics
}

// Topics has those that exist, by name.
type Topics map[string]Topic

// Topic is one's identity and partitions.
type Topic struct {
	ID      [16]byte
	leaders []leader
}

type leader struct{ broker, epoch int32 }

// Count returns a topic's partitions, or 0 if it is missing.
func (t Topics) Count(topic string) int32 { return int32(len(t[topic].leaders)) }

func (t Topics) leader(p Partition) leader {
	if p.Index >= t.Count(p.Topic) {
		return leader{-1, -1}
	}
	return t[p.Topic].leaders[p.Index]
}

// Describe asks about topics afresh, and makes none.
func Describe(ctx context.Context, client *kgo.Client, names []string) (Topics, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("describing topics: %w", err)
	}
	topics := Topics{}
	for _, t := range resp.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("describing the topic %s: %w", *t.Topic, err)
		}
		leaders := slices.Repeat([]leader{{-1, -1}}, len(t.Partitions))
		for _, p := range t.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(leaders) {
				leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
			}
		}
		topics[*t.Topic] = Topic{t.TopicID, leaders}
	}
	return topics, nil
}

// Spec is a topic to be made.
type Spec struct {
	Name       string
	Partitions int32
	Configs    map[string]string
}

// Create makes topics. One that exists is no error.
func Create(ctx context.Context, client *kgo.Client, specs []Spec, replicas int16) error {
	req := kmsg.NewPtrCreateTopicsRequest()
	for _, spec := range specs {
		t := kmsg.CreateTopicsRequestTopic{Topic: spec.Name, NumPartitions: spec.Partitions, ReplicationFactor: replicas}
		for key, value := range spec.Configs {
			t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return fmt.Errorf("creating internal topics: %w", err)
	}
	for _, t := range resp.Topics {
		if refusal := kerr.ErrorForCode(t.ErrorCode); refusal != nil && !errors.Is(refusal, kerr.TopicAlreadyExists) {
			if t.ErrorMessage != nil {
				refusal = fmt.Errorf("%w (%s)", refusal, *t.ErrorMessage)
			}
			return fmt.Errorf("creating the topic %s: %w", t.Topic, refusal)
		}
	}
	return nil
}

// TombstoneLives returns each topic's delete.retention.ms, or Kafka's default where it may not be read.
func TombstoneLives(ctx context.Context, client *kgo.Client, names []string) (map[string]int64, error) {
	const key = "delete.retention.ms"
	lives, req := map[string]int64{}, kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range names {
		lives[name] = (24 * time.Hour).Milliseconds()
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{key},
		})
	}
	if len(names) == 0 {
		return lives, nil
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("describing topics' settings: %w", err)
	}
	for _, r := range resp.Resources {
		for _, c := range r.Configs {
			if c.Name != key || c.Value == nil {
				continue
			}
			if ms, err := strconv.ParseInt(*c.Value, 10, 64); err == nil {
				lives[r.ResourceName] = ms
			}
		}
	}
	return lives, nil
}

// Purge deletes the records before some offsets.
func Purge(ctx context.Context, client *kgo.Client, before map[Partition]int64) error {
	req := kmsg.NewPtrDeleteRecordsRequest()
	for topic, partitions := range byTopic(before) {
		t := kmsg.DeleteRecordsRequestTopic{Topic: topic}
		for _, p := range partitions {
			t.Partitions = append(t.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: p.Index, Offset: before[p]})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = errors.Join(err, Partition{t.Topic, p.Partition}.check(p.ErrorCode))
		}
	}
	return err
}
