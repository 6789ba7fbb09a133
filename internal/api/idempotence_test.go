package api_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// expectWrite sends one record of a producer to the topic "t".
func expectWrite(n *tn.Node, id int64, epoch int16, sequence int32, wantOffset int64, want *kerr.Error) {
	n.TB.Helper()
	got := n.Client().Produce(tn.Produce("t", 0, -1, tn.Sequenced(id, epoch, sequence, "a")))
	tn.Code(n.TB, "write", got.ErrorCode, want)
	tn.Equal(n.TB, "offset", got.BaseOffset, wantOffset)
}

func TestRetriesOfTheLastFiveBatchesGetTheirOffsets(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		for sequence := range int32(6) {
			expectWrite(n, 1, 0, sequence, int64(sequence), nil)
		}
		for range 2 {
			expectWrite(n, 1, 0, 0, -1, kerr.OutOfOrderSequenceNumber)
			for sequence := int32(1); sequence < 6; sequence++ {
				expectWrite(n, 1, 0, sequence, int64(sequence), nil)
			}
			n.Restart()
		}
		tn.Equal(t, "end", n.Offset("t", replica.Latest), 6)
	})
}

func TestUnknownProducersStartAnywhereUnlessTheLogIsNew(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		n.Create("t", 1)
		expectWrite(n, 1, 0, 1, -1, kerr.OutOfOrderSequenceNumber)
		expectWrite(n, 1, 0, 0, 0, nil)
		expectWrite(n, 2, 0, math.MaxInt32, 1, nil)
		expectWrite(n, 2, 0, 1, -1, kerr.OutOfOrderSequenceNumber)
		expectWrite(n, 2, 0, 0, 2, nil)
	})
}

func TestProducersRaiseTheirOwnEpoch(t *testing.T) {
	tn.Run(t, func(_ *testing.T, n *tn.Node) {
		n.Create("t", 1)
		expectWrite(n, 1, 0, 0, 0, nil)
		expectWrite(n, 1, 1, 1, -1, kerr.OutOfOrderSequenceNumber)
		expectWrite(n, 1, 1, 0, 1, nil)
		expectWrite(n, 1, 0, 1, -1, kerr.InvalidProducerEpoch)
	})
}

func TestProducerStateOutlivesItsRecordsAndExpiresByTheBrokersClock(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		write := func() int64 {
			timeless := tn.Build(record.BuildOptions{Producer: &record.Producer{ID: 1}}, record.Record{Timestamp: record.NoTimestamp})
			return n.Client().Produce(tn.Produce("t", 0, -1, timeless)).BaseOffset
		}
		write()
		tn.Do[kmsg.Response](n.Client(), tn.DeleteRecords("t", -1))
		time.Sleep(50 * time.Second)
		tn.Equal(t, "offset of a retry", write(), 0)
		time.Sleep(12 * time.Second)
		tn.Equal(t, "offset once forgotten", write(), 1)
	}, "producer.id.expiration.ms=60000", "producer.id.expiration.check.interval.ms=1000")
}

func TestProducerIDsAreNeverIssuedTwice(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		last := int64(-1)
		for range 3 {
			for range 2 {
				// Naming the previous id changes nothing without a transactional id.
				req := &kmsg.InitProducerIDRequest{Version: 5, ProducerID: last, ProducerEpoch: int16(min(last, 0))}
				got := tn.Do[*kmsg.InitProducerIDResponse](n.Client(), req)
				tn.Equal(t, "is new and at epoch 0", got.ProducerID > last && got.ProducerEpoch == 0, true)
				last = got.ProducerID
			}
			n.Disk.PowerCut()
			_ = n.Close() // It fails, with its disk gone.
			n.Restart()
		}
		for id, want := range map[string]*kerr.Error{"": kerr.InvalidRequest, "x": kerr.NotCoordinator} {
			got := tn.Do[*kmsg.InitProducerIDResponse](n.Client(), &kmsg.InitProducerIDRequest{TransactionalID: &id})
			tn.Code(t, "transactional id "+id, got.ErrorCode, want)
			tn.Equal(t, "id and epoch", []int64{got.ProducerID, int64(got.ProducerEpoch)}, []int64{-1, -1})
		}
	})
}
