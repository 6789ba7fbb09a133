package node_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/storage"
)

var writeFormat = flag.Bool("write-format", false, "store a data directory of the current format under testdata")

// TestWriteFormat is run once for each format. What it stored stands for users'
// data, so it is never written again to suit a later release.
func TestWriteFormat(t *testing.T) {
	if !*writeFormat {
		t.Skip("needs -write-format")
	}
	dir := fmt.Sprint("testdata/format", storage.MaxFormatVersion)
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("refusing to overwrite %s", dir)
	}
	simulate(t, func(t *testing.T, r *rig) {
		r.useFormat(storage.MaxFormatVersion)
		served := r.liveThreeLives()
		must(t, os.Mkdir(dir, 0o755))
		must(t, os.WriteFile(filepath.Join(dir, servedName), []byte(served), 0o644))
		must(t, os.WriteFile(filepath.Join(dir, archiveName), pack(t, r.files()), 0o644))
	})
}

// liveThreeLives ends in a kill, and returns what the node served just before.
func (r *rig) liveThreeLives() string {
	t, ctx := r.t, r.t.Context()
	admin := kadm.NewClient(r.client())
	create := func(name string, partitions int32, settings ...string) {
		configs := map[string]*string{"retention.ms": new("-1")}
		for pair := range slices.Chunk(settings, 2) {
			configs[pair[0]] = &pair[1]
		}
		_, err := admin.CreateTopic(ctx, partitions, 1, configs, name)
		must(t, err)
	}
	count := func(topic string, n int) {
		client := r.client()
		defer client.Close()
		for i := range n {
			time.Sleep(time.Millisecond)
			must(t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: fmt.Append(nil, "number ", i)}).FirstErr())
		}
	}

	n := r.start("metadata.log.max.record.bytes.between.snapshots=1", "transaction.state.log.num.partitions=2")
	create("segments", 1, "internal.segment.bytes", "2048", "index.interval.bytes", "1")
	create("trimmed", 1, "internal.segment.bytes", "1024")
	create("shapes", 2)
	create("stamped", 1, "message.timestamp.type", "LogAppendTime")
	create("deleted", 1)
	count("segments", 60)
	count("trimmed", 40)
	count("stamped", 3)
	count("deleted", 3)
	r.produceShapes("shapes")
	create("compacted", 1, "cleanup.policy", "compact", "internal.segment.bytes", "1024", "min.cleanable.dirty.ratio", "0")
	r.produceKeys("compacted")
	r.commitInGroups("segments")
	create("transacted", 1, "internal.segment.bytes", "2048")
	r.transact("ended", 24, "transacted")
	create("tiered", 1, "remote.storage.enable", "true", "local.retention.ms", "1000", "internal.segment.bytes", "1024")
	count("tiered", 20)
	r.transact("ended", 4, "tiered")
	time.Sleep(12 * time.Minute) // The turns of the cleaner and the tier.
	altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.retention.bytes", Value: new("1000000000")}})
	must(t, cmp.Or(err, altered[0].Err))
	must(t, n.Close())

	n = r.start()
	count("segments", 30)
	var before kadm.Offsets
	before.AddOffset("trimmed", 0, 30, -1)
	trimmed, err := admin.DeleteRecords(ctx, before)
	must(t, cmp.Or(err, trimmed.Error()))
	altered, err = admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "max.connections", Value: new("5000")}}, 1)
	must(t, cmp.Or(err, altered[0].Err))
	synctest.Wait()
	must(t, n.Close())

	n = r.start("transaction.max.timeout.ms=3600000")
	create("late", 1)
	count("late", 2)
	count("segments", 3)
	_, err = admin.DeleteTopic(ctx, "deleted")
	must(t, err)
	r.transact("ended", 2, "transacted")
	open := r.client(kgo.TransactionalID("open"), kgo.TransactionTimeout(time.Hour))
	must(t, open.BeginTransaction())
	must(t, open.ProduceSync(ctx, &kgo.Record{Topic: "transacted", Value: []byte("open")}).FirstErr())
	served := r.served(0)
	r.disk.Kill()
	_ = n.Close() // It has lost its disk.
	return served
}

// transact commits every third transaction, and aborts the rest.
func (r *rig) transact(id string, count int, topic string) {
	client := r.client(kgo.TransactionalID(id))
	defer client.Close()
	for i := range count {
		must(r.t, client.BeginTransaction())
		must(r.t, client.ProduceSync(r.t.Context(), &kgo.Record{Topic: topic, Value: fmt.Append(nil, "commits: ", i%3 == 0)}).FirstErr())
		must(r.t, client.EndTransaction(r.t.Context(), i%3 == 0))
	}
}

// produceKeys overwrites and deletes keys, over several segments.
func (r *rig) produceKeys(topic string) {
	client := r.client()
	defer client.Close()
	for i := range 60 {
		record := &kgo.Record{Topic: topic, Key: fmt.Append(nil, "key ", i%7+i/20*3), Value: fmt.Append(nil, "value ", i)}
		if i%9 == 0 {
			record.Value = nil
		}
		must(r.t, client.ProduceSync(r.t.Context(), record).FirstErr())
	}
}

// commitInGroups leaves an empty group of each protocol, and one that has only offsets.
func (r *rig) commitInGroups(topic string) {
	ctx := r.t.Context()
	for name, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer())}} {
		client := r.client(append(options, kgo.ConsumerGroup(name), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
		fetches := client.PollRecords(ctx, 5)
		must(r.t, cmp.Or(fetches.Err(), client.CommitRecords(ctx, fetches.Records()...)))
		client.Close()
	}
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: 7, LeaderEpoch: -1, Metadata: "a note"})
	must(r.t, kadm.NewClient(r.client()).CommitAllOffsets(ctx, "offsets", offsets))
}

func (r *rig) produceShapes(topic string) {
	for _, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		client := r.client(kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
		for _, record := range []*kgo.Record{
			{},
			{Key: []byte{}, Value: []byte{}},
			{Key: []byte("binary"), Value: []byte{0, 0xff, '\n'}, Timestamp: time.UnixMilli(1234)},
			// A client compresses only a batch that shrinks.
			{Value: bytes.Repeat([]byte("again "), 40)},
			{Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}, {Key: "", Value: []byte{}}}},
		} {
			record.Topic = topic
			client.Produce(r.t.Context(), record, func(_ *kgo.Record, err error) {
				if err != nil {
					r.t.Error(err)
				}
			})
		}
		must(r.t, client.Flush(r.t.Context()))
		client.Close()
	}
}

func pack(t *testing.T, files map[string]string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Now()}))
		_, err := archive.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), zipped.Close()))
	return packed.Bytes()
}
