package record

import "encoding/binary"

// A control record's key is a version and a type, and a marker's value a version and the coordinator's epoch.
const (
	controlKeyBytes, markerValueBytes = 4, 6
	abortType, commitType             = 0, 1
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID       int64
	Epoch            int16
	Commit           bool
	CoordinatorEpoch int32
}

// Batch encodes the marker as a control batch at offset 0 with no leader epoch.
func (m Marker) Batch(timestamp int64) Batch {
	key, value := make([]byte, controlKeyBytes), make([]byte, markerValueBytes)
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitType)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	producer := Producer{ID: m.ProducerID, Epoch: m.Epoch, BaseSequence: -1, Transactional: true}
	// One small record without a codec cannot fail.
	b, _ := Build([]Record{{Timestamp: timestamp, Key: key, Value: value}}, BuildOptions{Producer: &producer})
	b.setAttributes(b.attributes() | controlBit)
	b.seal()
	return b
}

// Marker decodes a whole batch. It reports false for data, for another kind of
// control batch, and for a marker whose record compaction has removed.
func (b Batch) Marker() (Marker, bool) {
	if !b.Control() || !b.Transactional() || b.Codec() != None || len(b) < b.Size() {
		return Marker{}, false
	}
	for r, err := range b[:b.Size()].Records(b.Size()) {
		if err != nil || len(r.Key) < controlKeyBytes || len(r.Value) < markerValueBytes {
			break
		}
		if kind := binary.BigEndian.Uint16(r.Key[2:]); kind == abortType || kind == commitType {
			return Marker{
				ProducerID: b.ProducerID(), Epoch: b.ProducerEpoch(), Commit: kind == commitType,
				CoordinatorEpoch: int32(binary.BigEndian.Uint32(r.Value[2:])),
			}, true
		}
	}
	return Marker{}, false
}
