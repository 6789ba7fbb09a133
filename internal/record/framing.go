package record

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// minEntryLength is the length of the smallest message in format v0. Kafka calls
// anything shorter corrupt before it looks at the format.
const minEntryLength = 14

// CheckFraming returns the one batch in a partition's part of a Produce request.
// allowZstd is false below Produce v7. Like Kafka, it drops trailing bytes that
// stop short of being a second batch.
func CheckFraming(raw []byte, allowZstd bool) (Batch, error) {
	b, err := firstEntry(raw)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, kafkaerr.New(kerr.InvalidRecord, "the partition's %d bytes hold no whole batch", len(raw))
	case b[MagicOffset] != Magic:
		return nil, kafkaerr.New(kerr.InvalidRecord, "message format v%d is not supported; send v%d batches", b[MagicOffset], Magic)
	case b.Codec() == Zstd && !allowZstd:
		return nil, kafkaerr.New(kerr.UnsupportedCompressionType, "zstd needs Produce v7 or later")
	}
	second, err := firstEntry(raw[len(b):])
	switch {
	case err != nil:
		return nil, err
	case second != nil:
		return nil, kafkaerr.New(kerr.InvalidRecord, "a partition takes one batch a request, and this one has more")
	case len(b) < HeaderSize:
		return nil, errShortHeader
	}
	return b, nil
}

// firstEntry returns the message or batch, of any format, that raw starts with,
// or nil if raw ends before it does.
func firstEntry(raw Batch) (Batch, error) {
	if len(raw) < prefixSize {
		return nil, nil
	}
	length := int(raw.int32At(lengthAt))
	if length < minEntryLength {
		return nil, kafkaerr.New(kerr.CorruptMessage, "a batch cannot have the length %d", length)
	}
	if len(raw) > MagicOffset && raw[MagicOffset] > Magic {
		return nil, kafkaerr.New(kerr.CorruptMessage, "no message format has the magic byte %d", raw[MagicOffset])
	}
	if length > len(raw)-prefixSize {
		return nil, nil
	}
	return raw[:prefixSize+length], nil
}
