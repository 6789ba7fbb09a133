package api_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	heldRate = 1_000_000
	heldRun  = 10 * time.Second
)

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) >= want/10 {
		t.Errorf("%s: got %.1f, want %.1f within a tenth", what, got, want)
	}
}

func clientWithID(t *testing.T, n *tn.Node, id string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(n.Addresses()[0].Advertised), kgo.Dialer(n.HostAt(tn.ClientIP).Dial), kgo.ClientID(id),
		kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.NoCompression()),
	)...)
	tn.Equal(t, "error", err, nil)
	return client
}

// rateOf repeats a step for heldRun, and returns the bytes a second of those that ended in time.
func rateOf(step func() int) float64 {
	for began, total := time.Now(), 0; ; {
		size := step()
		if time.Since(began) >= heldRun || total > 30*heldRate {
			return float64(total) / heldRun.Seconds()
		}
		total += size
	}
}

func TestARealClientGetsItsByteRatesAndItsNeighbourIsNotSlowed(t *testing.T) {
	for _, batchBytes := range []int32{50_000, 1_000_000} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			setQuota(n, "producer_byte_rate", heldRate, "client-id=held")
			setQuota(n, "consumer_byte_rate", heldRate, "client-id=held")
			value := make([]byte, 9900)
			producer := clientWithID(t, n, "held", kgo.ProducerBatchMaxBytes(batchBytes), kgo.ManualFlushing())
			defer producer.Close()
			var written atomic.Int64
			for range 1400 {
				producer.Produce(t.Context(), kgo.SliceRecord(value), func(r *kgo.Record, err error) {
					if err == nil {
						written.Add(int64(len(r.Value)))
					}
				})
			}
			ctx, cancel := context.WithTimeout(t.Context(), heldRun)
			defer cancel()
			tn.Equal(t, "flushing", producer.Flush(ctx), context.DeadlineExceeded)
			near(t, fmt.Sprint("produced in batches of ", batchBytes), float64(written.Load())/heldRun.Seconds(), heldRate)

			began := time.Now()
			for range 3 {
				n.Write("t", 0, strings.Repeat("x", heldRate))
			}
			tn.Equal(t, "the neighbour is quick", time.Since(began) < 100*time.Millisecond, true)

			consumer := clientWithID(t, n, "held", kgo.ConsumeTopics("t"), kgo.FetchMaxPartitionBytes(50<<20))
			defer consumer.Close()
			ctx, cancel = context.WithTimeout(t.Context(), 2*heldRun)
			defer cancel()
			var next int64
			near(t, fmt.Sprint("fetched in batches of ", batchBytes), rateOf(func() (size int) {
				consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
					tn.Equal(t, "offset", r.Offset, next)
					size, next = size+len(r.Value), next+1
				})
				return size
			}), heldRate)
		})
	}
}

func TestAClientThatIgnoresThrottleTimesIsHeldAllTheSame(t *testing.T) {
	for _, size := range []int{50_000, 1_000_000} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			setQuota(n, "producer_byte_rate", heldRate, "user")
			setQuota(n, "consumer_byte_rate", heldRate, "user")
			c, batch := n.Dial(), tn.Batch(strings.Repeat("x", size))
			near(t, "produced", rateOf(func() int {
				tn.Code(t, "producing", c.Produce(tn.At(3, tn.Produce("t", 0, -1, batch))).ErrorCode, nil)
				return size
			}), heldRate)

			c = n.Dial()
			fetch := tn.Fetch("t", tn.From(0, 0))
			fetch.SessionEpoch = 0
			near(t, "fetched", rateOf(func() int {
				resp := tn.Do[*kmsg.FetchResponse](c, fetch)
				tn.Code(t, "session", resp.ErrorCode, nil)
				tn.Equal(t, "throttled, in a session", resp.ThrottleMillis > 0 && resp.SessionID != 0, true)
				fetch.SessionID, fetch.SessionEpoch, fetch.Topics = resp.SessionID, fetch.SessionEpoch+1, nil
				return len(resp.Topics[0].Partitions[0].RecordBatches)
			}), heldRate)
		})
	}
}

func TestPipelinedProducesAreHeldWithOrWithoutAcks(t *testing.T) {
	for _, acks := range []int16{0, -1} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			setQuota(n, "producer_byte_rate", 1000, "user")
			c := n.Dial()
			for range 20 {
				c.Send(tn.Produce("t", 0, acks, tn.Batch(strings.Repeat("x", 900))))
			}
			time.Sleep(9500 * time.Millisecond)
			tn.Equal(t, "batches written", n.Offset("t", -1), 10)
		})
	}
}

