package codec

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
)

// AppendAssignment ends a value with an array of topic ids, each with its partitions.
func AppendAssignment(dst []byte, a assign.Assignment) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(a))
	for _, topic := range a.Topics() {
		dst = append(AppendNumbers(kbin.AppendUuid(dst, topic), a[topic]), NoTags)
	}
	return append(dst, NoTags)
}

// Assignment reads what AppendAssignment has written. It is never nil.
func (r *Reader) Assignment() assign.Assignment {
	out := assign.Assignment{}
	r.Each(func() {
		if topic, indexes := r.Uuid(), r.Numbers(); len(indexes) > 0 {
			slices.Sort(indexes)
			out[topic] = slices.Compact(indexes)
		}
		r.Tags()
	})
	r.Tags()
	return out
}
