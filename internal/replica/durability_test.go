package replica_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

var errDisk = errors.New("the disk is broken")

// poll starts a long fetch from the start of the topic "t".
func poll(n *tn.Node, version int16) *tn.Conn {
	c, req := n.Dial(), tn.At(version, tn.Fetch("t", tn.From(0, 0)))
	req.MaxWaitMillis = 60_000
	c.Send(req)
	return c
}

// write starts a write to the topic "t" on a connection of its own.
func write(n *tn.Node, acks int16, batch []byte) *tn.Conn {
	c := n.Dial()
	c.Send(tn.Produce("t", 0, acks, batch))
	synctest.Wait()
	return c
}

func TestWhatWaitsForTheSync(t *testing.T) {
	for _, test := range []struct {
		setting                 string
		acks                    int16
		writerWaits, readerWait bool
	}{
		{"klamm.durability=auto", -1, true, true},
		{"klamm.durability=auto", 1, false, true},
		{"klamm.durability=fsync", -1, true, true},
		{"klamm.durability=fsync", 1, false, true},
		{"flush.messages=1", 1, true, true},
		{"klamm.durability=replicated", -1, false, false},
		{"klamm.durability=replicated", 1, false, false},
	} {
		t.Run(fmt.Sprintf("%s,acks=%d", test.setting, test.acks), func(t *testing.T) {
			tn.Run(t, func(t *testing.T, n *tn.Node) {
				n.Create("t", 1, test.setting)
				syncs, reader := n.HoldSyncs("t"), poll(n, 12)
				writer := write(n, test.acks, tn.Batch("a"))
				if test.writerWaits {
					writer.ExpectSilence(time.Second)
				} else {
					tn.Code(t, "write", writer.Produced().ErrorCode, nil)
				}
				if test.readerWait {
					reader.ExpectSilence(time.Second)
					if test.acks == -1 {
						expectHidden(t, n)
					} else {
						tn.Code(t, "lookup", n.Client().ListOffset(tn.ListOffsets("t", replica.Latest)).ErrorCode, kerr.RequestTimedOut)
					}
					syncs.Release()
				}
				tn.Equal(t, "values", tn.Values(t, reader.Fetched().RecordBatches), []string{"a"})
				if test.writerWaits {
					tn.Code(t, "write", writer.Produced().ErrorCode, nil)
				}
				tn.Equal(t, "synced", syncs.Begun() > 0, test.readerWait)
			})
		})
	}
}

func TestLookupsSeeAWriteThatWasAnsweredBeforeItsSync(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs := n.HoldSyncs("t")
		tn.Code(t, "write", write(n, 1, tn.Batch("a")).Produced().ErrorCode, nil)
		list := n.Dial()
		list.Send(tn.ListOffsets("t", replica.Latest))
		trim := n.Dial()
		trim.Send(tn.DeleteRecords("t", 1))
		list.ExpectSilence(time.Second)
		syncs.Release()
		tn.Equal(t, "end", tn.Next[*kmsg.ListOffsetsResponse](list).Topics[0].Partitions[0].Offset, 1)
		tn.Equal(t, "start", tn.Next[*kmsg.DeleteRecordsResponse](trim).Topics[0].Partitions[0].LowWatermark, 1)
	})
}

// expectHidden checks a log whose one record is past the high watermark.
func expectHidden(t *testing.T, n *tn.Node) {
	t.Helper()
	found := []int64{n.Offset("t", replica.Latest), n.Offset("t", 0), n.Offset("t", replica.MaxTimestamp)}
	tn.Equal(t, "latest offset and lookups by time", found, []int64{0, -1, -1})
	tn.Equal(t, "values at the log's end", n.Read("t", 0, 1), nil)
	deletion := tn.Do[*kmsg.DeleteRecordsResponse](n.Client(), tn.DeleteRecords("t", 1))
	tn.Code(t, "deleting it", deletion.Topics[0].Partitions[0].ErrorCode, kerr.OffsetOutOfRange)
}

func TestPipelinedWritesShareASyncAndKeepTheirOrder(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs := n.HoldSyncs("t")
		c := write(n, -1, tn.Batch("a"))
		for _, acks := range []int16{1, -1, -1} {
			c.Send(tn.Produce("t", 0, acks, tn.Batch("b")))
		}
		c.Send(tn.ListOffsets("t", replica.Latest))
		c.Send(tn.Produce("t", 0, 1, tn.Batch("c")))
		c.ExpectSilence(time.Second)
		tn.Equal(t, "records appended", n.Metric("klamm_topic_produced_records_total"), 4)

		syncs.Finish(nil)
		tn.Equal(t, "offsets", []int64{c.Produced().BaseOffset, c.Produced().BaseOffset}, []int64{0, 1})
		c.ExpectSilence(time.Second)
		syncs.Finish(nil)
		tn.Equal(t, "offsets", []int64{c.Produced().BaseOffset, c.Produced().BaseOffset}, []int64{2, 3})
		tn.Equal(t, "end", tn.Next[*kmsg.ListOffsetsResponse](c).Topics[0].Partitions[0].Offset, 4)
		tn.Equal(t, "offset", c.Produced().BaseOffset, 4)
	})
}

