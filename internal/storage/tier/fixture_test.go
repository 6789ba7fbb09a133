package tier

import (
	"bytes"
	crand "crypto/rand"
	"log/slog"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

var defaultSettings = sync.OnceValue(func() *config.Settings {
	static, err := config.Load(config.Sources{})
	if err != nil {
		panic(err)
	}
	return static.Resolve(config.Dynamic{})
})

// fixture is a log, and a tier that it is uploaded to.
type fixture struct {
	t      testing.TB
	broker config.Broker
	disk   *simdisk.Disk
	dir    *storage.Dir
	log    *storage.Log
	store  *objectstest.Store
	tier   *Tier
	place  Place
	image  *metadata.Image
}

func withFixture(t *testing.T, segmentBytes int64, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, segmentBytes)) })
}

func newFixture(t testing.TB, segmentBytes int64) *fixture {
	f := &fixture{t: t, broker: *defaultSettings().Broker(), disk: simdisk.New(1), store: objectstest.New(), image: metadata.Empty()}
	f.broker.ScrubBytesPerSecond = 0
	f.place = Place{TierID: metadata.ID{1}, Partition: metadata.PartitionKey{Topic: metadata.ID{2}}}
	var err error
	f.dir, err = storage.OpenDir(storage.Config{FS: f.disk.Mount(), Path: "/data", MaxOpenFiles: 8, Settings: f.settings, Logger: slog.New(slog.DiscardHandler)})
	f.must(err)
	t.Cleanup(func() { _ = f.dir.Close() })
	_, err = f.dir.Recover(t.Context(), 0, nil, f.image)
	f.must(err)
	f.log = f.newLog("orders", f.place.Partition.Topic, segmentBytes)
	f.log.BeginEpoch(0)
	f.apply(metadata.LevelRecord(metadata.LevelTiered))
	f.apply(metadata.TopicRecords(&metadata.Topic{
		ID: f.place.Partition.Topic, Name: "orders", Partitions: []*metadata.Partition{{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}},
	})...)
	f.restart(1<<20, 256, 1024)
	return f
}

func (f *fixture) settings() *config.Broker { return &f.broker }

func (f *fixture) newLog(name string, id metadata.ID, segmentBytes int64) *storage.Log {
	topic := *defaultSettings().Topic(nil)
	topic.SegmentBytes = segmentBytes
	return f.dir.NewLog(storage.Spec{ID: storage.PartitionID{Topic: name, TopicID: id}, Settings: &topic, Notify: func() {}})
}

// restart replaces the tier by one with an empty cache.
func (f *fixture) restart(cacheBytes, blockBytes, chunkBytes int64) {
	f.broker.Tier.CacheBytes = cacheBytes
	f.tier = New(Config{Store: f.store, Settings: f.settings, Random: crand.Reader, Logger: slog.New(slog.DiscardHandler)})
	f.tier.blockBytes, f.tier.chunkBytes = blockBytes, chunkBytes
	f.t.Cleanup(f.tier.Close)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) apply(records ...*metadata.Record) {
	f.t.Helper()
	change, err := f.image.Apply(f.image.Version+1, records)
	f.must(err)
	f.image = change.Image
}

func (f *fixture) chain() *metadata.Chain { return f.image.Chain(f.place.Partition) }

// fill appends batches of one record with a value of some size.
func (f *fixture) fill(count, valueBytes int) {
	f.t.Helper()
	for i := range count {
		b, err := record.Build([]record.Record{{Timestamp: int64(i), Value: bytes.Repeat([]byte{byte(i)}, valueBytes)}}, record.BuildOptions{})
		f.must(err)
		_, err = f.log.AppendAnySize(b, time.Now())
		f.must(err)
	}
}

// upload extends the chain by one segment, and returns that or nil.
func (f *fixture) upload(log *storage.Log) (*metadata.TieredSegment, error) {
	s, err := f.tier.Upload(f.t.Context(), f.place, log, f.chain().End(), log.LastStable(log.Offsets().End), f.chain().Last(), 7, f.image.Version)
	if s != nil {
		f.apply(metadata.ChainRecord(f.place.Partition, 0, s))
	}
	return s, err
}

func (f *fixture) uploadAll() {
	f.t.Helper()
	for {
		s, err := f.upload(f.log)
		if f.must(err); s == nil {
			return
		}
	}
}

func (f *fixture) drain(batches storage.Batches) []byte {
	defer batches.Span.Close()
	var data bytes.Buffer
	if _, err := batches.Span.WriteTo(&data); err != nil {
		f.t.Error(err)
	}
	return data.Bytes()
}

// local returns the log's batches that hold the offsets from one up to another.
func (f *fixture) local(from, to int64) (data []byte) {
	for from < to {
		batches, err := f.log.Read(storage.ReadRequest{Offset: from, Limit: to, MaxBytes: math.MaxInt})
		if err != nil || batches.Next == from {
			f.t.Errorf("the local read at %d: %v", from, err)
			return nil
		}
		data, from = append(data, f.drain(batches)...), batches.Next
	}
	return data
}

// consume reads a range from the tier as a consumer would, and checks it against the log.
func (f *fixture) consume(from, to int64, maxBytes int) {
	var got []byte
	for offset := from; offset < to; {
		batches, _, err := f.tier.Read(f.t.Context(), f.place, f.chain(), storage.ReadRequest{Offset: offset, Limit: to, MaxBytes: maxBytes, AtLeastOne: true}, false)
		if err != nil || batches.Next == offset {
			f.t.Errorf("the read at %d: %v", offset, err)
			return
		}
		got, offset = append(got, f.drain(batches)...), batches.Next
	}
	if !bytes.Equal(got, f.local(from, to)) {
		f.t.Errorf("offsets %d to %d differ from the log's", from, to)
	}
}

// cached returns the bytes that the cache has, and that readers hold.
func (f *fixture) cached() (used, held int64) {
	f.tier.cache.mu.Lock()
	defer f.tier.cache.mu.Unlock()
	return f.tier.cache.used, f.tier.cache.heldBytes
}
