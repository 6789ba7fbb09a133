package streams

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/serde"
)

// The first byte of a key in a windowed aggregation's store says what the entry is. Another
// layout would take other bytes. Numbers are big-endian, and times are milliseconds.
//
//	windowRowTag, uint32 length, key, end, start   a row, as in any table
//	windowEndTag, end, the row's key               empty: the index by which rows expire
//	windowClockTag                                 the aggregation's stream time
//
// A row's key is what the table's key codec gives, and so also its key in internal topics.
const (
	windowRowTag byte = iota + 1
	windowEndTag
	windowClockTag
)

const (
	windowTimeBytes = 8
	windowSpanBytes = 2 * windowTimeBytes
	windowHeadBytes = 1 + 4
)

func appendWindowTime(dst []byte, ms int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(ms))
}

func windowTime(p []byte) int64 { return int64(binary.BigEndian.Uint64(p)) }

func appendSpan(dst []byte, s span) []byte {
	return appendWindowTime(appendWindowTime(dst, s.end), s.start)
}

// cutSpan splits a key that ends in a span, and so has windowSpanBytes at least.
func cutSpan(key []byte) (group []byte, _ span) {
	at := len(key) - windowSpanBytes
	return key[:at:at], span{end: windowTime(key[at:]), start: windowTime(key[at+windowTimeBytes:])}
}

// windowRows is the part of a windowed aggregation's store that is rows.
func windowRows() state.Range { return state.Prefix([]byte{windowRowTag}) }

// windowsEnding returns the rows of one key that end from first to last, in the order of their
// ends. group is the encoding of that key in any window, with its span cut off by cutSpan.
func windowsEnding(group []byte, first, last int64) state.Range {
	group, first = group[:len(group):len(group)], max(first, 0)
	// The sum wraps for the greatest time, and so gives the right unsigned bound.
	return state.Range{From: appendWindowTime(group, first), To: appendWindowTime(group, max(last, first-1)+1)}
}

// windowKeys is the serde of a windowed aggregation's keys.
type windowKeys[K any] struct{ key serde.Serde[K] }

func (s windowKeys[K]) Append(dst []byte, w Windowed[K]) ([]byte, error) {
	at := len(dst)
	dst, err := s.key.Append(append(dst, windowRowTag, 0, 0, 0, 0), w.Key)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(dst[at+1:], uint32(len(dst)-at-windowHeadBytes))
	return appendSpan(dst, span{w.Start.UnixMilli(), w.End.UnixMilli()}), nil
}

func (s windowKeys[K]) Decode(data []byte) (Windowed[K], error) {
	length := len(data) - windowHeadBytes - windowSpanBytes
	if length < 0 || data[0] != windowRowTag || binary.BigEndian.Uint32(data[1:]) != uint32(length) {
		return Windowed[K]{}, errors.New("the bytes are not those of a key in a window")
	}
	group, bounds := cutSpan(data)
	key, err := s.key.Decode(group[windowHeadBytes:])
	return inWindow(key, bounds), err
}

func (s windowKeys[K]) placing(key []byte) []byte {
	return placingOf(s.key, key[windowHeadBytes:len(key)-windowSpanBytes])
}

func placingOf[K any](s serde.Serde[K], key []byte) []byte {
	if part, ok := s.(placer); ok {
		return part.placing(key)
	}
	return key
}

// TimeWindowSerde writes the keys of tumbling, hopping and sliding windows as Kafka Streams'
// TimeWindowedSerializer does: the key, then the start. Reading adds size to that for the end.
// All windows of a key go to the partition of the key alone.
func TimeWindowSerde[K any](key serde.Serde[K], size time.Duration) serde.Serde[Windowed[K]] {
	if key == nil {
		return nil // The topic that has it reports the fault.
	}
	return &javaWindowKeys[K]{key: key, boundsBytes: windowTimeBytes, sizeMs: size.Milliseconds()}
}

// SessionWindowSerde writes the keys of sessions as Kafka Streams' SessionWindowedSerializer does:
// the key, the end, then the start. All sessions of a key go to the partition of the key alone.
func SessionWindowSerde[K any](key serde.Serde[K]) serde.Serde[Windowed[K]] {
	if key == nil {
		return nil
	}
	return &javaWindowKeys[K]{key: key, boundsBytes: windowSpanBytes}
}

type javaWindowKeys[K any] struct {
	key         serde.Serde[K]
	boundsBytes int
	sizeMs      int64
}

func (s *javaWindowKeys[K]) Append(dst []byte, w Windowed[K]) ([]byte, error) {
	dst, err := s.key.Append(dst, w.Key)
	if err != nil {
		return nil, err
	}
	if s.boundsBytes == windowSpanBytes {
		dst = appendWindowTime(dst, w.End.UnixMilli())
	}
	return appendWindowTime(dst, w.Start.UnixMilli()), nil
}

func (s *javaWindowKeys[K]) Decode(data []byte) (Windowed[K], error) {
	at := len(data) - s.boundsBytes
	if at < 0 {
		return Windowed[K]{}, fmt.Errorf("a key in a window takes %d bytes at least, not %d", s.boundsBytes, len(data))
	}
	bounds := span{start: windowTime(data[len(data)-windowTimeBytes:])}
	if bounds.end = bounds.start + s.sizeMs; s.boundsBytes == windowSpanBytes {
		bounds.end = windowTime(data[at:])
	}
	key, err := s.key.Decode(data[:at])
	return inWindow(key, bounds), err
}

func (s *javaWindowKeys[K]) placing(key []byte) []byte {
	return placingOf(s.key, key[:len(key)-s.boundsBytes])
}
