package queue_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// rig is a node with the topic "t" of three partitions, to which the group "g" is assigned.
type rig struct {
	*tn.Node
	id [16]byte
}

func run(t *testing.T, test func(*testing.T, rig), settings ...string) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		r := rig{n, n.Create("t", 3)}
		n.JoinShareGroup("g", "t")
		test(t, r)
	}, append(settings, "offsets.topic.num.partitions=1", "share.coordinator.state.topic.num.partitions=1")...)
}

func (r rig) sharer(member string, partitions ...int32) *tn.Sharer {
	return r.Dial().Sharer("g", member, r.id, partitions...)
}

// takeWith fetches, and accepts offsets of the first partition in the same request.
func takeWith(s *tn.Sharer, first, last int64) string {
	p := &s.Request.Topics[0].Partitions[0]
	p.AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{{FirstOffset: first, LastOffset: last, AcknowledgeTypes: []int8{tn.Accept}}}
	defer func() { p.AcknowledgementBatches = nil }()
	return s.Take()
}

func TestOneEpochCountsFetchesAndAcknowledgements(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		const wrongEpoch, notFound = "request:INVALID_SHARE_SESSION_EPOCH", "request:SHARE_SESSION_NOT_FOUND"
		r.Write("t", 0, "a", "b", "c")
		a := r.sharer("a", 0)
		at := func(epoch int32) *tn.Sharer {
			a.Request.ShareSessionEpoch = epoch
			return a
		}
		tn.Equal(t, "opening by acknowledging", at(0).Ack(0, 0, tn.Accept), wrongEpoch)
		tn.Equal(t, "opening with acknowledgements", takeWith(at(0), 0, 0), "request:INVALID_REQUEST")
		tn.Equal(t, "without a session", []string{at(1).Take(), at(-1).Take()}, []string{notFound, notFound})
		tn.Equal(t, "opening", at(0).Take(), "0:0-2#1")
		tn.Equal(t, "skipping", []string{at(2).Take(), at(-2).Ack(0, 0, tn.Accept)}, []string{wrongEpoch, wrongEpoch})
		tn.Equal(t, "in order", []string{at(1).Ack(0, 0, tn.Accept), a.Take()}, []string{"", ""})
		tn.Equal(t, "repeating", at(2).Take(), wrongEpoch)
		tn.Equal(t, "closing", takeWith(at(-1), 1, 1), "")
		tn.Equal(t, "after closing", at(3).Take(), notFound)
		b := r.sharer("b", 0)
		b.Ask(time.Second)
		tn.Equal(t, "what was not accepted", b.Got(), "0:2-2#2")
	})
}

func TestABadAcknowledgementChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, "a", "b", "c")
		a, b := r.sharer("a", 0), r.sharer("b", 0)
		tn.Equal(t, "taken", []string{a.Take(), b.Take()}, []string{"0:0-2#1", ""})
		tn.Equal(t, "another's", takeWith(b, 0, 0), "ack:INVALID_RECORD_STATE")
		tn.Equal(t, "one of its own", a.Ack(1, 1, tn.Accept), "")
		tn.Equal(t, "with one that it no longer holds", a.Ack(0, 2, tn.Accept), "INVALID_RECORD_STATE")
		tn.Equal(t, "too few types", a.Ack(0, 2, tn.Accept, tn.Accept), "INVALID_REQUEST")
		tn.Equal(t, "renewing unannounced", a.Ack(0, 0, tn.Renew), "INVALID_REQUEST")
		renewal := a.Acknowledgement(0, 0, tn.Renew)
		renewal.IsRenewAck = true
		tn.Equal(t, "renewing", a.Acknowledge(renewal), "")
		tn.Equal(t, "releasing", a.Ack(0, 0, tn.Release), "")
		tn.Equal(t, "again", b.Take(), "0:0-0#2")
		a.Request.Topics[0].TopicID[0]++
		tn.Equal(t, "of no topic", a.Ack(0, 0, tn.Accept), "UNKNOWN_TOPIC_ID")
	})
}

