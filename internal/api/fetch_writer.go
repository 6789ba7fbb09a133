package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
)

// fetchWriter encodes a Fetch response around spans of files, which kmsg could
// only take as bytes in memory.
type fetchWriter struct {
	*call
	version  int16
	flexible bool
	leaders  redirects
}

// response takes over closing the results' records.
func (w *fetchWriter) response(code int16, session int32, results []replica.Fetched) (err error) {
	var size int
	for i := range results {
		size += results[i].Records.Len()
	}
	w.noTags() // The header's.
	w.int32(w.chargeFetched(size))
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
	w.responseTags()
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
	code := w.code(olderStorageError(r.Err, w.version <= 5))
	w.int16(code)
	w.int64(r.HighWatermark)
	w.int64(r.LastStable)
	if w.version >= 5 {
		w.int64(r.Start)
	}
	w.aborted(r.Aborted)
	if w.version >= 11 {
		w.int32(r.Preferred)
	}
	// The records are never null, which librdkafka cannot parse.
	w.length(r.Records.Len())
	err := w.reply.AppendSpan(r.Records)
	w.partitionTags(r, code)
	return err
}

func (w *fetchWriter) aborted(list []storage.Aborted) {
	if list == nil {
		w.length(-1)
		return
	}
	w.length(len(list))
	for _, a := range list {
		w.int64(a.ProducerID)
		w.int64(a.FirstOffset)
		w.noTags()
	}
}

// partitionTags has at most one tag, since a partition that diverged has no error, and neither kind hears of compaction.
func (w *fetchWriter) partitionTags(r *replica.Fetched, code int16) {
	const count, divergingEpochTag, currentLeaderTag = 1, 0, 1
	switch {
	case w.version >= 16 && (code == kerr.NotLeaderForPartition.Code || code == kerr.FencedLeaderEpoch.Code):
		leader, epoch := w.leaders.add(w.view(), r.Key)
		w.reply.Bytes = append(w.reply.Bytes, count, currentLeaderTag, 4+4+1)
		w.int32(leader)
		w.int32(epoch)
	case r.Diverged != nil && w.flexible:
		w.reply.Bytes = append(w.reply.Bytes, count, divergingEpochTag, 4+8+1)
		w.int32(r.Diverged.Epoch)
		w.int64(r.Diverged.Offset)
	case r.Compaction != (replica.Compaction{}) && w.flexible:
		value := r.Compaction.Encode()
		w.reply.Bytes = kbin.AppendUvarint(append(w.reply.Bytes, count), replica.CompactionTag)
		w.reply.Bytes = append(kbin.AppendUvarint(w.reply.Bytes, uint32(len(value))), value...)
		return
	}
	w.noTags() // The partition's, or else those of its tag's value.
}

func (w *fetchWriter) responseTags() {
	if len(w.leaders) == 0 {
		w.noTags()
		return
	}
	const count, nodeEndpointsTag = 1, 0
	value := w.leaders.appendTo(nil)
	w.reply.Bytes = append(kbin.AppendUvarint(append(w.reply.Bytes, count, nodeEndpointsTag), uint32(len(value))), value...)
}

// appendTo encodes the array of node endpoints.
func (r *redirects) appendTo(out []byte) []byte {
	const noTags = 0
	out = kbin.AppendCompactArrayLen(out, len(*r))
	for _, b := range *r {
		out = kbin.AppendCompactString(kbin.AppendInt32(out, b.NodeID), b.Host)
		out = append(kbin.AppendCompactNullableString(kbin.AppendInt32(out, b.Port), b.Rack), noTags)
	}
	return out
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
