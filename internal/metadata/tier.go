package metadata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// Tier is what the cluster's objects are filed under.
type Tier struct {
	ID ID
	// BasedOn is the version of the last image without this id.
	BasedOn uint64
	// Generation is that of the quorum then.
	Generation uint64
}

// Tier returns the tier id with its origin.
func (m *Image) Tier() Tier { return m.tier }

// TierID names the cluster's objects. It is zero until some topic is tiered.
func (m *Image) TierID() ID { return m.tier.ID }

// Chain returns the tiered part of a partition, or nil. It is the same pointer for as long as it does not change.
func (m *Image) Chain(key PartitionKey) *Chain {
	if m.chains.Len() == 0 {
		return nil
	}
	c, _ := m.chains.Get(chainKey(key))
	return c
}

// Chains yields every chain, in order of topic id and partition.
func (m *Image) Chains() iter.Seq2[PartitionKey, *Chain] { return m.chainsUnder(nil) }

// ChainsOf yields the chains of one topic.
func (m *Image) ChainsOf(topic ID) iter.Seq2[PartitionKey, *Chain] { return m.chainsUnder(topic[:]) }

// TieredWeight returns the sum of Weight over the segments of all chains.
func (m *Image) TieredWeight() int { return m.tieredWeight }

// Weight is what a segment counts towards the limit on their number: 1, and 1 more for each 4 leader epochs.
func (s *TieredSegment) Weight() int { return 1 + len(s.Epochs)/4 }

func (m *Image) chainsUnder(prefix []byte) iter.Seq2[PartitionKey, *Chain] {
	return func(yield func(PartitionKey, *Chain) bool) {
		m.chains.Root().WalkPrefix(prefix, func(k []byte, c *Chain) (stop bool) {
			return !yield(PartitionKey{Topic: ID(k), Index: int32(binary.BigEndian.Uint32(k[len(ID{}):]))}, c)
		})
	}
}

func chainKey(key PartitionKey) []byte {
	var k [len(ID{}) + 4]byte
	copy(k[:], key.Topic[:])
	binary.BigEndian.PutUint32(k[len(ID{}):], uint32(key.Index))
	return k[:]
}

// TierRecord sets the tier id. If it replaces one, the segments so far keep that as their FormerTier.
func TierRecord(t Tier) *Record {
	return &Record{Kind: &metapb.Record_TierId{TierId: &metapb.TierID{Id: t.ID[:], BasedOn: t.BasedOn, Generation: t.Generation}}}
}

// ChainRecord raises a chain's start, if that is higher, and then adds segments.
func ChainRecord(key PartitionKey, start int64, add ...*TieredSegment) *Record {
	r := &metapb.Chain{TopicId: key.Topic[:], Index: key.Index, Start: start}
	for _, s := range add {
		out := &metapb.TieredSegment{
			Id: s.ID[:], Base: s.Base, Next: s.Next, Size: s.Size, ManifestSize: s.ManifestSize,
			MaxTimestamp: s.MaxTimestamp, WrittenMs: s.WrittenMs, LeaderEpoch: s.LeaderEpoch, Version: s.Version,
		}
		if s.FormerTier != (ID{}) {
			out.FormerTierId = s.FormerTier[:]
		}
		for _, e := range s.Epochs {
			out.Epochs = append(out.Epochs, &metapb.EpochStart{Epoch: e.Epoch, Offset: e.Offset})
		}
		r.Segments = append(r.Segments, out)
	}
	return &Record{Kind: &metapb.Record_Chain{Chain: r}}
}

// DroppedChainsRecord removes the chains of a topic.
func DroppedChainsRecord(topic ID) *Record {
	return &Record{Kind: &metapb.Record_DroppedChains{DroppedChains: &metapb.DroppedChains{TopicId: topic[:]}}}
}

// appendTier adds to a snapshot that has the topics already.
func (m *Image) appendTier(records []*Record) []*Record {
	if m.tier != (Tier{}) {
		records = append(records, TierRecord(m.tier))
	}
	for key, c := range m.Chains() {
		r := ChainRecord(key, c.start, slices.Collect(c.From(0))...)
		if c.IsEmpty() {
			r.GetChain().Reached = c.reached
		}
		records = append(records, r)
	}
	return records
}

