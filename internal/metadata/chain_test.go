package metadata

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var tieredKey = PartitionKey{Topic: ID{1}}

func tieredImage(t fataler) *Image {
	return mustApply(t, Empty(), append(TopicRecords(newTopic(1, "t", 2)), LevelRecord(LevelTiered), TierRecord(Tier{ID: ID{9}, BasedOn: 3, Generation: 4}))...)
}

// chainModel has the leader epoch of each offset ever added, and the segments that remain.
type chainModel struct {
	image          *Image
	start, reached int64
	epochs         []int32
	segments       []*TieredSegment
}

func (m chainModel) step(t *rapid.T) chainModel {
	if rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
		m.start += rapid.Int64Range(0, 6).Draw(t, "advance")
		m.segments = slices.DeleteFunc(slices.Clone(m.segments), func(s *TieredSegment) bool { return s.Next <= m.start })
		m.image = mustApply(t, m.image, ChainRecord(tieredKey, m.start))
		return m
	}
	s := &TieredSegment{ID: ID{rapid.Byte().Draw(t, "id")}, Base: m.reached, Size: rapid.Int64Range(1, 9).Draw(t, "size")}
	s.Next = max(m.start, s.Base) + rapid.Int64Range(1, 4).Draw(t, "length")
	m.epochs = slices.Clone(m.epochs)
	for offset := s.Base; offset < s.Next; offset++ {
		epoch := m.epochs[offset] + rapid.Int32Range(0, 2).Draw(t, "epoch")/2
		if offset == s.Base || epoch > m.epochs[offset] {
			s.Epochs = append(s.Epochs, EpochStart{epoch, offset})
		}
		m.epochs = append(m.epochs, epoch)
	}
	m.reached, m.segments = s.Next, append(slices.Clone(m.segments), s)
	m.image = mustApply(t, m.image, ChainRecord(tieredKey, -1, s))
	return m
}

func (m chainModel) check(t *rapid.T, image *Image) {
	c := image.Chain(tieredKey)
	var bytes int64
	var weight int
	var epochs []EpochStart
	for _, s := range m.segments {
		bytes, weight = bytes+s.Size, weight+s.Weight()
		for offset := max(s.Base, m.start); offset < s.Next; offset++ {
			epoch := m.epochs[offset+1]
			if !reflect.DeepEqual(c.Holding(offset), s) || c.EpochAt(offset) != epoch {
				t.Fatalf("offset %d is in %v with epoch %d, want %v and %d", offset, c.Holding(offset), c.EpochAt(offset), s, epoch)
			}
			if len(epochs) == 0 || epochs[len(epochs)-1].Epoch < epoch {
				epochs = append(epochs, EpochStart{epoch, offset})
			}
		}
	}
	got := []any{c.Start(), c.End(), c.Reached(), c.Bytes(), image.TieredWeight(), c.Epochs(), c.Len(), c.EpochAt(c.End()), image.Tier()}
	want := []any{m.start, max(m.start, m.reached), m.reached, bytes, weight, epochs, len(m.segments), int32(-1), m.image.Tier()}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// The histories branch, as they do when the controller tries out a batch that is never committed.
func TestChainsMatchAModelInEveryImageAndSnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		models := []chainModel{{image: tieredImage(t), epochs: []int32{0}}}
		for range 25 {
			from := max(len(models)-rapid.IntRange(1, 2).Draw(t, "back"), 0)
			models = append(models, models[from].step(t))
		}
		for _, m := range models {
			m.check(t, m.image)
			m.check(t, throughSnapshot(t, m.image))
		}
	})
}

func throughSnapshot(t fataler, m *Image) *Image {
	data, err := m.EncodeSnapshot()
	if err == nil {
		m, err = DecodeSnapshot(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func oneOffset(base int64) *TieredSegment {
	return &TieredSegment{Base: base, Next: base + 1, Epochs: []EpochStart{{1, base}}}
}

func TestAddingASegmentCopiesNeitherChainNorTopic(t *testing.T) {
	m, copies := tieredImage(t), 0
	for base := range int64(1000) {
		record, old := ChainRecord(tieredKey, -1, oneOffset(base)), m.Chain(tieredKey)
		mustApply(t, m, record)
		change, err := m.Apply(m.Version+1, []*Record{record})
		if err != nil || len(change.Topics) > 0 || !slices.Equal(change.Chains, []PartitionKey{tieredKey}) {
			t.Fatalf("changed %v and %v (%v)", change.Topics, change.Chains, err)
		}
		if m = change.Image; base > 0 && &m.Chain(tieredKey).slots[0] != &old.slots[0] {
			copies++
		}
	}
	if copies > 25 {
		t.Errorf("the chain was copied %d times", copies)
	}
}

func TestSegmentsKeepTheTierIDOfTheirUpload(t *testing.T) {
	m := mustApply(t, tieredImage(t), ChainRecord(tieredKey, -1, oneOffset(0)), TierRecord(Tier{ID: ID{10}}),
		ChainRecord(tieredKey, -1, oneOffset(1)), TierRecord(Tier{ID: ID{11}}), ChainRecord(tieredKey, -1, oneOffset(2)))
	var got []ID
	for s := range throughSnapshot(t, m).Chain(tieredKey).From(0) {
		got = append(got, s.FormerTier)
	}
	if want := []ID{{9}, {10}, {}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, drop := range []*Record{DroppedChainsRecord(tieredKey.Topic), DeletedTopicRecord(tieredKey.Topic, "t", 1)} {
		if after := mustApply(t, m, drop); after.Chain(tieredKey) != nil || after.TieredWeight() != 0 {
			t.Errorf("%v left a chain, or a weight of %d", drop, after.TieredWeight())
		}
	}
}
