package consumer

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
)

// reader allocates only for what it has read, whatever a length says. After a fault it gives zeros, and is not Ok.
type reader struct{ kbin.Reader }

func (r *reader) fail() { r.Span(-1) }

func (r *reader) repeat(count int32, read func()) {
	for ; count > 0 && r.Ok(); count-- {
		read()
	}
}

// tags hands the field with tag 0 to read, unless that is nil, and skips the others.
func (r *reader) tags(read func(*reader)) {
	for count := r.Uvarint(); count > 0 && r.Ok(); count-- {
		tag := r.Uvarint()
		if field := r.Span(int(r.Uvarint())); tag == 0 && read != nil {
			in := reader{kbin.Reader{Src: field}}
			if read(&in); !in.Ok() {
				r.fail()
			}
		}
	}
}

func (r *reader) texts() (out []string) {
	r.repeat(r.CompactArrayLen(), func() { out = append(out, r.CompactString()) })
	return out
}

func (r *reader) numbers() (out []int32) {
	r.repeat(r.CompactArrayLen(), func() { out = append(out, r.Int32()) })
	return out
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

func (r *reader) epoch() (number int32, extra int64) {
	number = r.Int32()
	r.tags(func(field *reader) { extra = field.Int64() })
	return number, extra
}

func (r *reader) matches() []string {
	topics := r.texts()
	const versionAndTimeBytes = 16
	r.Span(versionAndTimeBytes)
	r.tags(nil)
	slices.Sort(topics)
	return topics
}

func (r *reader) profile() *profile {
	p := &profile{instance: r.CompactNullableString(), rack: orEmpty(r.CompactNullableString())}
	p.caller.ClientID, p.caller.Host = r.CompactString(), r.CompactString()
	p.subscription = newSubscription(r.texts(), orEmpty(r.CompactNullableString()))
	p.rebalanceTimeout, p.assignor = millis(r.Int32()), orEmpty(r.CompactNullableString())
	r.tags(func(field *reader) { p.classic = field.classicProfile() })
	return p
}

func (r *reader) classicProfile() *classicProfile {
	if present := r.Uvarint(); present == 0 {
		return nil
	}
	p := &classicProfile{sessionTimeout: millis(r.Int32())}
	r.repeat(r.CompactArrayLen(), func() {
		p.protocols = append(p.protocols, classic.Protocol{Name: r.CompactString(), Metadata: bytes.Clone(r.CompactBytes())})
		r.tags(nil)
	})
	if r.tags(nil); len(p.protocols) == 0 {
		r.fail()
	}
	return p
}

func (r *reader) target() assign.Assignment {
	out := assign.Assignment{}
	r.repeat(r.CompactArrayLen(), func() {
		if topic, indexes := r.Uuid(), r.numbers(); len(indexes) > 0 {
			slices.Sort(indexes)
			out[topic] = slices.Compact(indexes)
		}
		r.tags(nil)
	})
	r.tags(nil)
	return out
}

func (r *reader) current() current {
	c := current{stored: true, epoch: r.Int32(), previous: r.Int32()}
	state := r.Int8()
	c.assigned, c.revoking = r.holding(c.epoch), r.holding(c.epoch)
	// A state that is not known is worked out anew at the next heartbeat.
	c.waiting = state != stateStable && len(c.revoking) == 0
	r.tags(nil)
	return c
}

// holding goes by the member's epoch for a record from before partitions had their own.
func (r *reader) holding(memberEpoch int32) holding {
	out := holding{}
	r.repeat(r.CompactArrayLen(), func() {
		topic, indexes := r.Uuid(), r.numbers()
		var epochs []int32
		r.tags(func(field *reader) { epochs = field.numbers() })
		if len(epochs) != len(indexes) {
			epochs = slices.Repeat([]int32{max(memberEpoch, 0)}, len(indexes))
		}
		for i, index := range indexes {
			out[partition{topic, index}] = epochs[i]
		}
	})
	return out
}
