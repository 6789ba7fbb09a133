package share

import (
	"bytes"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/metadata"
)

// ledger is what the group knows of its state in the share coordinator. A partition that
// is initialized is in neither other part. One that is in both of those is deleted first.
type ledger struct {
	stored                    bool
	initializing, initialized assign.Assignment
	// deleting has no lists, since it stands for all partitions of its topics.
	deleting assign.Assignment
}

func readLedger(in *codec.Reader) ledger {
	part := func(hasLists bool) assign.Assignment {
		out := assign.Assignment{}
		in.Each(func() {
			id, _ := in.Uuid(), in.CompactString()
			if out[id] = nil; hasLists {
				out[id] = sortedSet(in.Numbers())
			}
			in.Tags()
		})
		return out
	}
	l := ledger{stored: true, initializing: part(true), initialized: part(true), deleting: part(false)}
	in.Tags()
	// Kafka lists a partition in both during a reset. To initialize it again would lose its start.
	l.initializing = without(l.initializing, l.initialized)
	return l
}

// encode leaves out the topics that have been deleted, whose state the share coordinator drops by itself.
func (l ledger) encode(image *metadata.Image) []byte {
	part := func(dst []byte, a assign.Assignment, hasLists bool) []byte {
		ids := slices.DeleteFunc(a.Topics(), func(id metadata.ID) bool { return image.TopicByID(id) == nil })
		return codec.AppendList(dst, ids, func(dst []byte, id metadata.ID) []byte {
			if dst = kbin.AppendCompactString(kbin.AppendUuid(dst, id), image.TopicByID(id).Name); hasLists {
				dst = codec.AppendNumbers(dst, a[id])
			}
			return append(dst, codec.NoTags)
		})
	}
	return append(part(part(part(codec.NewValue(), l.initializing, true), l.initialized, true), l.deleting, false), codec.NoTags)
}

// topics returns the ids of all parts. One may come twice.
func (l ledger) topics() []metadata.ID {
	return slices.Concat(l.initializing.Topics(), l.initialized.Topics(), l.deleting.Topics())
}

func (l ledger) has(id metadata.ID) bool {
	return len(l.initializing[id])+len(l.initialized[id]) > 0 || l.isDeleting(id)
}

func (l ledger) isDeleting(id metadata.ID) bool {
	_, found := l.deleting[id]
	return found
}

// starting returns the ledger with those of some partitions that have no state marked as about to get it.
func (l ledger) starting(partitions assign.Assignment) ledger {
	l.initializing = with(l.initializing, without(partitions, l.initialized))
	return l
}

// dropping returns the ledger with some topics marked as losing their state.
func (l ledger) dropping(ids []metadata.ID) ledger {
	l.initializing, l.initialized, l.deleting = clone(l.initializing), clone(l.initialized), clone(l.deleting)
	for _, id := range ids {
		delete(l.initializing, id)
		delete(l.initialized, id)
		l.deleting[id] = nil
	}
	return l
}

// record writes a ledger, if it differs from the group's or that has topics which are gone.
func (g *Group) record(s *coordinator.Step, next ledger) {
	isGone := func(id metadata.ID) bool { return s.Image.TopicByID(id) == nil }
	if value := next.encode(s.Image); !bytes.Equal(value, g.ledger.encode(s.Image)) || slices.ContainsFunc(g.ledger.topics(), isGone) {
		g.write(s, ledgerKind, "", value)
	}
}

// clone never returns nil.
func clone(a assign.Assignment) assign.Assignment {
	out := make(assign.Assignment, len(a))
	maps.Copy(out, a)
	return out
}

func with(a, more assign.Assignment) assign.Assignment {
	out := clone(a)
	for id, indexes := range more {
		out[id] = sortedSet(slices.Concat(a[id], indexes))
	}
	return out
}

func without(a, less assign.Assignment) assign.Assignment {
	out := assign.Assignment{}
	for id, indexes := range a {
		for _, index := range indexes {
			if _, found := slices.BinarySearch(less[id], index); !found {
				out[id] = append(out[id], index)
			}
		}
	}
	return out
}

func partitionsOf(topic *metadata.Topic) []int32 {
	all := make([]int32, len(topic.Partitions))
	for i := range all {
		all[i] = int32(i)
	}
	return all
}