func (e *editor) tierID(r *metapb.TierID) error {
	id, err := idFromBytes(r.GetId())
	if err != nil {
		return err
	}
	for key, old := range e.Image.Chains() {
		c := &Chain{start: old.start, reached: old.reached}
		for s := range old.From(0) {
			if s.FormerTier == (ID{}) {
				stamped := *s
				s, stamped.FormerTier = &stamped, e.Image.tier.ID
			}
			c = c.extended(s)
		}
		e.storeChain(key, c)
	}
	e.Image.tier = Tier{ID: id, BasedOn: r.GetBasedOn(), Generation: r.GetGeneration()}
	return nil
}

func (e *editor) chain(r *metapb.Chain) error {
	topic, err := idFromBytes(r.GetTopicId())
	if err != nil {
		return err
	}
	m, key := e.Image, PartitionKey{Topic: topic, Index: r.GetIndex()}
	if !m.Has(key.Topic, key.Index) {
		return fmt.Errorf("partition %d of topic %s does not exist", key.Index, topic)
	}
	old := m.Chain(key)
	for i := range old.index(r.GetStart()) {
		m.tieredWeight -= old.at(i).Weight()
	}
	c := old.startingAt(max(old.Start(), r.GetStart()))
	if c.IsEmpty() {
		c.reached = max(c.reached, min(r.GetReached(), c.start))
	}
	for _, raw := range r.GetSegments() {
		s, err := tieredSegment(raw)
		if err == nil {
			err = c.checkNext(s)
		}
		if err != nil {
			return err
		}
		c = c.extended(s)
		m.tieredWeight += s.Weight()
	}
	e.storeChain(key, c)
	return nil
}

func (e *editor) storeChain(key PartitionKey, c *Chain) {
	e.Image.chains, _, _ = e.Image.chains.Insert(chainKey(key), c)
	e.Chains = append(e.Chains, key)
}

func (e *editor) dropChains(rawID []byte) error {
	topic, err := idFromBytes(rawID)
	if err != nil {
		return err
	}
	m := e.Image
	for key, c := range m.ChainsOf(topic) {
		for s := range c.From(0) {
			m.tieredWeight -= s.Weight()
		}
		m.chains, _, _ = m.chains.Delete(chainKey(key))
		e.Chains = append(e.Chains, key)
	}
	return nil
}

func tieredSegment(r *metapb.TieredSegment) (*TieredSegment, error) {
	s := &TieredSegment{
		Base: r.GetBase(), Next: r.GetNext(), Size: r.GetSize(), ManifestSize: r.GetManifestSize(),
		MaxTimestamp: r.GetMaxTimestamp(), WrittenMs: r.GetWrittenMs(), LeaderEpoch: r.GetLeaderEpoch(), Version: r.GetVersion(),
	}
	for _, e := range r.GetEpochs() {
		s.Epochs = append(s.Epochs, EpochStart{Epoch: e.GetEpoch(), Offset: e.GetOffset()})
	}
	var err error
	if s.ID, err = idFromBytes(r.GetId()); err == nil && len(r.GetFormerTierId()) > 0 {
		s.FormerTier, err = idFromBytes(r.GetFormerTierId())
	}
	return s, err
}

// checkNext returns why a segment cannot be added, if it cannot. An empty chain
// takes one that begins anywhere from Reached on, and then starts no lower than it.
func (c *Chain) checkNext(s *TieredSegment) error {
	switch last := c.Last(); {
	case s.Base < 0 || s.Next <= s.Base || s.Size < 0 || s.ManifestSize < 0:
		return fmt.Errorf("a segment cannot have offsets %d to %d and sizes %d and %d", s.Base, s.Next, s.Size, s.ManifestSize)
	case len(s.Epochs) == 0:
		return errors.New("the segment has no leader epoch")
	case s.Base < c.Reached() || s.Next <= c.Start() || last != nil && s.Base != last.Next:
		return fmt.Errorf("the segment has offsets %d to %d, and the tier continues at %d", s.Base, s.Next, c.End())
	case last != nil && s.Epochs[0].Epoch < last.lastEpoch():
		return fmt.Errorf("the leader epoch would fall from %d to %d at offset %d", last.lastEpoch(), s.Epochs[0].Epoch, s.Base)
	}
	for i, e := range s.Epochs {
		if e.Offset >= s.Next || i > 0 && (e.Epoch <= s.Epochs[i-1].Epoch || e.Offset <= max(s.Base, s.Epochs[i-1].Offset)) {
			return fmt.Errorf("leader epoch %d at offset %d is out of order in the segment with offsets %d to %d", e.Epoch, e.Offset, s.Base, s.Next)
		}
	}
	return nil
}
