package streams

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

const (
	// The states of a member in its record.
	stateStable, stateRevoking, stateWaiting = 1, 2, 3
	// A structure that may be null starts with one of these.
	null, present = -1, 1
	// standbysKey is the one setting that an epoch's record holds.
	standbysKey = "num.standby.replicas"
)

func appendPair(dst []byte, key, value string) []byte {
	return append(kbin.AppendCompactString(kbin.AppendCompactString(dst, key), value), codec.NoTags)
}

func readPair(in *codec.Reader) (key, value string) {
	key, value = in.CompactString(), in.CompactString()
	in.Tags()
	return key, value
}

func encodeEpoch(number int32, b basis) []byte {
	settings := appendPair(kbin.AppendCompactArrayLen(nil, 1), standbysKey, strconv.Itoa(b.standbys))
	return codec.AppendTags(kbin.AppendInt64(kbin.AppendInt32(codec.NewValue(), number), b.hash), kbin.AppendInt32(nil, b.validated), settings)
}

func readBasis(in *codec.Reader) basis {
	b := basis{hash: in.Int64(), validated: notValidated}
	in.Tags(func(field *codec.Reader) { b.validated = field.Int32() }, func(field *codec.Reader) {
		field.Each(func() {
			if key, value := readPair(field); key == standbysKey {
				b.standbys, _ = strconv.Atoi(value) // A wrong number only costs a new epoch.
			}
		})
	})
	return b
}

func (p *profile) encode() []byte {
	out := kbin.AppendCompactNullableString(kbin.AppendCompactNullableString(codec.NewValue(), p.instance), p.rack)
	out = kbin.AppendCompactString(kbin.AppendCompactString(out, p.caller.ClientID), p.caller.Host)
	out = kbin.AppendCompactString(kbin.AppendInt32(codec.AppendMillis(out, p.rebalanceTimeout), p.topologyEpoch), p.process)
	if e := p.endpoint; e == nil {
		out = kbin.AppendInt8(out, null)
	} else {
		out = append(kbin.AppendUint16(kbin.AppendCompactString(append(out, present), e.Host), e.Port), codec.NoTags)
	}
	return append(codec.AppendList(out, p.tags, func(dst []byte, tag kmsg.StreamsGroupHeartbeatRequestClientTag) []byte {
		return appendPair(dst, tag.Key, tag.Value)
	}), codec.NoTags)
}

func readProfile(in *codec.Reader) *profile {
	p := &profile{instance: in.CompactNullableString(), rack: in.CompactNullableString()}
	p.caller.ClientID, p.caller.Host = in.CompactString(), in.CompactString()
	p.rebalanceTimeout, p.topologyEpoch, p.process = codec.Millis(in.Int32()), in.Int32(), in.CompactString()
	if in.Int8() >= 0 {
		p.endpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: in.CompactString(), Port: in.Uint16()}
		in.Tags()
	}
	p.tags = codec.List(in, func() (tag kmsg.StreamsGroupHeartbeatRequestClientTag) {
		tag.Key, tag.Value = readPair(in)
		return tag
	})
	in.Tags()
	return p
}

func encodeTarget(target holding) []byte {
	return append(appendHolding(codec.NewValue(), target, false), codec.NoTags)
}

func (c *current) encode() []byte {
	state := byte(stateStable)
	if len(c.revoking) > 0 {
		state = stateRevoking
	} else if c.waiting {
		state = stateWaiting
	}
	out := append(kbin.AppendInt32(kbin.AppendInt32(codec.NewValue(), c.epoch), c.previous), state)
	return append(appendHolding(appendHolding(out, c.assigned, true), c.revoking, true), codec.NoTags)
}

func readCurrent(in *codec.Reader) current {
	c := current{stored: true, epoch: in.Int32(), previous: in.Int32()}
	state := in.Int8()
	c.assigned, c.revoking = readHolding(in, c.epoch), readHolding(in, c.epoch)
	// A state that is not known is worked out anew at the next heartbeat.
	c.waiting = state != stateStable && len(c.revoking) == 0
	in.Tags()
	return c
}

