package deadletter_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
	"github.com/klamm-io/klamm/internal/queue/deadletter/header"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/wire"
)

const enabled = "errors.deadletterqueue.group.enable=true"

var copying = config.ShareGroup{DeadLetterTopic: "dlq.t", CopyDeadLetters: true, DeliveryLimit: 5}

func dialFrom(n *tn.Node) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) { return n.Host().Dial(ctx, "tcp", address) }
}

// send sends letters of group g from a partition that n leads.
func send(n *tn.Node, settings config.ShareGroup, topic string, partition int32, letters ...deadletter.Letter) error {
	w := deadletter.NewWriter(deadletter.Config{
		NodeID: n.Settings().Broker().NodeID, Replicas: n.Replicas(), Listener: "PLAINTEXT", Dial: dialFrom(n),
		Create: func(ctx context.Context, topic string, settings ...string) error {
			return n.CreateTopic(ctx, topic, -1, -1, settings...)
		},
	})
	defer w.Close()
	log, err := source.NewReader(n.Replicas()).Open(metadata.PartitionKey{Topic: n.Image().Topic(topic).ID, Index: partition})
	if err != nil {
		return err
	}
	return w.Send(n.TB.Context(), "g", settings, log, letters)
}

func rejected(first, last int64) (letters []deadletter.Letter) {
	for offset := first; offset <= last; offset++ {
		letters = append(letters, deadletter.Letter{Offset: offset, Deliveries: 1})
	}
	return letters
}

// received returns what is committed in a partition of dlq.t, which n leads.
func received(n *tn.Node, partition int32) (records []record.Record) {
	log, err := source.NewReader(n.Replicas()).Open(metadata.PartitionKey{Topic: n.Image().Topic("dlq.t").ID, Index: partition})
	tn.Equal(n.TB, "opening", err, nil)
	if bounds, _ := log.Bounds(); bounds.HighWatermark > 0 {
		records, err = log.Records(source.Run{Last: bounds.HighWatermark - 1})
		tn.Equal(n.TB, "reading", err, nil)
	}
	return records
}

func headers(r record.Record) (lines []string) {
	for _, h := range r.Headers {
		lines = append(lines, h.Key+"="+string(h.Value))
	}
	return lines
}

func valueOf(r record.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

func refused(t *testing.T, err error, remedy string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), remedy) {
		t.Fatalf("got %v, want an error that names %s", err, remedy)
	}
}

func TestALetterHasItsRecordAndKafkasHeaders(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 4)
		n.Create("dlq.t", 2, enabled)
		n.Client().Produce(tn.Produce("t", 3, -1, tn.Build(record.BuildOptions{Codec: record.LZ4}, record.Record{
			Timestamp: time.Now().UnixMilli(), Key: []byte("k"), Value: []byte("v"),
			Headers: []record.Header{{Key: header.Topic, Value: []byte("forged")}, {Key: "trace", Value: []byte("7")}, {Key: header.Omitted}},
		})))
		time.Sleep(time.Second)
		tn.Equal(t, "error", send(n, copying, "t", 3, rejected(0, 0)...), nil)
		pointing := config.ShareGroup{DeadLetterTopic: "dlq.t", DeliveryLimit: 5}
		tn.Equal(t, "error", send(n, pointing, "t", 3,
			deadletter.Letter{Deliveries: 2, Cause: deadletter.Exhausted},
			deadletter.Letter{Deliveries: 5, Cause: deadletter.Rejected},
			deadletter.Letter{Deliveries: 5, Cause: deadletter.Unknown},
			deadletter.Letter{Deliveries: 4, Cause: deadletter.Unknown}), nil)

		story := func(deliveries, message string) []string {
			return []string{
				"__dlq.errors.topic=t", "__dlq.errors.partition=3", "__dlq.errors.offset=0", "__dlq.errors.group=g",
				"__dlq.errors.delivery.count=" + deliveries, "__dlq.errors.message=" + message,
			}
		}
		const byClient, exhausted = "Offset rejected by client.", "Offset delivery count exceeded the threshold."
		got := received(n, 1)
		tn.Equal(t, "copy", string(got[0].Key)+string(got[0].Value), "kv")
		tn.Equal(t, "time", got[0].Timestamp, time.Now().UnixMilli())
		tn.Equal(t, "headers", headers(got[0]), append([]string{"trace=7"}, story("1", byClient)...))
		for i, want := range [][]string{story("2", exhausted), story("5", byClient), story("5", exhausted), story("4", byClient)} {
			tn.Equal(t, "headers", headers(got[i+1]), want)
			tn.Equal(t, "has a payload", got[i+1].Key != nil || got[i+1].Value != nil, false)
		}
	})
}

