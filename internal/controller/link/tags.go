package link

import (
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

// The private tagged fields. Releases run side by side, so a number never changes its meaning.
const (
	// messageTag says why, beside an error code.
	messageTag = 10000
	// versionTag is a version of the controller's image.
	versionTag = 10001

	replacesTag       = 10002
	cleanedThroughTag = 10003
	minInSyncTag      = 10004
	durabilityTag     = 10005

	// These complete an envelope's Origin.
	listenerTag  = 10006
	mechanismTag = 10007
	tokenIDTag   = 10008
	ownTag       = 10009

	// These tell of log directories.
	offlineTag  = 10025
	onlineTag   = 10026
	lostTag     = 10027
	cordonedTag = 10028
	logDirsTag  = 10029
)

func tag(tags *kmsg.Tags, key uint32) (value []byte) {
	tags.Each(func(k uint32, v []byte) {
		if k == key {
			value = v
		}
	})
	return value
}

func setNumber(tags *kmsg.Tags, key uint32, n int64) { tags.Set(key, binary.AppendVarint(nil, n)) }

// number returns 0 for a tag that is missing or malformed.
func number(tags *kmsg.Tags, key uint32) int64 {
	n, _ := binary.Varint(tag(tags, key))
	return n
}

// encodeError returns the code of an error, and puts its message among the tags.
func encodeError(tags *kmsg.Tags, err error) int16 {
	if err != nil {
		tags.Set(messageTag, []byte(*kafkaerr.Message(err)))
	}
	return kafkaerr.Code(err)
}

func decodeError(tags *kmsg.Tags, code int16) error {
	if code == 0 {
		return nil
	}
	if message := tag(tags, messageTag); len(message) > 0 {
		return kafkaerr.New(kerr.TypedErrorForCode(code), "%s", message)
	}
	return kerr.TypedErrorForCode(code)
}

func do[Resp kmsg.Response](ctx context.Context, client *wire.Client, req kmsg.Request) (Resp, error) {
	resp, err := client.Do(ctx, req)
	typed, _ := resp.(Resp)
	return typed, err
}
