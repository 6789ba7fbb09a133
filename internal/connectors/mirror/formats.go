package mirror

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
)

const (
	// formatVersion starts the value of a checkpoint or heartbeat.
	formatVersion = 0
	// spanHeader extends an offset sync in a way that MirrorMaker ignores. It holds
	// the length of the span that the sync ends, and the id of the target's topic.
	spanHeader     = "klamm.span"
	spanHeaderSize = 8 + len(kadm.TopicID{})
)

// offsetSync says where some records of a partition of the source went.
type offsetSync struct {
	partition connect.TopicPartition
	span      span
	// copyID is zero if it is not known.
	copyID kadm.TopicID
}

func appendPartition(b []byte, p connect.TopicPartition) []byte {
	return kbin.AppendInt32(kbin.AppendString(b, p.Topic), p.Partition)
}

func (s offsetSync) record(topic string) *kgo.Record {
	last := s.span.length - 1
	return &kgo.Record{
		Topic:   topic,
		Key:     appendPartition(nil, s.partition),
		Value:   kbin.AppendInt64(kbin.AppendInt64(nil, s.span.source+last), s.span.target+last),
		Headers: []kgo.RecordHeader{{Key: spanHeader, Value: append(kbin.AppendInt64(nil, s.span.length), s.copyID[:]...)}},
	}
}

func parseOffsetSync(r *kgo.Record) (s offsetSync, ok bool) {
	key, value := kbin.Reader{Src: r.Key}, kbin.Reader{Src: r.Value}
	s.partition = connect.TopicPartition{Topic: key.String(), Partition: key.Int32()}
	source, target, length := value.Int64(), value.Int64(), int64(1)
	for _, h := range r.Headers {
		if h.Key == spanHeader && len(h.Value) == spanHeaderSize {
			length, s.copyID = int64(binary.BigEndian.Uint64(h.Value)), kadm.TopicID(h.Value[8:])
		}
	}
	s.span = span{source: source - length + 1, target: target - length + 1, length: length}
	return s, key.Ok() && value.Ok() && length > 0 && length-1 <= min(source, target) && max(source, target) < math.MaxInt64
}

// checkpoint is a group's offset on both sides. Its partition is the target's.
type checkpoint struct {
	group          string
	partition      connect.TopicPartition
	source, target int64
	metadata       string
}

func (c checkpoint) record(topic string) connect.SourceRecord {
	value := kbin.AppendInt64(kbin.AppendInt64(kbin.AppendInt16(nil, formatVersion), c.source), c.target)
	return ownRecord(topic, appendPartition(kbin.AppendString(nil, c.group), c.partition), kbin.AppendString(value, c.metadata), time.Now(),
		connect.Fields{"group": connect.String(c.group), "topic": connect.String(c.partition.Topic), "partition": connect.Int64(c.partition.Partition)})
}

func heartbeatRecord(source, target string, now time.Time) connect.SourceRecord {
	return ownRecord(heartbeatsTopic, kbin.AppendString(kbin.AppendString(nil, source), target),
		kbin.AppendInt64(kbin.AppendInt16(nil, formatVersion), now.UnixMilli()), now,
		connect.Fields{"sourceClusterAlias": connect.String(source), "targetClusterAlias": connect.String(target)})
}

// ownRecord is a record of the mirror's own making. Its position is never read, but MirrorMaker stores one.
func ownRecord(topic string, key, value []byte, now time.Time, partition connect.Fields) connect.SourceRecord {
	return connect.SourceRecord{
		Record:   connect.Record{Topic: topic, Partition: new(int32(0)), Key: verbatim(key), Value: verbatim(value), Time: now},
		Position: connect.Position{Partition: partition, Offset: connect.Fields{"offset": connect.Int64(0)}},
	}
}
