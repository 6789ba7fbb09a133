package testnode

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

// Create creates a topic and returns its id. Settings have the form key=value.
func (n *Node) Create(topic string, partitions int32, settings ...string) [16]byte {
	n.TB.Helper()
	result := Do[*kmsg.CreateTopicsResponse](n.Client(), CreateTopic(topic, partitions, settings...)).Topics[0]
	n.check(kerr.ErrorForCode(result.ErrorCode))
	return result.TopicID
}

// Delete deletes a topic.
func (n *Node) Delete(topic string) {
	n.TB.Helper()
	n.check(kerr.ErrorForCode(Do[*kmsg.DeleteTopicsResponse](n.Client(), DeleteTopic(topic)).Topics[0].ErrorCode))
}

// Set changes one setting, given as key=value.
func (n *Node) Set(kind kmsg.ConfigResourceType, name, setting string) {
	n.TB.Helper()
	n.check(kerr.ErrorForCode(Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), Set(kind, name, setting)).Resources[0].ErrorCode))
}

// Write commits one batch of values, and returns its offset.
func (n *Node) Write(topic string, partition int32, values ...string) int64 {
	n.TB.Helper()
	result := n.Client().Produce(Produce(topic, partition, -1, Batch(values...)))
	n.check(kerr.ErrorForCode(result.ErrorCode))
	return result.BaseOffset
}

// Read returns the values that one fetch from an offset gives.
func (n *Node) Read(topic string, partition int32, offset int64) []string {
	n.TB.Helper()
	result := n.Client().Fetch(Fetch(topic, From(partition, offset)))
	n.check(kerr.ErrorForCode(result.ErrorCode))
	return Values(n.TB, result.RecordBatches)
}

// Offset looks up a timestamp in partition 0.
func (n *Node) Offset(topic string, timestamp int64) int64 {
	n.TB.Helper()
	result := n.Client().ListOffset(ListOffsets(topic, timestamp))
	n.check(kerr.ErrorForCode(result.ErrorCode))
	return result.Offset
}

// Produce returns the result for a request's first partition.
func (c *Conn) Produce(req *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.node.TB.Helper()
	c.Send(req)
	return c.Produced()
}

// Produced is Produce for a request that has been sent.
func (c *Conn) Produced() kmsg.ProduceResponseTopicPartition {
	c.node.TB.Helper()
	return Next[*kmsg.ProduceResponse](c).Topics[0].Partitions[0]
}

// Fetch returns the result for a request's first partition.
func (c *Conn) Fetch(req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	c.node.TB.Helper()
	c.Send(req)
	return c.Fetched()
}

// Fetched is Fetch for a request that has been sent.
func (c *Conn) Fetched() kmsg.FetchResponseTopicPartition {
	c.node.TB.Helper()
	resp := Next[*kmsg.FetchResponse](c)
	if len(resp.Topics) == 0 {
		c.node.TB.Fatalf("the fetch returned no partition, and the error %v", kerr.ErrorForCode(resp.ErrorCode))
	}
	return resp.Topics[0].Partitions[0]
}

// ListOffset returns the result for a request's first partition.
func (c *Conn) ListOffset(req *kmsg.ListOffsetsRequest) kmsg.ListOffsetsResponseTopicPartition {
	c.node.TB.Helper()
	return Do[*kmsg.ListOffsetsResponse](c, req).Topics[0].Partitions[0]
}

// Ping checks that the connection is served.
func (c *Conn) Ping() {
	c.node.TB.Helper()
	c.node.check(kerr.ErrorForCode(Do[*kmsg.ApiVersionsResponse](c, kmsg.NewPtrApiVersionsRequest()).ErrorCode))
}

// Values checks fetched batches and returns the values of their records.
func Values(tb testing.TB, batches []byte) (values []string) {
	tb.Helper()
	for len(batches) > 0 {
		batch := record.Batch(batches[:record.Batch(batches).Size()])
		if err := batch.Verify(); err != nil {
			tb.Fatal(err)
		}
		for r, err := range batch.Records(0) {
			if err != nil {
				tb.Fatal(err)
			}
			values = append(values, string(r.Value))
		}
		batches = batches[len(batch):]
	}
	return values
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// Code fails the test unless an error code is want's, or zero if want is nil.
func Code(tb testing.TB, what string, got int16, want *kerr.Error) {
	tb.Helper()
	if err := kerr.TypedErrorForCode(got); err != want {
		tb.Fatalf("%s: got the error %v, want %v", what, err, want)
	}
}
