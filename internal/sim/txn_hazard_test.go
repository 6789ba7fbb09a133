package sim_test

import (
	"path"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

// script is one producer on a lone node, whose transaction n writes one record.
type script struct {
	identity
	node     *testnode.Node
	sequence int32
}

func startScript(n *testnode.Node, v2 bool) *script {
	n.Create(outputTopic, 1)
	s := &script{identity: identity{id: "p", producerID: -1, epoch: -1, v2: v2}, node: n}
	testnode.Eventually(n.TB, "a coordinator", func() bool {
		find := &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: transactionKey, CoordinatorKey: s.id}
		return testnode.Do[*kmsg.FindCoordinatorResponse](n.Client(), find).ErrorCode == 0
	})
	given := s.must(s.initRequest(time.Minute)).(*kmsg.InitProducerIDResponse)
	s.producerID, s.epoch = given.ProducerID, given.ProducerEpoch
	return s
}

// send repeats a request while its error may pass, and gives markers time to be written.
func (s *script) send(request kmsg.Request) (reply kmsg.Response) {
	testnode.Eventually(s.node.TB, "a lasting answer", func() bool {
		reply = testnode.Do[kmsg.Response](s.node.Client(), request)
		return !passing(kerr.ErrorForCode(codeOf(reply)))
	})
	time.Sleep(time.Second)
	return reply
}

func (s *script) must(request kmsg.Request) kmsg.Response {
	reply := s.send(request)
	testnode.Code(s.node.TB, kmsg.NameForKey(request.Key()), codeOf(reply), nil)
	return reply
}

func (s *script) next(transaction int) kmsg.Request {
	return s.produceRequest(s.sequence, sim.Output{Transaction: transaction, Partition: outputPartitions[0]})
}

func (s *script) write(transaction int) {
	if !s.v2 {
		s.must(s.addPartitionRequest(outputPartitions[0]))
	}
	s.must(s.next(transaction))
	s.sequence++
}

func (s *script) end(commit bool) {
	if reply := s.must(s.endRequest(commit)).(*kmsg.EndTxnResponse); s.v2 {
		s.epoch, s.sequence = reply.ProducerEpoch, 0
	}
}

// visible returns the transactions whose records a read_committed consumer gets.
func (s *script) visible() (transactions []int) {
	records, _, err := committedRecords(s.must(readCommittedRequest(outputPartitions[0], 0, 1<<20)), 0)
	testnode.Equal(s.node.TB, "the error of the read", err, nil)
	for _, o := range decodeOutputs(outputPartitions[0], records) {
		transactions = append(transactions, o.Transaction)
	}
	return transactions
}

// Under version 1, nothing on the wire tells the transactions of an epoch apart, in Kafka or here.
func TestOnlyVersion2SurvivesADelayedEndTxn(t *testing.T) {
	for v2, want := range map[bool][]int{false: {1, 2}, true: {1}} {
		testnode.Run(t, func(t *testing.T, n *testnode.Node) {
			s := startScript(n, v2)
			s.write(1)
			delayed := s.endRequest(true)
			s.end(true)
			s.write(2)
			s.send(delayed)
			s.send(s.endRequest(false))
			testnode.Equal(t, versionName(v2)+", after aborting the second transaction", s.visible(), want)
		})
	}
}

func TestOnlyVersion2SurvivesADelayedWrite(t *testing.T) {
	for v2, want := range map[bool][]int{false: {1, 2, 3}, true: {1, 3}} {
		testnode.Run(t, func(t *testing.T, n *testnode.Node) {
			s := startScript(n, v2)
			s.write(1)
			s.end(true)
			s.write(2)
			delayed := s.next(2)
			s.end(false)
			if !v2 {
				s.must(s.addPartitionRequest(outputPartitions[0]))
			}
			if codeOf(s.send(delayed)) == 0 {
				s.sequence++
			}
			s.write(3)
			s.end(true)
			testnode.Equal(t, versionName(v2)+", after aborting the second transaction", s.visible(), want)
		})
	}
}

// The first transaction raises the directory's format. A sync under a partition's lock would hang this test.
func TestNoPartitionIsLockedWhileTheFormatIsRaised(t *testing.T) {
	testnode.Run(t, func(t *testing.T, n *testnode.Node) {
		s, replica := startScript(n, true), n.Replica(outputTopic)
		var raised atomic.Bool
		n.Disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync && path.Dir(op.Path) == "/data" && replica.Status().End == 0 {
				raised.Store(true)
			}
			return nil
		})
		s.write(1)
		testnode.Equal(t, "a sync before the first write", raised.Load(), true)
	})
}
