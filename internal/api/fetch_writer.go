package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/replica"
)

// fetchWriter encodes a Fetch response around spans of files, which kmsg could
// only take as bytes in memory.
type fetchWriter struct {
	*call
	version       int16
	flexible      bool
	readCommitted bool
}

// response takes over closing the results' records.
func (w *fetchWriter) response(code int16, session int32, results []replica.Fetched) (err error) {
	w.noTags() // The header's.
	w.int32(0) // Throttle time.
	if w.version >= 7 {
		w.int16(code)
		w.int32(session)
	}
	topics := 0
	for rest := results; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topics++
	}
	w.length(topics)
	for len(results) > 0 {
		count := sameTopic(results)
		w.topic(results[0].Key)
		w.length(count)
		for i := range count {
			err = errors.Join(err, w.partition(&results[i]))
		}
		w.noTags()
		results = results[count:]
	}
	w.noTags()
	return err
}

// sameTopic counts the leading results that share a topic.
func sameTopic(results []replica.Fetched) (n int) {
	for n < len(results) && results[n].Topic == results[0].Topic && results[n].TopicID == results[0].TopicID {
		n++
	}
	return n
}

func (w *fetchWriter) topic(key replica.Key) {
	switch out := &w.reply.Bytes; {
	case key.ByID:
		*out = kbin.AppendUuid(*out, key.TopicID)
	case w.flexible:
		*out = kbin.AppendCompactString(*out, key.Topic)
	default:
		*out = kbin.AppendString(*out, key.Topic)
	}
}

func (w *fetchWriter) partition(r *replica.Fetched) error {
	w.int32(r.Partition)
	w.int16(w.code(olderStorageError(r.Err, w.version <= 5)))
	w.int64(r.HighWatermark)
	w.int64(r.HighWatermark) // The last stable offset.
	if w.version >= 5 {
		w.int64(r.Start)
	}
	// The aborted transactions, which only a read_committed consumer is told of.
	if w.readCommitted {
		w.length(0)
	} else {
		w.length(-1)
	}
	if w.version >= 11 {
		w.int32(-1) // The preferred read replica.
	}
	// The records are never null, which librdkafka cannot parse.
	w.length(r.Records.Len())
	err := w.reply.AppendSpan(r.Records)
	w.partitionTags(r)
	return err
}

func (w *fetchWriter) partitionTags(r *replica.Fetched) {
	const count, divergingEpochTag, size = 1, 0, 4 + 8 + 1
	if r.Diverged != nil && w.flexible {
		w.reply.Bytes = append(w.reply.Bytes, count, divergingEpochTag, size)
		w.int32(r.Diverged.Epoch)
		w.int64(r.Diverged.Offset)
	}
	w.noTags() // The partition's, or else those of the diverging epoch.
}

func (w *fetchWriter) int16(v int16) { w.reply.Bytes = kbin.AppendInt16(w.reply.Bytes, v) }
func (w *fetchWriter) int32(v int32) { w.reply.Bytes = kbin.AppendInt32(w.reply.Bytes, v) }
func (w *fetchWriter) int64(v int64) { w.reply.Bytes = kbin.AppendInt64(w.reply.Bytes, v) }

// length starts an array or bytes. -1 means null.
func (w *fetchWriter) length(n int) {
	if w.flexible {
		w.reply.Bytes = kbin.AppendUvarint(w.reply.Bytes, uint32(n+1))
	} else {
		w.int32(int32(n))
	}
}

func (w *fetchWriter) noTags() {
	if w.flexible {
		w.reply.Bytes = append(w.reply.Bytes, 0)
	}
}
