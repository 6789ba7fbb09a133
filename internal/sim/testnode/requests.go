package testnode

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

// At sets a request's version.
func At[R kmsg.Request](version int16, req R) R {
	req.SetVersion(version)
	return req
}

// Batch returns a batch with a record of the current time for each value.
func Batch(values ...string) record.Batch { return BatchWith(record.BuildOptions{}, values...) }

// BatchWith is Batch with a codec or a producer.
func BatchWith(options record.BuildOptions, values ...string) record.Batch {
	records := make([]record.Record, len(values))
	for i, value := range values {
		records[i] = record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}
	}
	return Build(options, records...)
}

// Sequenced is Batch from an idempotent producer.
func Sequenced(id int64, epoch int16, sequence int32, values ...string) record.Batch {
	return BatchWith(record.BuildOptions{Producer: &record.Producer{ID: id, Epoch: epoch, BaseSequence: sequence}}, values...)
}

// Build encodes one or more records.
func Build(options record.BuildOptions, records ...record.Record) record.Batch {
	batch, err := record.Build(records, options)
	if err != nil {
		panic(err)
	}
	return batch
}

// Produce returns a request that waits up to 30 seconds, in the last version that names topics.
func Produce(topic string, partition int32, acks int16, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: acks, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}},
	}}
}

// Fetch returns a request that has no session and does not wait, in the last version that names topics.
func Fetch(topic string, from ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := At(12, kmsg.NewPtrFetchRequest())
	req.ReplicaID, req.MinBytes = -1, 1
	if len(from) > 0 {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: from}}
	}
	return req
}

// From asks for up to 1 MiB of a partition.
func From(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.FetchOffset, from.PartitionMaxBytes = partition, offset, 1<<20
	return from
}

// ListOffsets returns a request about partition 0.
func ListOffsets(topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 11, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp, MaxNumOffsets: 1}}},
	}}
}

// DeleteRecords returns a request about partition 0.
func DeleteRecords(topic string, before int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}}},
	}}
}

// CreateTopic returns a request for one topic. Settings have the form key=value.
func CreateTopic(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
}

// DeleteTopic returns a request for one topic.
func DeleteTopic(name string) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Version: 6, TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}
}

// Set returns a request that changes one setting, given as key=value.
func Set(kind kmsg.ConfigResourceType, name, setting string) *kmsg.IncrementalAlterConfigsRequest {
	key, value, _ := strings.Cut(setting, "=")
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}}},
	}}
}
