package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// The states of a member in its record.
const stateStable, stateRevoking, stateWaiting = 0, 1, 2

func encodeMatches(topics []string, version uint64, at time.Time) []byte {
	return append(kbin.AppendInt64(kbin.AppendInt64(codec.AppendTexts(codec.NewValue(), topics), int64(version)), at.UnixMilli()), codec.NoTags)
}

func (p *profile) encode() []byte {
	out := kbin.AppendCompactNullableString(codec.NewValue(), p.instance)
	out = kbin.AppendCompactNullableString(out, codec.OrNil(p.rack))
	out = kbin.AppendCompactString(kbin.AppendCompactString(out, p.caller.ClientID), p.caller.Host)
	out = kbin.AppendCompactString(codec.AppendTexts(out, p.subscription.names), p.subscription.regex)
	out = kbin.AppendCompactNullableString(codec.AppendMillis(out, p.rebalanceTimeout), codec.OrNil(p.assignor))
	// Kafka takes a member without the tag for a classic one, so null is spelled out.
	const null, present = 0, 1
	if p.classic == nil {
		return codec.AppendTags(out, []byte{null})
	}
	field := kbin.AppendCompactArrayLen(codec.AppendMillis([]byte{present}, p.classic.sessionTimeout), len(p.classic.protocols))
	for _, protocol := range p.classic.protocols {
		field = append(kbin.AppendCompactBytes(kbin.AppendCompactString(field, protocol.Name), protocol.Metadata), codec.NoTags)
	}
	return codec.AppendTags(out, append(field, codec.NoTags))
}

func encodeTarget(target assign.Assignment) []byte {
	return codec.AppendAssignment(codec.NewValue(), target)
}

func (c *current) encode() []byte {
	state := byte(stateStable)
	if len(c.revoking) > 0 {
		state = stateRevoking
	} else if c.waiting {
		state = stateWaiting
	}
	out := append(kbin.AppendInt32(kbin.AppendInt32(codec.NewValue(), c.epoch), c.previous), state)
	return append(appendHolding(appendHolding(out, c.assigned), c.revoking), codec.NoTags)
}

func appendHolding(dst []byte, h holding) []byte {
	topics := h.byTopic()
	dst = kbin.AppendCompactArrayLen(dst, len(topics))
	for _, topic := range topics.Topics() {
		epochs := make([]int32, len(topics[topic]))
		for i, index := range topics[topic] {
			epochs[i] = h[partition{topic, index}]
		}
		dst = codec.AppendTags(codec.AppendNumbers(kbin.AppendUuid(dst, topic), topics[topic]), codec.AppendNumbers(nil, epochs))
	}
	return dst
}
