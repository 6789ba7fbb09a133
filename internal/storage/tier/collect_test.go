package tier_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage/tier"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

// grace is the default of remote.log.manager.task.interval.ms.
const grace = 30 * time.Second

var collectedKey = metadata.PartitionKey{Topic: metadata.ID{1}}

// collectorRig is broker 2, which gets the job once broker 1 is fenced. Its topic is in leader epoch 5.
type collectorRig struct {
	t         *testing.T
	store     *objectstest.Store
	image     *metadata.Image
	collector *tier.Collector
	uploads   byte
}

func runCollector(t *testing.T, test func(*collectorRig)) {
	static, err := config.Load(config.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	settings := static.Resolve(config.Dynamic{})
	synctest.Test(t, func(t *testing.T) {
		r := &collectorRig{t: t, store: objectstest.New(), image: metadata.Empty()}
		r.collector = tier.NewCollector(tier.CollectorConfig{
			NodeID: 2, Store: r.store, Settings: func() *config.Settings { return settings }, Logger: slog.New(slog.DiscardHandler),
			ReportFound: func(_ context.Context, _ metadata.ID, version uint64) (*metadata.Image, error) {
				if version > r.image.Version {
					r.apply(metadata.TierRecord(metadata.Tier{ID: metadata.ID{10}}))
				}
				return r.image, nil
			},
		})
		r.commit(append(metadata.TopicRecords(&metadata.Topic{
			ID: collectedKey.Topic, Name: "t", Partitions: []*metadata.Partition{{LeaderEpoch: 5}}, Configs: map[string]string{"remote.storage.enable": "true"},
		}), metadata.LevelRecord(metadata.MaxLevel), metadata.TierRecord(metadata.Tier{ID: metadata.ID{9}}),
			metadata.BrokerRecord(metadata.Broker{ID: 1}), metadata.BrokerRecord(metadata.Broker{ID: 2}))...)
		go r.collector.Run(t.Context())
		test(r)
	})
}

func (r *collectorRig) apply(records ...*metadata.Record) {
	change, err := r.image.Apply(r.image.Version+1, records)
	if err != nil {
		r.t.Error(err)
		return
	}
	r.image = change.Image
	r.collector.Apply(change)
}

func (r *collectorRig) commit(records ...*metadata.Record) {
	r.apply(records...)
	synctest.Wait()
}

func (r *collectorRig) elect() { r.commit(metadata.BrokerRecord(metadata.Broker{ID: 1, Fenced: true})) }

// put stores ten offsets, and returns them with the names of their objects.
func (r *collectorRig) put(key metadata.PartitionKey, base int64, epoch int32, version uint64) (*metadata.TieredSegment, []string) {
	r.uploads++
	s := &metadata.TieredSegment{ID: metadata.ID{r.uploads}, Base: base, Next: base + 10, LeaderEpoch: epoch, Version: version, Epochs: []metadata.EpochStart{{}}}
	stem := tier.ObjectName(r.image.TierID(), key, s)
	return s, r.set(stem+tier.LogSuffix, stem+tier.ManifestSuffix)
}

func (r *collectorRig) set(names ...string) []string {
	for _, name := range names {
		r.store.Set(name, []byte{1})
	}
	return names
}

func (r *collectorRig) add(base int64) []string {
	s, names := r.put(collectedKey, base, 5, r.image.Version)
	r.commit(metadata.ChainRecord(collectedKey, -1, s))
	return names
}

func (r *collectorRig) wantAfter(wait time.Duration, names ...[]string) {
	r.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if got, want := r.store.Names(), slices.Sorted(slices.Values(slices.Concat(names...))); !slices.Equal(got, want) {
		r.t.Fatalf("the store has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWhatLeavesAChainGoesAfterAGraceOrAnOutage(t *testing.T) {
	runCollector(t, func(r *collectorRig) {
		r.elect()
		a, b, c := r.add(0), r.add(10), r.add(20)
		r.commit(metadata.ChainRecord(collectedKey, 15))
		r.wantAfter(grace-time.Second, a, b, c)
		r.wantAfter(time.Second, b, c)

		r.store.SetFaults(objectstest.Faults{Down: true})
		r.commit(metadata.ChainRecord(collectedKey, 20))
		r.wantAfter(10*time.Minute, b, c)
		r.store.SetFaults(objectstest.Faults{})
		r.wantAfter(2*time.Minute, c)

		r.put(collectedKey, 30, 5, r.image.Version)
		r.commit(metadata.DeletedTopicRecord(collectedKey.Topic, "t", r.image.Version))
		r.wantAfter(grace)
	})
}

func TestASweepTakesOnlyWhatCanNeverBeAdded(t *testing.T) {
	runCollector(t, func(r *collectorRig) {
		chained := r.add(0)
		_, pending := r.put(collectedKey, 10, 5, 1)
		_, noPartition := r.put(metadata.PartitionKey{Topic: collectedKey.Topic, Index: 1}, 0, 0, 1)
		_, overtaken := r.put(collectedKey, 0, 5, 1)
		_, deposed := r.put(collectedKey, 10, 4, 1)
		_, noTopic := r.put(metadata.PartitionKey{Topic: metadata.ID{2}}, 0, 0, 1)
		name := deposed[0]
		strangers := r.set("ff"+name[2:], name+".bak", strings.TrimSuffix(name, tier.LogSuffix), strings.Replace(name, "-4-", "-04-", 1), tier.Folder(r.image.TierID())+"notes.log")
		r.wantAfter(2*time.Hour, chained, pending, noPartition, strangers, overtaken, deposed, noTopic)
		r.elect()
		r.wantAfter(grace, chained, pending, noPartition, strangers)

		// The sweep goes by an image from before this topic.
		time.Sleep(time.Hour - grace - time.Millisecond)
		r.put(collectedKey, 10, 4, 1)
		time.Sleep(time.Second)
		r.commit(metadata.TopicRecords(&metadata.Topic{ID: metadata.ID{3}, Name: "u", Partitions: []*metadata.Partition{{}}})...)
		_, young := r.put(metadata.PartitionKey{Topic: metadata.ID{3}}, 0, 0, r.image.Version)
		r.wantAfter(grace, chained, pending, noPartition, strangers, young)
	})
}

func TestObjectsOfLostMetadataAreKept(t *testing.T) {
	runCollector(t, func(r *collectorRig) {
		known := r.add(0)
		_, unknown := r.put(metadata.PartitionKey{Topic: metadata.ID{2}}, 0, 0, 1)
		_, future := r.put(collectedKey, 10, 5, 5)
		r.elect()
		later := r.add(10)
		r.commit(metadata.ChainRecord(collectedKey, 10))
		r.wantAfter(3*time.Hour, unknown, future, later)
		if !strings.HasPrefix(known[0], "09") || !strings.HasPrefix(later[0], "0a") {
			r.t.Errorf("uploads went to %s and then %s", known[0], later[0])
		}
	})
}

func TestSegmentsThatLostMetadataCutOffFromTheLogAreKept(t *testing.T) {
	runCollector(t, func(r *collectorRig) {
		r.elect()
		known := r.add(0)
		_, forgotten := r.put(collectedKey, 10, 5, r.image.Version)
		r.commit(metadata.TierRecord(metadata.Tier{ID: metadata.ID{10}}))
		// The leader has dropped the forgotten segment from its disk, so it starts after that.
		r.commit(metadata.ChainRecord(collectedKey, 20))
		r.wantAfter(3*time.Hour, known, forgotten)
	})
}
