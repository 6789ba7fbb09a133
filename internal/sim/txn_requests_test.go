package sim_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

// identity is a transactional producer at one epoch. Its group has the same name as it.
type identity struct {
	id         string
	producerID int64
	epoch      int16
	// v2 says that it speaks version 2 of transactions, which the versions of its requests select.
	v2 bool
}

func (i identity) version(lastOfV1 int16) int16 {
	if i.v2 {
		return lastOfV1 + 1
	}
	return lastOfV1
}

func (i identity) initRequest(timeout time.Duration) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{
		Version: i.version(4), TransactionalID: &i.id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: i.producerID, ProducerEpoch: i.epoch,
	}
}

func (i identity) addPartitionRequest(p sim.Partition) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: i.id, ProducerID: i.producerID, ProducerEpoch: i.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}
}

func (i identity) addOffsetsRequest() *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: i.id, ProducerID: i.producerID, ProducerEpoch: i.epoch, Group: i.id}
}

// produceRequest takes outputs for one partition.
func (i identity) produceRequest(sequence int32, outputs ...sim.Output) *kmsg.ProduceRequest {
	var records []record.Record
	for _, o := range outputs {
		r := outputRecord(o)
		records = append(records, record.Record{Timestamp: time.Now().UnixMilli(), Key: r.Key, Value: r.Value, Headers: []record.Header{{Key: r.Headers[0].Key}}})
	}
	batch := testnode.Build(record.BuildOptions{Producer: &record.Producer{ID: i.producerID, Epoch: i.epoch, BaseSequence: sequence, Transactional: true}}, records...)
	request := testnode.At(i.version(11), testnode.Produce(outputs[0].Partition.Topic, outputs[0].Partition.Index, -1, batch))
	request.TransactionID, request.TimeoutMillis = &i.id, int32(callLimit.Milliseconds()*2/3)
	return request
}

func (i identity) offsetRequest(input sim.Partition, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: i.version(4), TransactionalID: i.id, Group: i.id, ProducerID: i.producerID, ProducerEpoch: i.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: input.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: input.Index, Offset: offset, LeaderEpoch: -1}},
		}},
	}
}

func (i identity) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: i.version(4), TransactionalID: i.id, ProducerID: i.producerID, ProducerEpoch: i.epoch, Commit: commit}
}

func stableOffsetRequest(group string, input sim.Partition) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Version: 7, Group: group, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: input.Topic, Partitions: []int32{input.Index}}}}
}

func readCommittedRequest(p sim.Partition, from int64, maxBytes int32) *kmsg.FetchRequest {
	request := testnode.Fetch(p.Topic, testnode.From(p.Index, from))
	request.IsolationLevel, request.Topics[0].Partitions[0].PartitionMaxBytes = 1, maxBytes
	return request
}

// codeOf returns the error code of the reply to a request about one thing.
func codeOf(reply kmsg.Response) int16 {
	switch r := reply.(type) {
	case *kmsg.InitProducerIDResponse:
		return r.ErrorCode
	case *kmsg.AddPartitionsToTxnResponse:
		return r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.AddOffsetsToTxnResponse:
		return r.ErrorCode
	case *kmsg.ProduceResponse:
		return r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.TxnOffsetCommitResponse:
		return r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.EndTxnResponse:
		return r.ErrorCode
	case *kmsg.OffsetFetchResponse:
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.FetchResponse:
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.ShareGroupHeartbeatResponse:
		return r.ErrorCode
	case *kmsg.ShareFetchResponse:
		// A partition has two codes, which are the caller's to read.
		return r.ErrorCode
	case *kmsg.ShareAcknowledgeResponse:
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.DescribeShareGroupOffsetsResponse:
		if g := r.Groups[0]; g.ErrorCode != 0 {
			return g.ErrorCode
		}
		return r.Groups[0].Topics[0].Partitions[0].ErrorCode
	}
	panic(fmt.Sprintf("no scenario sends the request for a %T", reply))
}

// outputRecord has the numbers in a header, since a tombstone has no value to carry them.
func outputRecord(o sim.Output) *kgo.Record {
	name := fmt.Sprint(o.Transaction, o.Serial)
	r := &kgo.Record{Topic: o.Partition.Topic, Partition: o.Partition.Index, Headers: []kgo.RecordHeader{{Key: name}}}
	if o.Key != "" {
		r.Key = []byte(o.Key)
	}
	if !o.Tombstone {
		r.Value = []byte(strings.Repeat(name, o.Transaction%4))
	}
	return r
}

// decodeOutputs returns outputs that nobody sent unless the records are whole.
func decodeOutputs(p sim.Partition, records []*kgo.Record) (outputs []sim.PlacedOutput) {
	for _, r := range records {
		o := sim.Output{Partition: p, Key: string(r.Key), Tombstone: r.Value == nil}
		if len(r.Headers) == 1 {
			_, _ = fmt.Sscan(r.Headers[0].Key, &o.Transaction, &o.Serial) // No transaction has the number 0.
		}
		if o.Transaction < 0 || string(outputRecord(o).Value) != string(r.Value) {
			o.Transaction = 0
		}
		outputs = append(outputs, sim.PlacedOutput{Offset: r.Offset, Output: o})
	}
	return outputs
}

// committedRecords has franz-go drop the aborted records of a reply, and returns the rest and the next offset.
func committedRecords(reply kmsg.Response, from int64) ([]*kgo.Record, int64, error) {
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()},
		&reply.(*kmsg.FetchResponse).Topics[0].Partitions[0], nil, nil)
	return fetched.Records, next, fetched.Err
}