func TestAPauseHoldsNoMemoryAndEndsWithItsReason(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		began := time.Now()
		overdraw := func() *tn.Conn {
			c := n.Dial()
			resp := tn.Do[*kmsg.ProduceResponse](c, tn.Produce("t", 0, -1, tn.Batch(strings.Repeat("x", 500_000))))
			tn.Equal(t, "throttled for minutes", resp.ThrottleMillis > 200_000, true)
			return c
		}
		setQuota(n, "producer_byte_rate", 1000, "user")
		c := overdraw()
		c.Send(tn.Produce("t", 0, -1, tn.Batch(strings.Repeat("x", 50_000))))
		setQuota(n, "producer_byte_rate", 1, "user=another")
		c.ExpectSilence(time.Second)
		tn.Equal(t, "request memory", n.Metric("klamm_request_memory_bytes"), 0)
		tn.Equal(t, "throttles counted", n.Metric("klamm_quota_throttled_total"), 1)
		setQuota(n, "producer_byte_rate", heldRate, "user")
		tn.Equal(t, "throttle time under the raised quota", tn.Next[*kmsg.ProduceResponse](c).ThrottleMillis, 0)

		setQuota(n, "producer_byte_rate", 1000, "user")
		c = overdraw()
		open := n.Metric("klamm_connections")
		c.Hangup()
		tn.Eventually(t, "the connection ends", func() bool { return n.Metric("klamm_connections") < open })
		setQuota(n, "producer_byte_rate", 999, "user")
		overdraw()
		c = n.Dial()
		c.Send(tn.Produce("t", 0, -1, tn.Batch(strings.Repeat("x", 50_000))))
		c.ExpectSilence(time.Second)
		tn.Equal(t, "request memory of a new connection", n.Metric("klamm_request_memory_bytes"), 0)
		n.Stop()
		tn.Equal(t, "nothing waited for a pause", time.Since(began) < 3*time.Second, true)
	})
}

func TestReplicationIsNotThrottled(t *testing.T) {
	tn.RunCluster(t, 2, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2}, "min.insync.replicas=2")
		setQuota(c.Node(1), "consumer_byte_rate", 1, "user")
		began := time.Now()
		for range 5 {
			c.Node(1).Write("t", 0, strings.Repeat("x", 10_000))
		}
		tn.Equal(t, "quick", time.Since(began) < 2*time.Second, true)
		tn.Equal(t, "throttles", c.Node(1).Metric("klamm_quota_throttled_total"), 0)
	})
}

func TestClaimingToBeAFollowerEarnsNoExemption(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		setQuota(n, "request_percentage", 0.0001, "user")
		fetch := tn.Fetch("t", tn.From(0, 0))
		fetch.ReplicaID = 2
		tn.Equal(t, "throttled", tn.Do[*kmsg.FetchResponse](n.DialFrom(strangerIP), fetch).ThrottleMillis > 0, true)
		tn.Equal(t, "throttle time with the permission", tn.Do[*kmsg.FetchResponse](n.Dial(), fetch).ThrottleMillis, 0)
	})
}

func TestAClientThatConnectsForEachRequestIsHeldAllTheSame(t *testing.T) {
	const size = 200_000
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		setQuota(n, "producer_byte_rate", heldRate, "user")
		setQuota(n, "consumer_byte_rate", heldRate, "user")
		batch := tn.Batch(strings.Repeat("x", size))
		near(t, "produced", rateOf(func() int {
			c := n.Dial()
			defer func() { _ = c.Close() }()
			tn.Code(t, "producing", c.Produce(tn.Produce("t", 0, -1, batch)).ErrorCode, nil)
			return size
		}), heldRate)
		near(t, "fetched", rateOf(func() int {
			c := n.Dial()
			defer func() { _ = c.Close() }()
			return len(c.Fetch(tn.Fetch("t", tn.From(0, 0))).RecordBatches)
		}), heldRate)
	})
}

func TestHangingUpDoesNotBringPipelinedRequestsForward(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		setQuota(n, "producer_byte_rate", 100, "user")
		c := n.Dial()
		for range 3 {
			c.Send(tn.Produce("t", 0, 0, tn.Batch(strings.Repeat("x", 900))))
		}
		_ = c.Close()
		time.Sleep(5 * time.Second)
		tn.Equal(t, "batches written at first", n.Offset("t", -1), 1)
		time.Sleep(time.Minute)
		tn.Equal(t, "batches written in the end", n.Offset("t", -1), 3)
	})
}
