package importer_test

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/importer"
	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/importer/kraft"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	firstSegment = "00000000000000000000.log"
	jobsLog      = "a/jobs-0/" + firstSegment
	metadataLog  = "meta/__cluster_metadata-0/" + firstSegment
	dataDir      = "/data"
)

// kafka is node 7 of Apache Kafka 4.3.1 after a kill -9, less its indexes and producer snapshots.
// Its log.dirs are a and b, and its metadata, with a snapshot, is in meta. It has:
//
//   - jobs, with v0 to v12. The share group workers and the group live have both read ten.
//   - pre, with ten records in a preallocated segment, and gone, which was deleted.
//   - table, which has had twelve transactions, each third one aborted, and is compacted up to offset 22.
//   - an ACL, a SCRAM credential and a quota for alice, and a quota for the default client. Those of bob were deleted.
type kafka struct {
	importer.Config
	t     *testing.T
	files fstest.MapFS
	disk  *simdisk.Disk
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKafka(t *testing.T) *kafka {
	t.Helper()
	file, err := os.Open("testdata/killed.tar.gz")
	must(t, err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	k := &kafka{t: t, files: fstest.MapFS{}, disk: simdisk.New(1)}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		if header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			must(t, err)
			k.put(header.Name, data)
		}
	}
	k.Config = importer.Config{DataDir: dataDir, Random: rand.Reader, Progress: func(int64, int64) {}}
	for _, name := range []string{"a", "b", "meta"} {
		dir, err := fs.Sub(k.files, name)
		must(t, err)
		k.Sources = append(k.Sources, importer.Source{Dir: kafkalog.Dir{FS: dir, Path: name}, InUse: func() (bool, error) { return false, nil }})
	}
	return k
}

func (k *kafka) put(name string, data []byte) {
	k.files[name] = &fstest.MapFile{Data: data, ModTime: time.Now()}
}

func (k *kafka) remove(prefix string) {
	maps.DeleteFunc(k.files, func(name string, _ *fstest.MapFile) bool { return strings.HasPrefix(name, prefix) })
}

func (k *kafka) check() (*importer.Plan, error) {
	k.FS = k.disk.Mount()
	return importer.Check(context.Background(), k.Config)
}

func (k *kafka) run() (*importer.Plan, error) {
	plan, err := k.check()
	if err != nil {
		return nil, err
	}
	return plan, plan.Copy(context.Background())
}

// serve finishes the import, and puts its disk under a node after a power cut.
func (k *kafka) serve(n *testnode.Node, settings ...string) *importer.Plan {
	k.t.Helper()
	plan, err := k.run()
	must(k.t, err)
	k.disk.PowerCut()
	n.Stop()
	n.Disk = k.disk
	n.Configure(append(settings, "node.id=7")...)
	must(k.t, n.TryStart(k.t.Context()))
	return plan
}

func (k *kafka) state() *kraft.State {
	state, err := kraft.Load(context.Background(), k.Sources[2].Dir)
	must(k.t, err)
	return state
}

func (k *kafka) topicID(name string) (id metadata.ID) {
	for _, t := range k.state().Topics {
		if t.Name == name {
			id = t.ID
		}
	}
	return id
}

func placed(b record.Batch, offset int64, epoch int32) []byte {
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(epoch)
	return b
}

// decide adds records to the metadata log.
func (k *kafka) decide(values ...[]byte) {
	var records []record.Record
	for _, value := range values {
		records = append(records, record.Record{Value: value})
	}
	k.put(metadataLog, slices.Concat(k.files[metadataLog].Data, placed(testnode.Build(record.BuildOptions{}, records...), k.state().End, 1)))
}

func message(kind, version byte, fields ...[]byte) []byte {
	return append([]byte{1, kind, version}, slices.Concat(fields...)...)
}

func text(s string) []byte { return kbin.AppendCompactString(nil, s) }

func setting(resourceType byte, resource, key, value string) []byte {
	return message(4, 0, []byte{resourceType}, text(resource), text(key), text(value), []byte{0})
}

func brokers(ids ...int32) []byte {
	out := kbin.AppendCompactArrayLen(nil, len(ids))
	for _, id := range ids {
		out = kbin.AppendInt32(out, id)
	}
	return out
}

// place gives a topic's partition 0 other replicas, and a new leader epoch.
func (k *kafka) place(topic string, replicas, isr []byte) {
	id := k.topicID(topic)
	k.decide(message(5, 2, make([]byte, 4), id[:], []byte{3, 0, byte(len(isr))}, isr, []byte{1, 4, 0, 0, 0, 8, 2, byte(len(replicas))}, replicas))
}
