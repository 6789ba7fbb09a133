package consumer

import (
	"bytes"
	"slices"

	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// reader reads the values of consumer groups.
type reader struct{ *codec.Reader }

func (r *reader) matches() []string {
	topics := r.Texts()
	const versionAndTimeBytes = 16
	r.Span(versionAndTimeBytes)
	r.Tags()
	slices.Sort(topics)
	return topics
}

func (r *reader) profile() *profile {
	p := &profile{instance: r.CompactNullableString(), rack: codec.OrEmpty(r.CompactNullableString())}
	p.caller.ClientID, p.caller.Host = r.CompactString(), r.CompactString()
	p.subscription = newSubscription(r.Texts(), codec.OrEmpty(r.CompactNullableString()))
	p.rebalanceTimeout, p.assignor = codec.Millis(r.Int32()), codec.OrEmpty(r.CompactNullableString())
	r.Tags(func(field *codec.Reader) { p.classic = (&reader{field}).classicProfile() })
	return p
}

func (r *reader) classicProfile() *classicProfile {
	if present := r.Uvarint(); present == 0 {
		return nil
	}
	p := &classicProfile{sessionTimeout: codec.Millis(r.Int32())}
	r.Each(func() {
		p.protocols = append(p.protocols, classic.Protocol{Name: r.CompactString(), Metadata: bytes.Clone(r.CompactBytes())})
		r.Tags()
	})
	if r.Tags(); len(p.protocols) == 0 {
		r.Fail()
	}
	return p
}

func (r *reader) current() current {
	c := current{stored: true, epoch: r.Int32(), previous: r.Int32()}
	state := r.Int8()
	c.assigned, c.revoking = r.holding(c.epoch), r.holding(c.epoch)
	// A state that is not known is worked out anew at the next heartbeat.
	c.waiting = state != stateStable && len(c.revoking) == 0
	r.Tags()
	return c
}

// holding goes by the member's epoch for a record from before partitions had their own.
func (r *reader) holding(memberEpoch int32) holding {
	out := holding{}
	r.Each(func() {
		topic, indexes := r.Uuid(), r.Numbers()
		var epochs []int32
		r.Tags(func(field *codec.Reader) { epochs = field.Numbers() })
		if len(epochs) != len(indexes) {
			epochs = slices.Repeat([]int32{max(memberEpoch, 0)}, len(indexes))
		}
		for i, index := range indexes {
			out[partition{topic, index}] = epochs[i]
		}
	})
	return out
}
