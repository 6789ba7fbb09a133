package replica_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// consumer fetches the topic "t" in a session.
type consumer struct {
	*tn.Conn
	t *testing.T
	// template gives every request its limits and version.
	template *kmsg.FetchRequest
	topicID  [16]byte
	id       int32
	epoch    int32
}

func newConsumer(t *testing.T, n *tn.Node) *consumer {
	t.Helper()
	return &consumer{Conn: n.Dial(), t: t, template: tn.Fetch("t")}
}

func (c *consumer) request(changes ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := *c.template
	req.SessionID, req.SessionEpoch = c.id, c.epoch
	if len(changes) > 0 {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: "t", TopicID: c.topicID, Partitions: changes}}
	}
	return &req
}

// receive returns the next reply's partitions, each as its index and then its values or error.
func (c *consumer) receive() string {
	c.t.Helper()
	resp := tn.Next[*kmsg.FetchResponse](c.Conn)
	if resp.ErrorCode != 0 {
		return kerr.TypedErrorForCode(resp.ErrorCode).Message
	}
	c.id, c.epoch = resp.SessionID, c.epoch+1
	var parts []string
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			news := strings.Join(tn.Values(c.t, p.RecordBatches), "")
			if p.ErrorCode != 0 {
				news = kerr.TypedErrorForCode(p.ErrorCode).Message
			}
			parts = append(parts, fmt.Sprintf("%d:%s", p.Partition, news))
		}
	}
	return strings.Join(parts, " ")
}

func (c *consumer) expect(want string, changes ...kmsg.FetchRequestTopicPartition) {
	c.t.Helper()
	c.Send(c.request(changes...))
	tn.Equal(c.t, "reply", c.receive(), want)
}

func TestIncrementalFetchesReturnOnlyNews(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		c := newConsumer(t, n)
		c.expect("0: 1:", tn.From(0, 0), tn.From(1, 0))
		c.expect("")
		n.Write("t", 0, "a")
		c.expect("0:a")
		c.expect("0:a") // The client has not moved on.
		c.expect("", tn.From(0, 1))
		tn.Do[kmsg.Response](n.Client(), tn.DeleteRecords("t", 1))
		c.expect("0:")
		c.expect("1:OFFSET_OUT_OF_RANGE", tn.From(1, 1))
		c.expect("1:OFFSET_OUT_OF_RANGE")
		c.expect("1:", tn.From(1, 0))
		c.expect("")

		c.template.MaxWaitMillis = 60_000
		c.Send(c.request())
		c.ExpectSilence(time.Second)
		n.Write("t", 1, "b")
		tn.Equal(t, "reply", c.receive(), "1:b")
	})
}

func TestPartitionsTakeTurnsUnderATightLimit(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 3)
		for i, value := range "abcdef" {
			n.Write("t", int32(i%3), string(value))
		}
		c := newConsumer(t, n)
		c.template.MaxBytes = 1
		c.expect("0:a 1: 2:", tn.From(0, 0), tn.From(1, 0), tn.From(2, 0))
		c.expect("1:b", tn.From(0, 1))
		c.expect("2:c", tn.From(1, 1))
		c.expect("0:d", tn.From(2, 1))
		c.expect("1:e", tn.From(0, 2))
		c.expect("2:f", tn.From(1, 2))
		c.expect("", tn.From(2, 2))
	})
}

func TestForgottenPartitionsAreSilentUntilAddedAgain(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		n.Write("t", 0, "a")
		c := newConsumer(t, n)
		c.expect("0:a 1:", tn.From(0, 0), tn.From(1, 0))
		n.Write("t", 0, "b")
		c.template.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{0, 9}}}
		c.expect("")
		c.template.ForgottenTopics = nil
		n.Write("t", 0, "c")
		c.expect("")
		c.expect("0:bc", tn.From(0, 1))
	})
}