func TestEachGuardNamesItsRemedy(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, "a")
		try := func(topic string) error {
			return send(n, config.ShareGroup{DeadLetterTopic: topic}, "t", 0, rejected(0, 0)...)
		}
		refused(t, try("dlq.t"), "create it with "+enabled)
		n.Create("dlq.t", 1)
		refused(t, try("dlq.t"), "set "+enabled)
		n.Create("payments", 1, enabled)
		refused(t, try("payments"), "errors.deadletterqueue.topic.name.prefix")
		n.Create("dlq.compact", 1, enabled, "cleanup.policy=compact")
		refused(t, try("dlq.compact"), "cleanup.policy=delete")
		n.Create("dlq.tiny", 1, enabled, "max.message.bytes=100")
		refused(t, try("dlq.tiny"), "raise max.message.bytes")

		n.Set(kmsg.ConfigResourceTypeBroker, "", "errors.deadletterqueue.auto.create.topics.enable=true")
		refused(t, try("other"), "errors.deadletterqueue.topic.name.prefix")
		tn.Equal(t, "created without the prefix", n.Image().Topic("other") != nil, false)
		refused(t, try("dlq.t"), "set "+enabled)
		tn.Equal(t, "to a new topic", try("dlq.new"), nil)
		n.Set(kmsg.ConfigResourceTypeBroker, "", "errors.deadletterqueue.topic.name.prefix=")
		tn.Equal(t, "with no prefix", try("payments"), nil)
		refused(t, try("__mine"), "start with __")
		for topic, want := range map[string]int64{"dlq.t": 0, "dlq.new": 1, "payments": 1} {
			tn.Equal(t, "letters in "+topic, n.Offset(topic, -1), want)
		}
	})
}

func TestARecordThatCannotBeCopiedStillGetsALetter(t *testing.T) {
	noise := make([]byte, 2000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	values := []string{"removed", "a", string(noise), "b", strings.Repeat("z", 2000), string(noise[:600]), string(noise[:600])}
	// In an uncompressed topic, it is the leader that finds the compressed letter too large.
	for codec, repetitive := range map[string]string{"producer": values[4], "uncompressed": ""} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			n.Create("dlq.t", 1, enabled, "max.message.bytes=1000", "compression.type="+codec)
			n.Write("t", 0, values...)
			tn.Do[*kmsg.DeleteRecordsResponse](n.Client(), tn.DeleteRecords("t", 1))
			tn.Equal(t, "error", send(n, copying, "t", 0, rejected(0, 6)...), nil)
			got := received(n, 0)
			for i, want := range []string{"", "a", "", "b", repetitive, values[5], values[6]} {
				tn.Equal(t, "offset", valueOf(got[i], header.Offset), fmt.Sprint(i))
				tn.Equal(t, "value", string(got[i].Value), want)
				tn.Equal(t, "says that it is omitted", valueOf(got[i], header.Omitted) != "", want == "")
			}
			tn.Equal(t, "reason", valueOf(got[0], header.Omitted), "the record is no longer in its topic")
			tn.Equal(t, "reason", valueOf(got[2], header.Omitted), "the record is too large for the dead-letter topic")
		})
	}
}

