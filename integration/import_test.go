//go:build integration

package integration

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"
)

type importedRecord struct {
	Topic             string
	Partition         int32
	Offset, Timestamp int64
	Key, Value        *string
	Headers           []importedHeader
	ReadCommitted     bool `json:"read_committed"`
}

type importedHeader struct {
	Key   string
	Value *string
}

type importedPartition struct {
	Topic      string
	Partition  int32
	Start, End int64
	LastStable int64 `json:"last_stable"`
}

type importedOffset struct {
	Group, Topic, Metadata string
	Partition              int32
	Offset                 int64
	LeaderEpoch            int32 `json:"leader_epoch"`
}

// TestImport holds an imported directory against what Apache Kafka served from it.
func TestImport(t *testing.T) {
	shared := cmp.Or(os.Getenv("KLAMM_SHARED"), "../shared")
	if !filepath.IsAbs(shared) {
		shared = filepath.Join("..", shared)
	}
	data := filepath.Join(shared, "kafka-data")
	if _, err := os.Stat(data); err != nil {
		t.Skipf("SKIPPED, since %s is not there", data)
	}
	var want struct {
		Committed  []importedOffset
		Configs    map[string]map[string]string
		Partitions []importedPartition
	}
	text, err := os.ReadFile(filepath.Join(data, "expected-offsets.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &want))

	unpacked, dir := t.TempDir(), filepath.Join(t.TempDir(), "new")
	command{args: []string{"tar", "-xzf", filepath.Join(data, "log-dir.tar.gz"), "-C", unpacked}}.run(t)
	source := filepath.Join(unpacked, "log-dir")
	refusesWhileLocked(t, source, dir)
	before := describeTree(t, source)
	command{args: []string{klamm, "import", source, "--data-dir", dir, "--dry-run"}}.run(t)
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("a dry run made the directory")
	}
	command{args: []string{klamm, "import", source, "--data-dir", dir}}.run(t)

	address := fmt.Sprintf("127.0.0.1:%d", freePorts(t, 1)[0])
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	check := func(abortIntervalMs string, isCommitted func(importedRecord) bool) {
		node := command{args: []string{
			klamm, "serve", "--data-dir", dir, "--listen", address, "--http", "",
			"--override", "transaction.abort.timed.out.transaction.cleanup.interval.ms=" + abortIntervalMs,
			// The directory grows older, and its groups must not expire.
			"--override", "offsets.retention.minutes=52560000",
		}}.start(t)
		defer node.kill()
		node.await(t, func() error { return checkImportedBounds(t.Context(), admin, want.Partitions) })
		checkImportedTopics(t, admin, source, want.Configs)
		checkImportedGroups(t, admin, want.Committed)
		for _, filter := range []func(importedRecord) bool{nil, isCommitted} {
			checkImportedRecords(t, address, filepath.Join(data, "expected.jsonl"), want.Partitions, filter)
		}
	}
	// At first the node does not look for expired transactions, so the open one is as Kafka left it.
	check("2147483647", func(r importedRecord) bool { return r.ReadCommitted })
	for i, p := range want.Partitions {
		if p.Topic == "transactions" && p.Partition == 0 {
			want.Partitions[i].End, want.Partitions[i].LastStable = 24, 24
		}
	}
	check("100", func(r importedRecord) bool {
		return r.ReadCommitted || strings.Contains(*r.Value, "-behind-open-")
	})
	same(t, "the source", describeTree(t, source), before)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		t.Errorf("%s: got %.2000s, want %.2000s", what, gotText, wantText)
	}
}

// refusesWhileLocked takes the kind of lock that a running Kafka holds.
func refusesWhileLocked(t *testing.T, source, dir string) {
	lock, err := os.Create(filepath.Join(source, ".lock"))
	must(t, err)
	defer func() { _ = lock.Close() }()
	must(t, unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	output, err := command{args: []string{klamm, "import", source, "--data-dir", dir}}.build(t.Context(), t).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "a Kafka node is running") {
		t.Fatalf("importing a running node: %v\n%s", err, output)
	}
}

func describeTree(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		must(t, err)
		info, err := e.Info()
		content, _ := os.ReadFile(path) // A directory has none.
		files[path] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		return err
	}))
	return files
}