func TestMisusedSessionsAreRefused(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		c := newConsumer(t, n)
		c.expect("0:", tn.From(0, 0))
		stranger, early, byID := *c, *c, *c
		stranger.id, early.epoch, byID.template = c.id+1, 2, tn.At(13, tn.Fetch("t"))
		stranger.expect("FETCH_SESSION_ID_NOT_FOUND")
		early.expect("INVALID_FETCH_SESSION_EPOCH")
		byID.expect("FETCH_SESSION_TOPIC_ID_ERROR")

		c.template.MaxWaitMillis = 5000
		c.Send(c.request())
		synctest.Wait()
		rival := newConsumer(t, n)
		rival.id, rival.epoch = c.id, 2
		rival.expect("INVALID_FETCH_SESSION_EPOCH")
		rival.epoch = replica.NoSession
		rival.expect("")
		tn.Equal(t, "reply to the fetch under way", c.receive(), "")
		c.expect("FETCH_SESSION_ID_NOT_FOUND")
	})
}

func TestOnlyIdleSessionsLoseTheirSlots(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		open := func() *consumer {
			c := newConsumer(t, n)
			c.expect("0:", tn.From(0, 0))
			return c
		}
		idle, active := open(), open()
		tn.Equal(t, "id with no slot free", open().id, 0)
		time.Sleep(90 * time.Second)
		active.expect("")
		time.Sleep(90 * time.Second)
		tn.Equal(t, "got the idle one's slot", open().id != 0, true)
		idle.expect("FETCH_SESSION_ID_NOT_FOUND")
		active.expect("")
		time.Sleep(13 * time.Minute)
		tn.Equal(t, "sessions", n.Metric("klamm_fetch_sessions"), 0)
	}, "max.incremental.fetch.session.cache.slots=2")
}

func TestSessionsOnARecreatedTopic(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		byName, byID := newConsumer(t, n), newConsumer(t, n)
		byID.template.Version, byID.topicID = 13, n.Create("t", 1)
		byName.expect("0:", tn.From(0, 0))
		byID.expect("0:", tn.From(0, 0))
		n.Delete("t")
		byName.expect("0:UNKNOWN_TOPIC_OR_PARTITION")
		byID.expect("0:UNKNOWN_TOPIC_ID")
		n.Create("t", 1)
		byName.expect("0:")
		n.Write("t", 0, "new")
		byName.expect("0:new")
		byID.expect("0:INCONSISTENT_TOPIC_ID")
	})
}

// Virtual time moves only when everything waits, so a missed wake-up shows as time gone by.
func TestConcurrentSessionsSeeEveryRecordWithoutWaitingOutAPoll(t *testing.T) {
	const partitions, records = 4, 100
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", partitions)
		began := time.Now()
		var running sync.WaitGroup
		for i := range int32(partitions) {
			writer, reader := n.Dial(), newConsumer(t, n)
			running.Go(func() {
				for offset := range records {
					tn.Code(t, "write", writer.Produce(tn.Produce("t", i, -1, tn.Batch(strconv.Itoa(offset)))).ErrorCode, nil)
				}
			})
			reader.template.MaxWaitMillis, reader.template.MaxBytes = 60_000, 1+200*i
			running.Go(func() { reader.readAll(partitions, records) })
		}
		for i := range 20 {
			n.Set(kmsg.ConfigResourceTypeTopic, "t", "klamm.durability="+[]string{"fsync", "replicated"}[i%2])
		}
		running.Wait()
		tn.Equal(t, "virtual wait", time.Since(began), 0)
		tn.Equal(t, "sessions", n.Metric("klamm_fetch_sessions"), partitions)
	})
}

// readAll reads records whose values are their offsets, and now and then opens its session anew.
func (c *consumer) readAll(partitions, records int) {
	next := make([]int64, partitions)
	var changes []kmsg.FetchRequestTopicPartition
	for left := partitions * records; left > 0; {
		if c.epoch %= 25; c.epoch == replica.OpenSession {
			changes = nil
			for i, offset := range next {
				changes = append(changes, tn.From(int32(i), offset))
			}
		}
		resp := tn.Do[*kmsg.FetchResponse](c.Conn, c.request(changes...))
		tn.Code(c.t, "fetch", resp.ErrorCode, nil)
		c.id, c.epoch, changes = resp.SessionID, c.epoch+1, nil
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				for _, value := range tn.Values(c.t, p.RecordBatches) {
					tn.Equal(c.t, "value", value, strconv.FormatInt(next[p.Partition], 10))
					next[p.Partition]++
					left--
				}
				changes = append(changes, tn.From(p.Partition, next[p.Partition]))
			}
		}
	}
}