func TestManyLettersArriveOnceAndInOrder(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Create("dlq.t", 1, enabled)
		values := make([]string, 1300)
		for i := range values {
			values[i] = fmt.Sprint(i)
		}
		n.Write("t", 0, values...)
		letters := append(rejected(0, 40), rejected(45, 1299)...)
		tn.Equal(t, "error", send(n, copying, "t", 0, letters...), nil)
		got := received(n, 0)
		tn.Equal(t, "letters", len(got), len(letters))
		for i, l := range letters {
			tn.Equal(t, "value", string(got[i].Value), values[l.Offset])
		}
	})
}

func TestALetterFromItsOwnTopicIsNotWrittenAgain(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("dlq.t", 1, enabled)
		n.Write("dlq.t", 0, "a")
		tn.Equal(t, "error", send(n, copying, "dlq.t", 0, rejected(0, 0)...), nil)
		tn.Equal(t, "records", len(received(n, 0)), 1)
	})
}

func TestAnotherBrokerChecksTheGuardsAndWaitsForTheCommit(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		from, to := c.Node(1), c.Node(2)
		c.Create("t", []int32{1})
		c.Create("dlq.t", []int32{2, 3}, enabled, "min.insync.replicas=2")
		from.Write("t", 0, "a", "b")
		tn.Equal(t, "error", send(from, copying, "t", 0, rejected(0, 1)...), nil)
		tn.Equal(t, "committed", to.Committed("dlq.t"), []string{"a", "b"})

		to.Set(kmsg.ConfigResourceTypeBroker, "2", "errors.deadletterqueue.topic.name.prefix=dead.")
		refused(t, send(from, copying, "t", 0, rejected(0, 0)...), `must start with "dead."`)
		to.Set(kmsg.ConfigResourceTypeBroker, "2", "errors.deadletterqueue.topic.name.prefix=dlq.")

		c.Isolate(c.Node(3))
		refused(t, send(from, copying, "t", 0, rejected(0, 0)...), "may still")
		tn.Equal(t, "committed", to.Committed("dlq.t"), []string{"a", "b"})
	})
}

func TestALeaderRefusesBadParcelsOneByOne(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		plain, guarded := metadata.PartitionKey{Topic: n.Create("dlq.plain", 1)}, metadata.PartitionKey{Topic: n.Create("dlq.t", 1, enabled)}
		batch := tn.Batch("a")
		tests := []struct {
			link.Parcel
			want *kerr.Error
		}{
			{link.Parcel{To: plain, Batch: batch}, kerr.InvalidConfig},
			{link.Parcel{Batch: batch}, kerr.UnknownTopicID},
			{link.Parcel{To: metadata.PartitionKey{Topic: guarded.Topic, Index: -1}, Batch: batch}, kerr.UnknownTopicOrPartition},
			{link.Parcel{To: guarded}, kerr.CorruptMessage},
			{link.Parcel{To: guarded, Batch: batch[:len(batch)-1]}, kerr.CorruptMessage},
			{link.Parcel{To: guarded, Batch: tn.Sequenced(7, 0, 0, "b")}, kerr.InvalidRecord},
			{link.Parcel{To: guarded, Batch: batch}, nil},
		}
		var parcels []link.Parcel
		for _, test := range tests {
			parcels = append(parcels, test.Parcel)
		}
		client := wire.NewClient(wire.ClientConfig{Dial: dialFrom(n), Address: n.Addresses()[0].Advertised})
		defer client.Close()
		errs, err := link.SendLetters(t.Context(), client, parcels)
		tn.Equal(t, "error", err, nil)
		for i, test := range tests {
			tn.Code(t, fmt.Sprint("parcel ", i), kafkaerr.Code(errs[i]), test.want)
		}
		tn.Equal(t, "committed", n.Committed("dlq.t"), []string{"a"})
	})
}