func checkImportedBounds(ctx context.Context, admin *kadm.Client, want []importedPartition) error {
	var lists [3]kadm.ListedOffsets
	for i, list := range []func(context.Context, ...string) (kadm.ListedOffsets, error){admin.ListStartOffsets, admin.ListEndOffsets, admin.ListCommittedOffsets} {
		var err error
		if lists[i], err = list(ctx); err != nil {
			return err
		}
	}
	for _, p := range want {
		at := func(i int) int64 { return lists[i][p.Topic][p.Partition].Offset }
		if got := (importedPartition{p.Topic, p.Partition, at(0), at(1), at(2)}); got != p {
			return fmt.Errorf("got %+v, want %+v", got, p)
		}
	}
	return nil
}

func checkImportedTopics(t *testing.T, admin *kadm.Client, source string, want map[string]map[string]string) {
	cluster, err := admin.Metadata(t.Context())
	must(t, err)
	has := func(file, line string) {
		if text, err := os.ReadFile(filepath.Join(source, file)); err != nil || !bytes.Contains(text, []byte(line)) {
			t.Errorf("Kafka's %s does not have %q (%v)", file, line, err)
		}
	}
	has("meta.properties", "cluster.id="+cluster.Cluster+"\n")
	for name, topic := range cluster.Topics {
		has(name+"-0/partition.metadata", "topic_id: "+strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(topic.ID.String()))
	}
	cluster.Topics.FilterInternal()
	described, err := admin.DescribeTopicConfigs(t.Context(), cluster.Topics.Names()...)
	must(t, err)
	got := map[string]map[string]string{}
	for _, topic := range described {
		got[topic.Name] = map[string]string{}
		for _, c := range topic.Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				got[topic.Name][c.Key] = c.MaybeValue()
			}
		}
	}
	same(t, "the overrides", got, want)
}

func checkImportedGroups(t *testing.T, admin *kadm.Client, want []importedOffset) {
	groups, err := admin.ListGroups(t.Context())
	must(t, err)
	got, wanted := map[importedOffset]bool{}, map[importedOffset]bool{}
	for _, group := range groups.Groups() {
		offsets, err := admin.FetchOffsets(t.Context(), group)
		must(t, err)
		offsets.Each(func(o kadm.OffsetResponse) {
			got[importedOffset{group, o.Topic, o.Metadata, o.Partition, o.At, o.LeaderEpoch}] = true
		})
	}
	for _, o := range want {
		wanted[o] = true
	}
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("the committed offsets: got %v, want %v", got, wanted)
	}
}

// checkImportedRecords reads uncommitted records too if isCommitted is nil.
func checkImportedRecords(t *testing.T, address, expected string, partitions []importedPartition, isCommitted func(importedRecord) bool) {
	committed := isCommitted != nil
	text, err := os.ReadFile(expected)
	must(t, err)
	got, want := map[string][]importedRecord{}, map[string][]importedRecord{}
	for line := range bytes.Lines(text) {
		var r importedRecord
		if must(t, json.Unmarshal(line, &r)); !committed || isCommitted(r) {
			name := fmt.Sprint(r.Topic, "-", r.Partition)
			r.ReadCommitted = false
			want[name] = append(want[name], r)
		}
	}
	options, unread := []kgo.Opt{kgo.SeedBrokers(address), kgo.KeepControlRecords()}, map[string]int64{}
	if committed {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	var topics []string
	for _, p := range partitions {
		name := fmt.Sprint(p.Topic, "-", p.Partition)
		if topics, unread[name] = append(topics, p.Topic), p.End; committed {
			unread[name] = p.LastStable
		}
	}
	client, err := kgo.NewClient(append(options, kgo.ConsumeTopics(topics...))...)
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			name := fmt.Sprint(r.Topic, "-", r.Partition)
			if !r.Attrs.IsControl() {
				got[name] = append(got[name], asImported(r))
			}
			if r.Offset+1 == unread[name] {
				delete(unread, name)
			}
		}
	}
	for _, p := range partitions {
		name := fmt.Sprint(p.Topic, "-", p.Partition)
		same(t, fmt.Sprintf("%s with read_committed %t", name, committed), got[name], want[name])
	}
}

func asImported(r *kgo.Record) importedRecord {
	nullable := func(b []byte) *string {
		if b == nil {
			return nil
		}
		return new(string(b))
	}
	out := importedRecord{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		Key: nullable(r.Key), Value: nullable(r.Value), Headers: []importedHeader{},
	}
	for _, h := range r.Headers {
		out.Headers = append(out.Headers, importedHeader{h.Key, nullable(h.Value)})
	}
	return out
}
