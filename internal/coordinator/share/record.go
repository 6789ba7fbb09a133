package share

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// The kinds of record, with which a key starts.
const snapshotKind, updateKind = 0, 1

// rangeBytes is what a range takes in a record or a request.
const rangeBytes = 20

// Stored is a record of the topic: Kafka's ShareSnapshot or ShareUpdate.
type Stored struct {
	Key Key
	// A tombstone is a snapshot that is Deleted, and has nothing but its key.
	Snapshot, Deleted          bool
	SnapshotEpoch, LeaderEpoch int32
	// Only a snapshot has StateEpoch and the times, which are in milliseconds.
	State
	CreatedAt, WrittenAt int64
}

func (st *Stored) encode() coordinator.Record {
	kind := int16(updateKind)
	if st.Snapshot {
		kind = snapshotKind
	}
	key := kbin.AppendInt32(kbin.AppendUuid(codec.Key(kind, st.Key.Group, "", false), st.Key.Topic), st.Key.Partition)
	if st.Deleted {
		return coordinator.Record{Key: key}
	}
	value := kbin.AppendInt32(codec.NewValue(), st.SnapshotEpoch)
	if st.Snapshot {
		value = kbin.AppendInt32(value, st.StateEpoch)
	}
	value = kbin.AppendInt64(kbin.AppendInt32(value, st.LeaderEpoch), st.Start)
	if st.Snapshot {
		value = kbin.AppendInt64(kbin.AppendInt64(value, st.CreatedAt), st.WrittenAt)
	}
	value = codec.AppendList(value, st.Ranges, func(dst []byte, r Range) []byte {
		dst = kbin.AppendInt64(kbin.AppendInt64(dst, r.First), r.Last)
		return append(kbin.AppendInt16(kbin.AppendInt8(dst, int8(r.Fate)), r.Deliveries), codec.NoTags)
	})
	if st.Snapshot && st.Start >= 0 {
		return coordinator.Record{Key: key, Value: codec.AppendTags(value, kbin.AppendInt32(nil, st.settled()))}
	}
	return coordinator.Record{Key: key, Value: append(value, codec.NoTags)}
}

// Decode reads a record of the topic. known is false for a kind that this version does not have.
func Decode(r coordinator.Record) (st Stored, known bool, err error) {
	key := kbin.Reader{Src: r.Key}
	kind := key.Int16()
	if kind != snapshotKind && kind != updateKind {
		return st, false, nil
	}
	st = Stored{Key: Key{key.String(), key.Uuid(), key.Int32()}, Snapshot: kind == snapshotKind, Deleted: r.Value == nil}
	if !key.Ok() {
		return st, true, errors.New("the key of a share partition is cut short")
	}
	if err := codec.Parse(kind, st.Key.Group, false, nil, r.Value, st.readValue); err != nil {
		return st, true, err
	}
	if err := checkRanges(st.Ranges); err != nil {
		return st, true, fmt.Errorf("share partition %s: %w", st.Key, err)
	}
	return st, true, nil
}

func (st *Stored) readValue(_ string, in *codec.Reader) {
	if in == nil {
		return
	}
	if st.SnapshotEpoch = in.Int32(); st.Snapshot {
		st.StateEpoch = in.Int32()
	}
	if st.LeaderEpoch, st.Start = in.Int32(), in.Int64(); st.Snapshot {
		st.CreatedAt, st.WrittenAt = in.Int64(), in.Int64()
	}
	st.Ranges = codec.List(in, func() Range {
		r := Range{in.Int64(), in.Int64(), Fate(in.Int8()), in.Int16()}
		in.Tags()
		return r
	})
	in.Tags()
}
