package controller

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

var tieredKey = metadata.PartitionKey{Topic: metadata.ID{1}}

// tierRig has a tiered topic that broker 1 leads in epoch 5.
type tierRig struct {
	t *testing.T
	State
}

func newTierRig(t *testing.T) *tierRig {
	r := &tierRig{t, stateWith(t, append(uniform(1, metadata.Partition{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1, LeaderEpoch: 5}), metadata.LevelRecord(metadata.MaxLevel))...)}
	r.setTiered("true")
	return r
}

func (r *tierRig) commit(records ...*metadata.Record) {
	r.t.Helper()
	change, err := r.Image.Apply(r.Image.Version+1, records)
	if err == nil {
		if records, err = settleTier(r.State, change); err == nil {
			change, err = change.Image.Apply(change.Image.Version, records)
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
	r.Image = change.Image
}

func (r *tierRig) setTiered(value string) {
	r.commit(metadata.TopicConfigsRecord(tieredKey.Topic, map[string]string{"remote.storage.enable": value}))
}

func (r *tierRig) upload(id byte, base, next int64) TierChange {
	epoch := r.Image.TopicByID(tieredKey.Topic).Partitions[0].LeaderEpoch
	return TierChange{Partition: tieredKey, LeaderEpoch: epoch, Start: -1, Add: &metadata.TieredSegment{
		ID: metadata.ID{id}, Base: base, Next: next, LeaderEpoch: epoch, Version: r.Image.Version, Epochs: []metadata.EpochStart{{Epoch: 3, Offset: base}},
	}}
}

// want sends a change twice in one request, which must make no difference, and checks the chain afterwards.
func (r *tierRig) want(c TierChange, want error, start, end int64) {
	r.t.Helper()
	records, results := AlterTier{Broker: 1, Changes: []TierChange{c, c}}.Decide(r.State)
	r.commit(records...)
	if chain := r.Image.Chain(tieredKey); !errors.Is(results[0], want) || !errors.Is(results[1], want) || chain.Start() != start || chain.End() != end {
		r.t.Errorf("got %v and offsets %d to %d, want %v and %d to %d", results, chain.Start(), chain.End(), want, start, end)
	}
}

func TestOnlyTheLeaderExtendsAChainAndOnlyAtItsEnd(t *testing.T) {
	r := newTierRig(t)
	r.want(r.upload(1, 10, 20), nil, 10, 20)
	for i, spoil := range []struct {
		want   error
		change func(*TierChange)
	}{
		{kerr.InvalidRequest, func(c *TierChange) { c.Add.Base = 19 }},
		{kerr.InvalidRequest, func(c *TierChange) { c.Add.Base = 21 }},
		{kerr.InvalidRequest, func(c *TierChange) { c.Add.Epochs = nil }},
		{kerr.InvalidRequest, func(c *TierChange) { c.Add.Epochs[0].Epoch = 2 }},
		{kerr.InvalidRequest, func(c *TierChange) { c.Add.Size = -1 }},
		{kerr.FencedLeaderEpoch, func(c *TierChange) { c.Add.LeaderEpoch = 4 }},
		{kerr.FencedLeaderEpoch, func(c *TierChange) { c.LeaderEpoch, c.Start = 4, 15 }},
		{kerr.UnknownTopicOrPartition, func(c *TierChange) { c.Partition.Index = 1 }},
	} {
		c := r.upload(byte(2+i), 20, 30)
		spoil.change(&c)
		r.want(c, spoil.want, 10, 20)
	}
	if records, results := (AlterTier{Broker: 1, BrokerEpoch: 7, Changes: []TierChange{r.upload(2, 20, 30)}}).Decide(r.State); len(records) > 0 || results[0] == nil {
		t.Errorf("another process of the broker got %v", results)
	}
	r.want(TierChange{Partition: tieredKey, LeaderEpoch: 5, Start: 25}, nil, 25, 25)
	// The collector may have deleted this one by now.
	r.want(r.upload(2, 10, 30), kerr.InvalidRequest, 25, 25)
	r.want(r.upload(3, 20, 30), nil, 25, 30)
}

func TestTurningTieringOffVoidsChainsAndUploads(t *testing.T) {
	r := newTierRig(t)
	id, first := r.Image.TierID(), r.upload(1, 0, 10)
	r.want(first, nil, 0, 10)
	r.setTiered("false")
	r.want(r.upload(2, 0, 10), kerr.InvalidRequest, 0, 0)
	r.setTiered("true")
	r.want(first, kerr.FencedLeaderEpoch, 0, 0)
	if id == (metadata.ID{}) || r.Image.TierID() != id {
		t.Errorf("the tier id went from %s to %s", id, r.Image.TierID())
	}
}

func TestLostMetadataBringsANewTierID(t *testing.T) {
	r := newTierRig(t)
	find := func(ahead uint64) {
		records, _ := AlterTier{Broker: 1, Found: FoundObject{Tier: r.Image.TierID(), Version: r.Image.Version + ahead}}.Decide(r.State)
		r.commit(records...)
	}
	id := r.Image.TierID()
	if find(0); r.Image.TierID() != id {
		t.Error("an object of the present changed the tier id")
	}
	for _, lose := range []func(){func() { find(1) }, func() { r.Generation++; r.commit() }} {
		id, underWay := r.Image.TierID(), r.upload(1, 0, 10)
		if lose(); r.Image.TierID() == id {
			t.Error("the tier id stayed")
		}
		r.want(underWay, kerr.InvalidRequest, 0, 0)
	}
	r.want(r.upload(2, 0, 10), nil, 0, 10)
}

func TestTieringNeedsItsLevel(t *testing.T) {
	s := stateWith(t, uniform(1, metadata.Partition{Replicas: []int32{1}})...)
	s.Settings = settingsWith(t, config.Override{Key: "klamm.tier.url", Value: "s3://bucket"})
	on := []Setting{{Name: "remote.storage.enable", Value: new("true")}}
	_, altered := AlterConfigs{Changes: []ConfigChange{{Resource: Resource{kmsg.ConfigResourceTypeTopic, "t"}, Settings: on}}}.Decide(s)
	if !errors.Is(altered[0], kerr.UnsupportedVersion) {
		t.Errorf("got %v", altered[0])
	}
}

func TestAFullCatalogCanShrinkAndFitsASnapshot(t *testing.T) {
	r := newTierRig(t)
	heavy := r.upload(1, 0, 4*maxTieredSegments)
	heavy.Add.Epochs = make([]metadata.EpochStart, 4*(maxTieredSegments-1))
	for i := range heavy.Add.Epochs {
		heavy.Add.Epochs[i] = metadata.EpochStart{Epoch: int32(i - len(heavy.Add.Epochs)), Offset: int64(i)}
	}
	r.commit(metadata.ChainRecord(tieredKey, -1, heavy.Add))
	end := heavy.Add.Next
	next := r.upload(2, end, end+1)
	r.want(next, kerr.PolicyViolation, 0, end)
	r.want(TierChange{Partition: tieredKey, LeaderEpoch: 5, Start: end}, nil, end, end)
	r.want(next, nil, end, end+1)

	// The largest unit of weight: a chain of one segment with three epochs, and the longest numbers.
	const top, quorumLimit = math.MaxInt64, 1 << 30
	largest := metadata.ChainRecord(tieredKey, top, &metadata.TieredSegment{
		Base: top, Next: top, Size: top, ManifestSize: top, MaxTimestamp: -1, WrittenMs: -1, LeaderEpoch: -1, Version: top,
		FormerTier: metadata.ID{1}, Epochs: slices.Repeat([]metadata.EpochStart{{Epoch: -1, Offset: top}}, 3),
	})
	if size := proto.Size(largest) * maxTieredSegments; size > quorumLimit/8 {
		t.Errorf("a full catalog may take %d bytes", size)
	}
}