func TestADuplicateWaitsForItsOriginal(t *testing.T) {
	for setting, acks := range map[string]int16{"klamm.durability=auto": -1, "flush.messages=1": 1} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1, setting)
			syncs := n.HoldSyncs("t")
			original, retry := write(n, acks, tn.Sequenced(1, 0, 0, "a")), write(n, acks, tn.Sequenced(1, 0, 0, "a"))
			retry.ExpectSilence(time.Second)
			syncs.Release()
			tn.Equal(t, "offsets", []int64{original.Produced().BaseOffset, retry.Produced().BaseOffset}, []int64{0, 0})
			tn.Equal(t, "values", n.Read("t", 0, 0), []string{"a"})
		})
	}
}

func TestAWriteThatTimesOutMayStillCommit(t *testing.T) {
	for timeoutMs, want := range map[int32]time.Duration{2000: 2 * time.Second, 0: 30 * time.Second} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			syncs, req, began := n.HoldSyncs("t"), tn.Produce("t", 0, -1, tn.Batch("a")), time.Now()
			req.TimeoutMillis = timeoutMs
			got := n.Client().Produce(req)
			tn.Code(t, "write", got.ErrorCode, kerr.RequestTimedOut)
			tn.Equal(t, "offset", got.BaseOffset, -1)
			tn.Equal(t, "virtual wait", time.Since(began), want)
			syncs.Release()
			tn.Equal(t, "values", tn.Values(t, poll(n, 12).Fetched().RecordBatches), []string{"a"})
		})
	}
}

func TestDeletingATopicEndsItsWaits(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs, reader, began := n.HoldSyncs("t"), poll(n, 12), time.Now()
		writer := write(n, -1, tn.Batch("a"))
		n.Client().Send(tn.DeleteTopic("t"))
		tn.Code(t, "write", writer.Produced().ErrorCode, kerr.NotLeaderForPartition)
		tn.Code(t, "fetch", reader.Fetched().ErrorCode, kerr.UnknownTopicOrPartition)
		tn.Equal(t, "virtual wait", time.Since(began), 0)
		syncs.Release()
		tn.Code(t, "deletion", tn.Next[*kmsg.DeleteTopicsResponse](n.Client()).Topics[0].ErrorCode, nil)
	})
}

func TestAFailedSyncEndsEveryWait(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		syncs, began := n.HoldSyncs("t"), time.Now()
		oldReader, reader, writer := poll(n, 5), poll(n, 6), write(n, -1, tn.Batch("a"))
		writer.Send(tn.At(3, tn.Produce("t", 0, -1, tn.Batch("b"))))
		writer.Send(tn.At(4, tn.Produce("t", 0, -1, tn.Batch("c"))))
		bystander, other := n.Dial(), tn.Fetch("t", tn.From(1, 0))
		other.MaxWaitMillis = 60_000
		bystander.Send(other)
		synctest.Wait()
		syncs.Finish(errDisk)

		for _, want := range []*kerr.Error{kerr.KafkaStorageError, kerr.NotLeaderForPartition, kerr.KafkaStorageError} {
			got := writer.Produced()
			tn.Code(t, "write", got.ErrorCode, want)
			tn.Equal(t, "offset", got.BaseOffset, -1)
		}
		tn.Code(t, "fetch in version 5", oldReader.Fetched().ErrorCode, kerr.NotLeaderForPartition)
		tn.Code(t, "fetch in version 6", reader.Fetched().ErrorCode, kerr.KafkaStorageError)
		tn.Code(t, "fetch of another partition", bystander.Fetched().ErrorCode, kerr.KafkaStorageError)
		tn.Equal(t, "virtual wait", time.Since(began), 0)
		tn.Code(t, "later write", write(n, 1, tn.Batch("d")).Produced().ErrorCode, kerr.KafkaStorageError)
	})
}

func TestTheEndDoesNotFallAfterAKill(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1, "klamm.durability=replicated")
		n.Write("t", 0, "never synced")
		syncs := n.HoldSyncs("t")
		n.Set(kmsg.ConfigResourceTypeTopic, "t", "klamm.durability=fsync")
		tn.Equal(t, "end while the log is synced", n.Offset("t", replica.Latest), 1)
		n.Disk.Kill()
		syncs.Release()
		_ = n.Close() // It fails, with its disk gone.
		n.Restart()
		tn.Equal(t, "end after the restart", n.Offset("t", replica.Latest), 1)
	})
}
