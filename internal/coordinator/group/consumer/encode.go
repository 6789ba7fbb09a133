package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
)

// Every value has one version, in which each structure ends with tagged fields. None has a tag but 0.
const (
	valueVersion = 0
	noTags       = 0
)

// The states of a member in its record.
const stateStable, stateRevoking, stateWaiting = 0, 1, 2

func newValue() []byte { return kbin.AppendInt16(make([]byte, 0, 128), valueVersion) }

func appendTag(dst, field []byte) []byte {
	const count, tag = 1, 0
	return append(kbin.AppendUvarint(append(dst, count, tag), uint32(len(field))), field...)
}

func appendTexts(dst []byte, texts []string) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(texts))
	for _, text := range texts {
		dst = kbin.AppendCompactString(dst, text)
	}
	return dst
}

func appendNumbers(dst []byte, numbers []int32) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(numbers))
	for _, n := range numbers {
		dst = kbin.AppendInt32(dst, n)
	}
	return dst
}

func appendMillis(dst []byte, d time.Duration) []byte {
	return kbin.AppendInt32(dst, int32(d.Milliseconds()))
}

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// encodeEpoch serves the group's epoch, with its hash, and the target's, with its time.
func encodeEpoch(number int32, extra int64) []byte {
	out := kbin.AppendInt32(newValue(), number)
	if extra == 0 {
		return append(out, noTags)
	}
	return appendTag(out, kbin.AppendInt64(nil, extra))
}

func encodeMatches(topics []string, version uint64, at time.Time) []byte {
	return append(kbin.AppendInt64(kbin.AppendInt64(appendTexts(newValue(), topics), int64(version)), at.UnixMilli()), noTags)
}

func (p *profile) encode() []byte {
	out := kbin.AppendCompactNullableString(newValue(), p.instance)
	out = kbin.AppendCompactNullableString(out, orNil(p.rack))
	out = kbin.AppendCompactString(kbin.AppendCompactString(out, p.caller.ClientID), p.caller.Host)
	out = kbin.AppendCompactString(appendTexts(out, p.subscription.names), p.subscription.regex)
	out = kbin.AppendCompactNullableString(appendMillis(out, p.rebalanceTimeout), orNil(p.assignor))
	// Kafka takes a member without the tag for a classic one, so null is spelled out.
	const null, present = 0, 1
	if p.classic == nil {
		return appendTag(out, []byte{null})
	}
	field := kbin.AppendCompactArrayLen(appendMillis([]byte{present}, p.classic.sessionTimeout), len(p.classic.protocols))
	for _, protocol := range p.classic.protocols {
		field = append(kbin.AppendCompactBytes(kbin.AppendCompactString(field, protocol.Name), protocol.Metadata), noTags)
	}
	return appendTag(out, append(field, noTags))
}

func encodeTarget(target assign.Assignment) []byte {
	out := kbin.AppendCompactArrayLen(newValue(), len(target))
	for _, topic := range topicsOf(target) {
		out = append(appendNumbers(kbin.AppendUuid(out, topic), target[topic]), noTags)
	}
	return append(out, noTags)
}

func (c *current) encode() []byte {
	state := byte(stateStable)
	if len(c.revoking) > 0 {
		state = stateRevoking
	} else if c.waiting {
		state = stateWaiting
	}
	out := append(kbin.AppendInt32(kbin.AppendInt32(newValue(), c.epoch), c.previous), state)
	return append(appendHolding(appendHolding(out, c.assigned), c.revoking), noTags)
}

func appendHolding(dst []byte, h holding) []byte {
	topics := h.byTopic()
	dst = kbin.AppendCompactArrayLen(dst, len(topics))
	for _, topic := range topicsOf(topics) {
		epochs := make([]int32, len(topics[topic]))
		for i, index := range topics[topic] {
			epochs[i] = h[partition{topic, index}]
		}
		dst = appendTag(appendNumbers(kbin.AppendUuid(dst, topic), topics[topic]), appendNumbers(nil, epochs))
	}
	return dst
}
