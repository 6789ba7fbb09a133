package importer_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/importer"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

// oldMessage has format v1 and offset 0.
func oldMessage() []byte {
	body := slices.Concat([]byte{1, 0}, make([]byte, 16))
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(make([]byte, 8), uint32(4+len(body))), crc32.ChecksumIEEE(body)), body...)
}

func TestWhatCannotBeCarriedIsRefusedByNameUntilItIsSkipped(t *testing.T) {
	last := func(k *kafka) *byte { return &k.files[jobsLog].Data[len(k.files[jobsLog].Data)-1] }
	for want, change := range map[string]func(*kafka){
		"jobs-0: " + jobsLog + ", byte 0: offset 0 is in message format v1": func(k *kafka) { k.put(jobsLog, oldMessage()) },
		jobsLog + ", byte 71: the log is damaged at offset 1":               func(k *kafka) { k.files[jobsLog].Data[140] ^= 1 },
		jobsLog + ", byte 0: the log is damaged at offset 0":                func(k *kafka) { clear(k.files[jobsLog].Data[:100]) },
		"a batch has offset 1, after offset 64":                             func(k *kafka) { k.files[jobsLog].Data[7] = 64 },
		"a batch has leader epoch 4":                                        func(k *kafka) { k.files[jobsLog].Data[15] = 4 },
		"the log is damaged at offset 12":                                   func(k *kafka) { *last(k) ^= 1; k.put("a/.kafka_cleanshutdown", nil) },
		"Kafka had synced it up to 14":                                      func(k *kafka) { k.put("a/recovery-point-offset-checkpoint", []byte("0\n1\njobs 0 14\n")) },
		"topic jobs, partitions [0]: node 7 holds no replica":               func(k *kafka) { k.place("jobs", brokers(8), brokers(8)) },
		"node 7 was not in sync":                                            func(k *kafka) { k.place("jobs", brokers(8, 7), brokers(8)) },
		"not in any of the directories":                                     func(k *kafka) { k.remove("a/jobs-0") },
		"in both a and b":                                                   func(k *kafka) { k.put("b/jobs-0/"+firstSegment, nil) },
		"gives the topic id":                                                func(k *kafka) { k.files["a/jobs-0/partition.metadata"] = k.files["b/pre-0/partition.metadata"] },
		"topic jobs: unknown key":                                           func(k *kafka) { k.decide(setting(2, "jobs", "vendor.magic", "1")) },
		"keeps no settings for resources of this type":                      func(k *kafka) { k.decide(setting(16, "all", "interval.ms", "1000")) },
		"offsets 0 to 4 may be only in Kafka's remote tier": func(k *kafka) {
			k.decide(setting(2, "jobs", "remote.storage.enable", "true"))
			k.remove(jobsLog)
			k.put("a/jobs-0/00000000000000000005.log", nil)
		},
		"record 0 has type 99": func(k *kafka) {
			k.put("a/__consumer_offsets-1/"+firstSegment, placed(testnode.Build(record.BuildOptions{}, record.Record{Key: []byte{0, 99}, Value: []byte{0}}), 0, 0))
		},
	} {
		k := newKafka(t)
		change(k)
		_, err := k.run()
		refused, ok := errors.AsType[*importer.RefusedError](err)
		if !ok || len(refused.Refusals) != 1 || !strings.Contains(refused.Refusals[0].Reason, want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
			continue
		}
		testnode.Equal(t, "the bytes written", k.disk.Used(), 0)
		k.SkipSettings = []string{refused.Refusals[0].Setting}
		topic := refused.Refusals[0].Topic
		if topic != "" {
			k.SkipTopics = []string{topic}
		}
		plan, err := k.run()
		must(t, err)
		testnode.Equal(t, "the skipped topic", plan.Image.Topic(topic), nil)
	}
}

func TestWrongSourcesAndDestinationsAreRefused(t *testing.T) {
	const snapshot = "meta/__cluster_metadata-0/00000000000000000061-0000000001.checkpoint"
	for want, change := range map[string]func(*kafka){
		"a Kafka node is running on b":     func(k *kafka) { k.Sources[1].InUse = func() (bool, error) { return true, nil } },
		"keeps its metadata in ZooKeeper":  func(k *kafka) { k.put("a/meta.properties", []byte("version=0\nbroker.id=7\n")) },
		"still migrating":                  func(k *kafka) { k.decide(message(21, 0, []byte{1, 0})) },
		"b belongs to node 8":              func(k *kafka) { k.put("b/meta.properties", []byte("version=1\nnode.id=8\ncluster.id=x\n")) },
		"not a log directory of Kafka":     func(k *kafka) { k.remove("a/meta.properties") },
		"name the node's metadata.log.dir": func(k *kafka) { k.Sources = k.Sources[:2] },
		"has type 99 and version 0":        func(k *kafka) { k.decide(message(99, 0)) },
		"has type 3 and version 3":         func(k *kafka) { k.decide(message(3, 3)) },
		"of type 18, is malformed":         func(k *kafka) { k.decide(message(18, 0, []byte{1})) },
		"the snapshot is cut short":        func(k *kafka) { k.put(snapshot, k.files[snapshot].Data[:record.Batch(k.files[snapshot].Data).Size()]) },
		"from offset 61 to 899 is in no": func(k *kafka) {
			k.remove(metadataLog)
			k.put("meta/__cluster_metadata-0/00000000000000000900.log", nil)
		},
		"log-start-offset-checkpoint is damaged": func(k *kafka) { k.put("a/log-start-offset-checkpoint", []byte("0\n2\njobs 0 5\n")) },
		`no topic "job" to skip`:                 func(k *kafka) { k.SkipTopics = []string{"job"} },
		"whose volume has 1 MiB free":            func(k *kafka) { k.disk.SetCapacity(1 << 20) },
		"/data is not empty":                     func(k *kafka) { must(t, disk.MkdirAll(k.disk.Mount(), dataDir+"/other")) },
		"/data is a data directory already":      func(k *kafka) { _, _ = k.run() },
		"holds part of another import": func(k *kafka) {
			plan, err := k.check()
			must(t, err)
			k.decide(message(20, 0, []byte{0}))
			testnode.Equal(t, "the error", fmt.Sprint(plan.Copy(t.Context())), "the source changed during the import: delete /data and start over")
		},
	} {
		k := newKafka(t)
		change(k)
		if _, err := k.check(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestOldMessagesBelowTheStartDoNotCount(t *testing.T) {
	k := newKafka(t)
	k.put(jobsLog, append(oldMessage(), placed(testnode.Batch("new"), 1, 0)...))
	k.put("a/log-start-offset-checkpoint", []byte("0\n1\njobs 0 1\n"))
	_, err := k.run()
	must(t, err)
	testnode.Equal(t, "jobs", testnode.Values(t, []byte(logs(t, k.disk.Mount())["jobs-0"])), []string{"new"})
}