// appendHolding appends the active tasks, the standbys, and the warm-ups, of which there are none.
func appendHolding(dst []byte, h holding, withEpochs bool) []byte {
	for _, r := range []role{active, standby} {
		dst = codec.AppendList(dst, h.list(r), func(dst []byte, ids kmsg.TaskIDs) []byte {
			dst = codec.AppendNumbers(kbin.AppendCompactString(dst, ids.SubtopologyID), ids.Partitions)
			if !withEpochs || r != active {
				return append(dst, codec.NoTags)
			}
			return codec.AppendTags(dst, codec.AppendList(nil, ids.Partitions, func(dst []byte, partition int32) []byte {
				return kbin.AppendInt32(dst, h[duty{task{ids.SubtopologyID, partition}, r}])
			}))
		})
	}
	return kbin.AppendCompactArrayLen(dst, 0)
}

// readHolding goes by the member's epoch for tasks without their own, and takes warm-ups for standbys.
func readHolding(in *codec.Reader, memberEpoch int32) holding {
	out := holding{}
	for _, r := range []role{active, standby, standby} {
		in.Each(func() {
			id, partitions := in.CompactString(), in.Numbers()
			var epochs []int32
			in.Tags(func(field *codec.Reader) { epochs = field.Numbers() })
			if len(epochs) != len(partitions) {
				epochs = slices.Repeat([]int32{max(memberEpoch, 0)}, len(partitions))
			}
			for i, partition := range partitions {
				out[duty{task{id, partition}, r}] = epochs[i]
			}
		})
	}
	return out
}

func (t *topology) encode() []byte {
	return append(codec.AppendList(kbin.AppendInt32(codec.NewValue(), t.epoch), t.parts, func(dst []byte, p subtopology) []byte {
		dst = codec.AppendTexts(codec.AppendTexts(kbin.AppendCompactString(dst, p.SubtopologyID), p.SourceTopics), p.SourceTopicRegex)
		dst = codec.AppendTexts(codec.AppendList(dst, p.StateChangelogTopics, appendTopic), p.RepartitionSinkTopics)
		dst = codec.AppendList(dst, p.RepartitionSourceTopics, appendTopic)
		return append(codec.AppendList(dst, p.CopartitionGroups, func(dst []byte, c copartition) []byte {
			for _, indexes := range [][]int16{c.SourceTopics, c.SourceTopicRegex, c.RepartitionSourceTopics} {
				dst = codec.AppendList(dst, indexes, kbin.AppendInt16)
			}
			return append(dst, codec.NoTags)
		}), codec.NoTags)
	}), codec.NoTags)
}

func appendTopic(dst []byte, t kmsg.TopicInfo) []byte {
	dst = kbin.AppendInt16(kbin.AppendInt32(kbin.AppendCompactString(dst, t.Topic), t.NumPartitions), t.ReplicationFactor)
	return append(codec.AppendList(dst, t.Configs, func(dst []byte, c kmsg.TopicInfoConfig) []byte { return appendPair(dst, c.Key, c.Value) }), codec.NoTags)
}

func readTopology(in *codec.Reader) *topology {
	topic := func() kmsg.TopicInfo {
		defer in.Tags()
		return kmsg.TopicInfo{Topic: in.CompactString(), NumPartitions: in.Int32(), ReplicationFactor: in.Int16(), Configs: codec.List(in, func() (c kmsg.TopicInfoConfig) {
			c.Key, c.Value = readPair(in)
			return c
		})}
	}
	together := func() copartition {
		defer in.Tags()
		return copartition{SourceTopics: codec.List(in, in.Int16), SourceTopicRegex: codec.List(in, in.Int16), RepartitionSourceTopics: codec.List(in, in.Int16)}
	}
	defer in.Tags()
	return newTopology(in.Int32(), codec.List(in, func() subtopology {
		defer in.Tags()
		return subtopology{
			SubtopologyID: in.CompactString(), SourceTopics: in.Texts(), SourceTopicRegex: in.Texts(), StateChangelogTopics: codec.List(in, topic),
			RepartitionSinkTopics: in.Texts(), RepartitionSourceTopics: codec.List(in, topic), CopartitionGroups: codec.List(in, together),
		}
	}))
}