func TestAHolderThatHangsUpReleasesItsRecordsAtOnce(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		for i, waiting := range []bool{false, true} {
			p := int32(i)
			r.Write("t", p, "a")
			a, b := r.sharer("a", p), r.sharer("b", p)
			a.Take()
			if waiting {
				a.Request.MinBytes = 1000 // Else its wait is cut short.
				a.Ask(5 * time.Second)
			}
			b.Ask(20 * time.Second)
			b.ExpectSilence(time.Second)
			began := time.Now()
			a.Hangup()
			tn.Equal(t, "released", b.Got(), []string{"0:0-0#2", "1:0-0#2"}[i])
			tn.Equal(t, "at once", time.Since(began) < time.Second, true)
			tn.Equal(t, "accepting", b.Ack(0, 0, tn.Accept), "")
		}
	})
}

func TestASessionOpenedAnewOutlivesItsOldConnection(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, "a")
		old, fresh := r.sharer("a", 0), r.sharer("a", 1)
		old.Take()
		fresh.Take()
		old.Hangup()
		time.Sleep(time.Second)
		b := r.sharer("b", 0)
		tn.Equal(t, "still held", []string{fresh.Take(), b.Take()}, []string{"", ""})
		fresh.Hangup()
		b.Ask(time.Second)
		tn.Equal(t, "released with the new connection", b.Got(), "0:0-0#2")
	})
}

func TestAnExpiredLockWakesAFetchUntilTheDeliveryLimit(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, "a")
		a, b := r.sharer("a", 0), r.sharer("b", 0)
		a.Take()
		b.Ask(40 * time.Second)
		tn.Equal(t, "expired", b.Got(), "0:0-0#2")
		a.Ask(40 * time.Second)
		tn.Equal(t, "past the limit", a.Got(), "")
		for name, want := range map[string]int{"expired_total": 2, "redelivered_total": 1, "archived_total": 1, "backlog_records": 0, "sessions": 2} {
			tn.Equal(t, name, r.Metric("klamm_queue_"+name), want)
		}
	}, "group.share.delivery.count.limit=2")
}

func TestSessionsAreLimitedAndEndWhenIdle(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		a, b := r.sharer("a", 0), r.sharer("b", 0)
		a.Take()
		b.Ask(2 * time.Second)
		b.ExpectSilence(time.Second)
		tn.Equal(t, "over the limit", b.Got(), "request:SHARE_SESSION_LIMIT_REACHED")
		for range 12 {
			time.Sleep(time.Minute)
			a.Ping()
		}
		synctest.Wait()
		tn.Equal(t, "idle", a.Take(), "request:SHARE_SESSION_NOT_FOUND")
		tn.Equal(t, "open partitions", r.Metric("klamm_queue_partitions"), 0)
		tn.Equal(t, "in its place", r.sharer("b", 0).Take(), "")
	}, "group.share.max.share.sessions=1", "group.share.max.size=1")
}

func TestASessionDoesNotExistForAnotherPrincipal(t *testing.T) {
	run(t, func(t *testing.T, r rig) {
		r.Write("t", 0, "a")
		own, other := r.DialAs("alice").Sharer("g", "a", r.id, 0), r.DialAs("bob").Sharer("g", "a", r.id, 0)
		own.Take()
		other.Request.ShareSessionEpoch = 1
		tn.Equal(t, "its epoch", other.Ack(0, 0, tn.Accept), "request:SHARE_SESSION_NOT_FOUND")
		other.Request.ShareSessionEpoch = 0
		tn.Equal(t, "its member id", []string{other.Take(), other.Ack(0, 0, tn.Accept)}, []string{"", "INVALID_RECORD_STATE"})
		tn.Equal(t, "the owner", own.Ack(0, 0, tn.Accept), "")
	}, tn.Secured("allow.everyone.if.no.acl.found=true")...)
}
