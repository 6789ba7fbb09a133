package queue_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestPartitionsTakeTurnsWithinTheLimits(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		for p := range int32(3) {
			r.Write("t", p, "a", "b", "c")
		}
		a := r.sharer("a", 0, 1, 2)
		a.Request.MaxRecords, a.Request.ShareAcquireMode = 1, 1
		got := []string{a.Take(), a.Take(), a.Take()}
		slices.Sort(got)
		tn.Equal(t, "one record", got, []string{"0:0-0#1", "1:0-0#1", "2:0-0#1"})
		a.Request.MaxRecords, a.Request.MaxBytes = 100, 1
		tn.Equal(t, "partitions for one byte", strings.Count(a.Take(), ":1-2#1"), 1)
		a.Request.MaxBytes = 1 << 20
		tn.Equal(t, "the other partitions", strings.Count(a.Take(), ":1-2#1"), 2)
		tn.Equal(t, "counted as fetched", r.Metric("klamm_topic_fetched_bytes_total") >= 3*len(tn.Batch("a", "b", "c")), true)
	})
}

func TestAFetchWaitsOnEveryPartitionOfItsSession(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		a := r.sharer("a", 0, 1, 2)
		a.Take()
		a.Request.Topics, a.Request.ForgottenTopicsData = nil, []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: r.id, Partitions: []int32{1}}}
		a.Ask(time.Minute)
		r.Write("t", 1, "forgotten")
		a.ExpectSilence(time.Second)
		r.Write("t", 2, "a")
		tn.Equal(t, "woken", a.Got(), "2:0-0#1")
		a.Request.ForgottenTopicsData[0].Partitions[0] = 2
		a.Ask(time.Minute)
		a.ExpectSilence(time.Second)
		began := time.Now()
		r.Delete("t")
		tn.Equal(t, "deleted", strings.Contains(a.Got(), "UNKNOWN_TOPIC_ID") || strings.Contains(a.Take(), "UNKNOWN_TOPIC_ID"), true)
		tn.Equal(t, "at once", time.Since(began) < time.Second, true)
		tn.Equal(t, "open partitions", r.Metric("klamm_queue_partitions"), 0)
	})
}

func TestAKnownErrorDoesNotEndTheWaitForOtherPartitions(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		a := r.sharer("a", 0, 9)
		for _, wait := range []time.Duration{0, 3 * time.Second} {
			began := time.Now()
			a.Ask(3 * time.Second)
			tn.Equal(t, "error", a.Got(), "UNKNOWN_TOPIC_OR_PARTITION")
			tn.Equal(t, "wait", time.Since(began).Truncate(time.Second), wait)
		}
	})
}

func TestMinBytesIsAwaitedBeforeAnythingIsLocked(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		a := r.sharer("a", 0)
		a.Take()
		a.Request.MinBytes = 1000
		r.Write("t", 0, "a")
		a.Ask(10 * time.Second)
		a.ExpectSilence(time.Second)
		tn.Equal(t, "held meanwhile", r.Metric("klamm_queue_in_flight_records"), 0)
		began := time.Now()
		r.Write("t", 0, strings.Repeat("b", 1000))
		tn.Equal(t, "enough", a.Got(), "0:0-1#1")
		tn.Equal(t, "at once", time.Since(began) < time.Second, true)
		r.Write("t", 0, "c")
		a.Ack(0, 1, tn.Accept)
		a.Ask(2 * time.Second)
		a.ExpectSilence(time.Second)
		tn.Equal(t, "what there is in the end", a.Got(), "0:2-2#1")
	})
}

func TestAFetchThatOnlyItsOwnAcknowledgementsCanServeReturnsEarly(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, slices.Repeat([]string{"a"}, 100)...)
		r.Write("t", 0, "b")
		a := r.sharer("a", 0)
		tn.Equal(t, "all the locks", a.Take(), "0:0-99#1")
		fetches := 0
		for began := time.Now(); time.Since(began) < 20*time.Second; fetches++ {
			asked := time.Now()
			a.Ask(5 * time.Second)
			tn.Equal(t, "blocked", a.Got(), "")
			if waited := time.Since(asked); waited > asked.Sub(began)/8+50*time.Millisecond {
				t.Fatalf("a fetch waited %s, %s after the last records", waited, asked.Sub(began))
			}
		}
		tn.Equal(t, "few fetches", fetches < 100, true)
		tn.Equal(t, "with the acknowledgements", takeWith(a, 0, 99), "0:100-100#1")
	}, "group.share.partition.max.record.locks=100")
}

func TestAFetchOfASessionThatHoldsRecordsLetsItAcknowledge(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, "a")
		a := r.sharer("a", 0)
		a.Take()
		for _, want := range []time.Duration{0, 5 * time.Second} {
			began := time.Now()
			a.Ask(5 * time.Second)
			tn.Equal(t, "records", a.Got(), "")
			tn.Equal(t, "wait", time.Since(began).Truncate(100*time.Millisecond), want)
			a.Ack(0, 0, tn.Accept)
		}
	})
}

func TestAFollowerNamesTheLeader(t *testing.T) {
	tn.RunCluster(t, 2, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2})
		follower := c.Node(2)
		a := follower.Dial().Sharer("g", "a", follower.Image().Topic("t").ID, 0)
		a.Ask(time.Minute)
		fetched := tn.Next[*kmsg.ShareFetchResponse](a.Conn)
		p := fetched.Topics[0].Partitions[0]
		tn.Code(t, "fetching", p.ErrorCode, kerr.NotLeaderForPartition)
		tn.Equal(t, "leader", []int32{p.CurrentLeader.LeaderID, fetched.NodeEndpoints[0].NodeID}, []int32{1, 1})
		acked := tn.Do[*kmsg.ShareAcknowledgeResponse](a.Conn, a.Acknowledgement(0, 0, tn.Accept))
		q := acked.Topics[0].Partitions[0]
		tn.Code(t, "acknowledging", q.ErrorCode, kerr.NotLeaderForPartition)
		tn.Equal(t, "leader", []int32{q.CurrentLeader.LeaderID, acked.NodeEndpoints[0].NodeID}, []int32{1, 1})
	})
}

func TestAFetchGivenUpWhileTheStoreIsSlowUsesUpNoDelivery(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		a, b := r.sharer("a", 0), r.sharer("b", 0)
		a.Take()
		r.Write("t", 0, "a")
		tn.Equal(t, "first", a.Take(), "0:0-0#1")
		r.Write("t", 0, "b")
		syncs := r.HoldSyncs("__share_group_state")
		a.Hangup() // The release is a write, behind which the next fetch waits.
		time.Sleep(time.Millisecond)
		b.Ask(time.Second)
		b.ExpectSilence(time.Second)
		b.Hangup()
		time.Sleep(time.Millisecond)
		syncs.Release()
		time.Sleep(time.Second)
		tn.Equal(t, "afterwards", r.sharer("c", 0).Take(), "0:0-0#2 0:1-1#1")
	})
}
