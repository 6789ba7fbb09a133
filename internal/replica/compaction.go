package replica

import (
	"encoding/binary"
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/storage"
)

// CompactionTag is the private tagged field of a partition in a follower's Fetch
// and in the reply. It is left out while all its offsets are 0.
const CompactionTag = 10000

// Compaction is what a follower and its leader tell each other of their logs.
// From a leader, Due is the greatest that any replica has had.
type Compaction storage.Compaction

const compactionBytes = 3 * 8

// Encode returns the value of the tagged field.
func (c Compaction) Encode() []byte {
	value := make([]byte, 0, compactionBytes)
	for _, offset := range []int64{c.Cleaned, c.Bound, c.Due} {
		value = binary.BigEndian.AppendUint64(value, uint64(offset))
	}
	return value
}

// DecodeCompaction finds the field among a partition's tags. One that is too short counts as absent.
func DecodeCompaction(tags *kmsg.Tags) (c Compaction) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == CompactionTag && len(value) >= compactionBytes {
			offset := func(i int) int64 { return max(int64(binary.BigEndian.Uint64(value[8*i:])), 0) }
			c = Compaction{Cleaned: offset(0), Bound: offset(1), Due: offset(2)}
		}
	})
	return c
}

// mayMissTombstones reports whether a log that ends at an offset cannot be
// continued from the leader's. Below a bound, a log may lack tombstones and is
// sure to lack what they deleted, so the two parts of a copy must share one.
func mayMissTombstones(end, bound, leadersBound int64) bool {
	return end < max(bound, leadersBound) && bound != leadersBound
}

// noteCompaction passes on news of the log's compaction. Like the next, it needs p.mu.
func (p *Partition) noteCompaction() {
	current := Compaction(p.log.Compaction())
	if current == p.compaction {
		return
	}
	if p.compaction = current; p.leader != nil {
		p.reviewCompaction()
	} else if p.fetcher != nil {
		p.fetcher.changed.add(p)
	}
}

// reviewCompaction raises a leader's bound as far as every replica has cleaned,
// or an earlier leader had raised it, and asks for the cleanings that tombstones wait for.
func (p *Partition) reviewCompaction() {
	told, least, inherited := p.compaction, p.compaction.Cleaned, int64(0)
	// If Due could fall, a follower's fetch and one that it gave up on would keep waking each other.
	told.Due = max(told.Due, p.leader.told.Due)
	for _, f := range p.leader.followers {
		least, told.Due = min(least, f.compaction.Cleaned), max(told.Due, f.compaction.Due)
		// A bound beyond the follower's own cleaning may be of a history that an unclean election has lost.
		inherited = max(inherited, min(f.compaction.Bound, f.compaction.Cleaned))
	}
	p.log.RaiseBound(max(least, inherited))
	p.log.CleanTo(told.Due)
	if told != p.leader.told {
		p.leader.told = told
		p.wakeFetches(followersOnly)
	}
}

// blockers returns the replicas that keep a leader's bound from passing tombstones, with how many offsets each has to clean.
func (p *Partition) blockers() map[int32]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || p.leader.told.Due <= p.leader.told.Bound {
		return nil
	}
	left := map[int32]int64{p.manager.nodeID: p.leader.told.Due - p.compaction.Cleaned}
	for _, f := range p.leader.followers {
		left[f.id] = p.leader.told.Due - f.compaction.Cleaned
	}
	maps.DeleteFunc(left, func(_ int32, offsets int64) bool { return offsets <= 0 })
	return left
}

// followCompaction acts on what the leader says of its log, before any records
// that came with it are written. It reports whether it has emptied the log.
func (p *Partition) followCompaction(asked position, leaders Compaction, leadersStart int64) (emptied bool, err error) {
	switch {
	case leaders == (Compaction{}) && asked.compaction == (Compaction{}):
		return false, nil
	case !mayMissTombstones(asked.end, asked.compaction.Bound, leaders.Bound):
		p.log.RaiseBound(leaders.Bound)
	case asked.start < asked.end:
		return true, p.rebuild(leadersStart, "the replica may have missed tombstones, and is copied afresh")
	default:
		err = p.log.SetBound(leaders.Bound)
	}
	p.log.CleanTo(leaders.Due)
	return false, err
}

func (p *Partition) rebuild(start int64, why string) error {
	p.manager.logger.Warn(why, "partition", p.id)
	p.manager.counters.rebuilds.Add(1)
	return p.cut(func() error { return p.log.Reset(max(start, 0)) })
}

// limitBound comes before leading. A replica that was elected uncleanly in the
// middle of a copy gives the offsets that it lacks to new records, which no bound covers.
func (p *Partition) limitBound() {
	if bound := p.log.Compaction().Bound; bound > 0 && bound > p.log.Offsets().End {
		if err := p.log.SetBound(p.log.Offsets().End); err != nil {
			p.manager.logger.Error("a new leader could not lower its bound of tombstones", "partition", p.id, "err", err)
		}
	}
}
