package pebblestore

import (
	"encoding/binary"

	"github.com/klamm-io/klamm/streams/internal/state"
)

// One Pebble database holds all tables. Numbers are big-endian.
//
//	'i'                         format version (1 byte), instance id
//	't', partition (4), store   table number (4), topic id (16), offset (8), time in ms (8)
//	'v', table number (4), key  value
const (
	formatVersion = 1

	identityTag = 'i'
	tableTag    = 't'
	valueTag    = 'v'

	prefixBytes     = 1 + 4
	checkpointBytes = 4 + 16 + 8 + 8
)

func tableKey(id state.ID) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{tableTag}, uint32(id.Partition)), id.Store...)
}

func valuePrefix(number uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{valueTag}, number)
}

func encodeTable(number uint32, at state.Checkpoint) []byte {
	b := binary.BigEndian.AppendUint32(make([]byte, 0, checkpointBytes), number)
	b = binary.BigEndian.AppendUint64(append(b, at.TopicID[:]...), uint64(at.Offset))
	return binary.BigEndian.AppendUint64(b, uint64(at.WholeMs))
}

func decodeTable(key, value []byte) (id state.ID, number uint32, at state.Checkpoint, ok bool) {
	if len(key) < prefixBytes || len(value) != checkpointBytes {
		return id, 0, at, false
	}
	id = state.ID{Store: string(key[prefixBytes:]), Partition: int32(binary.BigEndian.Uint32(key[1:]))}
	at = state.Checkpoint{TopicID: [16]byte(value[4:]), Offset: int64(binary.BigEndian.Uint64(value[20:])), WholeMs: int64(binary.BigEndian.Uint64(value[28:]))}
	return id, binary.BigEndian.Uint32(value), at, true
}
