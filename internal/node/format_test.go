package node_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	archiveName = "data.tar.gz"
	servedName  = "served.txt"
)

// The stored directories were written in virtual time and are opened in it. That
// clock always starts at the same instant, so their producer state never expires.
func TestEveryStoredFormatOpensWhole(t *testing.T) {
	for version := 1; version <= storage.MaxFormatVersion; version++ {
		dir := fmt.Sprint("testdata/format", version)
		want, err := os.ReadFile(filepath.Join(dir, servedName))
		must(t, err)
		simulate(t, func(t *testing.T, r *rig) {
			r.useFormat(version)
			r.unpack(filepath.Join(dir, archiveName))
			for restarts := range int32(2) {
				n := r.start()
				sameLines(t, r.served(restarts+1), string(want))
				if restarts == 0 && metric(t, n, "klamm_log_recovered_bytes_total") == 0 {
					t.Error("there was no tail to recover")
				}
				r.retriesAreKnown()
				// Long enough for retention, the scrub and the removal of deleted files.
				time.Sleep(10 * time.Minute)
				sameLines(t, r.served(restarts+1), string(want))
				if metric(t, n, "klamm_log_index_rebuilds_total")+metric(t, n, "klamm_log_damage_total") > 0 {
					t.Error("the node took something for damage")
				}
				must(t, n.Close())
			}
			for name := range r.files() {
				if strings.Contains(name, "deleted") {
					t.Errorf("%s was not removed", name)
				}
			}
			r.start()
			r.takesNewWrites(string(want))
			for line := range strings.Lines(r.logged()) {
				if !strings.Contains(line, "asks for no authentication") { // The rig's listener is open.
					t.Errorf("the node warned: %s", line)
				}
			}
		})
	}
}

// useFormat configures nodes as the one that wrote a stored format.
func (r *rig) useFormat(version int) {
	switch version {
	case storage.EncryptedFormatVersion:
		r.setKeys("stored")
	case storage.SeveralDirsFormatVersion:
		r.settings = []string{"log.dirs=/data/a,/data/b", "klamm.tier.url=file:///data/tier"}
		must(r.t, disk.MkdirAll(r.disk.Mount(), "/data/tier"))
	}
}

func (r *rig) unpack(name string) {
	packed, err := os.ReadFile(name)
	must(r.t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	must(r.t, err)
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		must(r.t, err)
		data, err := io.ReadAll(archive)
		must(r.t, err)
		r.write("/"+header.Name, string(data))
	}
}

func sameLines(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(want+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("line %d of %s is\n%s\nand the node serves\n%s", i+1, servedName, wantLines[i], gotLines[i])
		}
	}
}

// retriesAreKnown sends each producer's last batch again: some are known from the checkpoint, and one from the tail.
func (r *rig) retriesAreKnown() {
	files, last := r.contents(), map[int64]record.Batch{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.Contains(name, "/segments-0/") && strings.HasSuffix(name, ".log") {
			for rest := record.Batch(files[name]); len(rest) > 0; rest = rest[rest.Size():] {
				last[rest.ProducerID()] = rest[:rest.Size()]
			}
		}
	}
	if len(last) < 3 {
		r.t.Fatalf("the segments have %d producers", len(last))
	}
	byName := kversion.Stable()
	byName.SetMaxKeyVersion(kmsg.Produce.Int16(), 12)
	broker := r.client(kgo.MaxVersions(byName)).SeedBrokers()[0]
	for _, batch := range last {
		retry := slices.Clone(batch)
		retry.SetBaseOffset(0)
		request := kmsg.NewPtrProduceRequest()
		request.Topics = []kmsg.ProduceRequestTopic{{Topic: "segments", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: retry}}}}
		reply, err := request.RequestWith(r.t.Context(), broker)
		must(r.t, err)
		if got := reply.Topics[0].Partitions[0]; got.ErrorCode != 0 || got.BaseOffset != batch.BaseOffset() {
			r.t.Errorf("a retry of offset %d got offset %d, %v", batch.BaseOffset(), got.BaseOffset, kerr.ErrorForCode(got.ErrorCode))
		}
	}
}

func (r *rig) takesNewWrites(served string) {
	fresh := &kgo.Record{Topic: "segments"}
	must(r.t, r.client().ProduceSync(r.t.Context(), fresh).FirstErr())
	if !strings.Contains(served, fmt.Sprintf("start=0 end=%d ", fresh.Offset)) {
		r.t.Errorf("a new record got offset %d", fresh.Offset)
	}
	if strings.Contains(served, fmt.Sprintf("producer=%d/", fresh.ProducerID)) {
		r.t.Errorf("producer id %d was issued again", fresh.ProducerID)
	}
}
