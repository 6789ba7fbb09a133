package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// begun gives the transactional id "x" the node's first producer id, and a transaction on partition 0 of "t".
func begun(n *tn.Node) {
	tn.Do[*kmsg.FindCoordinatorResponse](n.Client(), &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: "x", CoordinatorType: 1})
	got := tn.Do[*kmsg.InitProducerIDResponse](n.Client(), &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 9000})
	tn.Equal(n.TB, "code and producer", []int64{int64(got.ErrorCode), got.ProducerID}, []int64{0, 0})
	added := tn.Do[*kmsg.AddPartitionsToTxnResponse](n.Client(), addPartition(0))
	tn.Code(n.TB, "adding", added.Topics[0].Partitions[0].ErrorCode, nil)
}

func addPartition(index int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: "x", Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: []int32{index}}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{
			{TransactionalID: "x", Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: "t", Partitions: []int32{index}}}},
		},
	}
}

func transactionSamples() []sample {
	marker := kmsg.WriteTxnMarkersRequestMarker{ProducerID: 9, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{1, 9}}}}
	list := &kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing", "ongoing"}, ProducerIDFilters: []int64{0}, DurationFilterMillis: -1, TransactionalIDPattern: new(".")}
	samples := []sample{
		sampleOf(addPartition(1), func(t *testing.T, r *kmsg.AddPartitionsToTxnResponse) {
			want := kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: 1}
			if r.Version < 4 {
				tn.Equal(t, "result", r.Topics[0].Partitions[0], want)
			} else {
				tn.Equal(t, "result", kmsg.AddPartitionsToTxnResponseTopicPartition(r.Transactions[0].Topics[0].Partitions[0]), want)
			}
		}),
		sampleOf(&kmsg.AddOffsetsToTxnRequest{TransactionalID: "x", Group: "g"}, func(t *testing.T, r *kmsg.AddOffsetsToTxnResponse) {
			tn.Code(t, "adding", r.ErrorCode, nil)
		}),
		sampleOf(&kmsg.EndTxnRequest{TransactionalID: "x", Commit: true}, func(t *testing.T, r *kmsg.EndTxnResponse) {
			tn.Code(t, "committing", r.ErrorCode, nil)
			tn.Equal(t, "epoch raised", r.ProducerEpoch == 1, r.Version >= 5)
		}),
		sampleOf(&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}}, func(t *testing.T, r *kmsg.WriteTxnMarkersResponse) {
			tn.Equal(t, "results", r.Markers[0].Topics[0].Partitions, []kmsg.WriteTxnMarkersResponseMarkerTopicPartition{{Partition: 1}, {Partition: 9, ErrorCode: 3}})
		}),
		sampleOf(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}, func(t *testing.T, r *kmsg.DescribeTransactionsResponse) {
			got := r.TransactionStates[0]
			tn.Equal(t, "state and time-out", got.State == "Ongoing" && got.TimeoutMillis == 9000, true)
			tn.Equal(t, "topics", got.Topics, []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "t", Partitions: []int32{0}}})
		}),
		sampleOf(list, func(t *testing.T, r *kmsg.ListTransactionsResponse) {
			tn.Equal(t, "ids", r.TransactionStates, []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: "x", TransactionState: "Ongoing"}})
			tn.Equal(t, "unknown states", r.UnknownStateFilters, []string{"ongoing"})
		}),
	}
	for i := range samples {
		samples[i].prepare = begun
	}
	return samples
}
