package importer_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/storage"
)

func values(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint("v", i))
	}
	return all
}

// table returns that topic's values, without markers, and the first offsets of its aborted transactions.
func table(n *testnode.Node) (data []string, aborted []int64) {
	for next, end := int64(0), n.Offset("table", -1); next < end; {
		request := testnode.Fetch("table", testnode.From(0, next))
		request.IsolationLevel = 1
		result := n.Client().Fetch(request)
		for _, a := range result.AbortedTransactions {
			aborted = append(aborted, a.FirstOffset)
		}
		testnode.Equal(n.TB, "the fetch has batches", len(result.RecordBatches) > 0, true)
		for b := record.Batch(result.RecordBatches); len(b) > 0; b = b[b.Size():] {
			if next = b.NextOffset(); !b.Control() {
				data = append(data, testnode.Values(n.TB, b[:b.Size()])...)
			}
		}
	}
	return data, aborted
}

func TestAKilledNodeIsServedAsItWas(t *testing.T) {
	testnode.Run(t, func(t *testing.T, n *testnode.Node) {
		k := newKafka(t)
		testnode.Equal(t, "the notes", len(k.serve(n).Notes), 0)
		image := n.Image()
		testnode.Equal(t, "the cluster", image.ClusterID, "cmlnLWNsdXN0ZXItMDAwMQ")
		testnode.Equal(t, "the id of jobs", image.Topic("jobs").ID, k.topicID("jobs"))
		testnode.Equal(t, "the deleted topic", image.Topic("gone"), nil)
		testnode.Equal(t, "jobs", n.Read("jobs", 0, 0), values(13))
		testnode.Equal(t, "pre", n.Read("pre", 0, 0), values(10))
		data, aborted := table(n)
		testnode.Equal(t, "table", data, []string{"v1", "v10", "v11"})
		testnode.Equal(t, "its aborted transactions", aborted, []int64{22})
		testnode.Equal(t, "the next offset of table", n.Offset("table", -1), 24)

		testnode.Equal(t, "the ACLs", slices.Collect(image.ACLs.All()), []metadata.ACL{{
			Name: "jo", Principal: "User:alice", Host: "*", Kind: kmsg.ACLResourceTypeTopic,
			Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		}})
		testnode.Equal(t, "the users", image.ScramUsers(), []string{"alice"})
		stored := image.ScramCredential("alice", metadata.ScramSHA256)
		derived, err := stored.WithPassword("alice-secret")
		must(t, err)
		testnode.Equal(t, "the credential", stored, derived)
		testnode.Equal(t, "the quotas", maps.Collect(image.Quotas.All()), map[metadata.QuotaEntity]metadata.QuotaValues{
			{User: metadata.QuotaName{Set: true, Name: "alice"}}: {metadata.ProducerByteRate: 1e6},
			{ClientID: metadata.QuotaName{Set: true}}:            {metadata.ConsumerByteRate: 5e7},
		})
		testnode.Equal(t, "the group's settings", image.GroupConfigs("workers"), map[string]string{"share.auto.offset.reset": "earliest"})
		testnode.Equal(t, "the node's settings", image.NodeConfigs(7), map[string]string{"log.cleaner.threads": "2"})
		testnode.Equal(t, "the cluster's retention", image.NodeConfigs(metadata.AllNodes)["log.retention.ms"], "999999999")

		time.Sleep(time.Second)
		offsets := testnode.Do[*kmsg.OffsetFetchResponse](n.Dial(), &kmsg.OffsetFetchRequest{Version: 7, Group: "live"})
		testnode.Equal(t, "the committed offset", offsets.Topics[0].Partitions[0].Offset, 10)
		shared := testnode.Do[*kmsg.DescribeShareGroupOffsetsResponse](n.Dial(), &kmsg.DescribeShareGroupOffsetsRequest{
			Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "workers"}},
		})
		testnode.Equal(t, "the queue's lag", shared.Groups[0].Topics[0].Partitions[0].Lag, 3)
		if id := testnode.Do[*kmsg.InitProducerIDResponse](n.Dial(), &kmsg.InitProducerIDRequest{ProducerID: -1}).ProducerID; id < k.state().NextProducerID {
			t.Errorf("the new producer id %d is one that Kafka had reserved", id)
		}
	})
}

func TestAnImportedLogIsCompactedFurther(t *testing.T) {
	testnode.Run(t, func(t *testing.T, n *testnode.Node) {
		n.Stop()
		time.Sleep(time.Until(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))) // Past the times in Kafka's batches.
		newKafka(t).serve(n)
		for _, key := range []string{"k0", "other"} {
			time.Sleep(time.Second)
			batch := testnode.Build(record.BuildOptions{}, record.Record{Key: []byte(key), Value: []byte(key), Timestamp: time.Now().UnixMilli()})
			testnode.Code(t, "a write", n.Client().Produce(testnode.Produce("table", 0, -1, batch)).ErrorCode, nil)
		}
		testnode.Eventually(t, "the cleaning", func() bool {
			data, _ := table(n)
			return slices.Equal(data, []string{"v1", "k0", "other"})
		})
		n.Restart()
		data, _ := table(n)
		testnode.Equal(t, "the records after a restart", data, []string{"v1", "k0", "other"})
	})
}

func TestGapsAreCoveredInTheirEpochsAndProducersGoOn(t *testing.T) {
	testnode.Run(t, func(t *testing.T, n *testnode.Node) {
		k := newKafka(t)
		for range 3 {
			k.place("jobs", brokers(7), brokers(7))
		}
		const far, producer = 5 << 31, 77_000_000
		k.put(jobsLog, slices.Concat(placed(testnode.Batch("hidden", "a"), 4, -1), placed(testnode.Sequenced(producer, 0, 0, "b"), 20, 2)))
		k.put(fmt.Sprintf("a/jobs-0/%020d.log", far), nil)
		k.put("a/jobs-0/leader-epoch-checkpoint", []byte("0\n4\n0 0\n1 10\n2 15\n3 30\n"))
		k.put("a/log-start-offset-checkpoint", []byte("0\n1\njobs 0 5\n"))
		plan := k.serve(n)
		testnode.Equal(t, "the notes", plan.Notes, []string{"jobs-0 lacks offsets 6 to 19, and perhaps later ones: unless it was once compacted, a segment is lost"})
		testnode.Equal(t, "the bounds", []int64{n.Offset("jobs", -2), n.Offset("jobs", -1)}, []int64{5, far})
		testnode.Equal(t, "the records after the gap", n.Read("jobs", 0, 6), []string{"b"})
		for epoch, end := range []int64{10, 15, 30, far} {
			got := testnode.Do[*kmsg.OffsetForLeaderEpochResponse](n.Dial(), &kmsg.OffsetForLeaderEpochRequest{Version: 2, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic: "jobs", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: int32(epoch)}},
			}}})
			testnode.Equal(t, fmt.Sprint("the end of epoch ", epoch), got.Topics[0].Partitions[0].EndOffset, end)
		}
		retry := testnode.Do[*kmsg.ProduceResponse](n.Dial(), testnode.Produce("jobs", 0, -1, testnode.Sequenced(producer, 0, 0, "b")))
		testnode.Equal(t, "the offset of a retry", retry.Topics[0].Partitions[0].BaseOffset, 20)
		testnode.Equal(t, "later producer ids are higher", plan.Image.NextProducerID > producer, true)
	})
}

func TestABrokerOfSeveralBecomesAClusterOfOne(t *testing.T) {
	testnode.Run(t, func(t *testing.T, n *testnode.Node) {
		k := newKafka(t)
		k.place("jobs", brokers(8, 7, 9), brokers(8, 7))
		k.place("__consumer_offsets", brokers(8, 7, 9), brokers(7))
		k.decide(setting(2, "jobs", "min.insync.replicas", "2"), setting(4, "", "min.insync.replicas", "2"), setting(4, "8", "log.cleaner.threads", "3"))
		k.serve(n)
		testnode.Equal(t, "the offset of an acks=all write", n.Write("jobs", 0, "more"), 13)
		testnode.Equal(t, "the replicas", n.Image().Topic("jobs").Partitions[0].Replicas, []int32{7})
		testnode.Equal(t, "the goal", n.Image().Topic("__consumer_offsets").Configs[config.ReplicaGoalKey], "3")
		testnode.Equal(t, "the other broker's settings", n.Image().NodeConfigs(8), nil)
	})
}

func TestWhatKafkaWouldTidyIsPassedOver(t *testing.T) {
	batch := func(offset int64, values ...string) []byte { return placed(testnode.Batch(values...), offset, 0) }
	const second = "a/jobs-0/00000000000000000013.log"
	for name, c := range map[string]struct {
		files map[string][]byte
		want  []string
	}{
		"a torn batch":                 {map[string][]byte{second: append(batch(13, "v13"), batch(14, "torn")[:65]...)}, values(14)},
		"a torn batch before zeros":    {map[string][]byte{second: append(batch(13, "torn")[:65], make([]byte, 3<<20)...)}, values(13)},
		"a cleaning under way":         {map[string][]byte{jobsLog + ".cleaned": batch(12, "x"), second + ".swap": batch(13, "y")}, values(13)},
		"a cleaning that is completed": {map[string][]byte{second: batch(13, "old"), jobsLog + ".swap": batch(13, "new")}, []string{"new"}},
		"other copies": {map[string][]byte{
			"b/jobs-0.1f-future/" + firstSegment: batch(0, "x"), "b/jobs-0.2f-stray/" + firstSegment: batch(0, "y"), "b/unknown-0/" + firstSegment: {1},
		}, values(13)},
	} {
		t.Run(name, func(t *testing.T) {
			testnode.Run(t, func(t *testing.T, n *testnode.Node) {
				k := newKafka(t)
				for name, data := range c.files {
					k.put(name, data)
				}
				k.serve(n)
				testnode.Equal(t, "jobs", n.Read("jobs", 0, 0), c.want)
			})
		})
	}
}

func TestOnlyEndedMetadataTransactionsCountAfterTheSnapshot(t *testing.T) {
	k := newKafka(t)
	begin, end, abort := message(23, 0, []byte{0}), message(24, 0, []byte{0}), message(25, 0, []byte{0})
	k.decide(begin, setting(2, "jobs", "retention.ms", "1"), abort, begin, setting(2, "jobs", "retention.bytes", "2"))
	k.decide(end, begin, setting(2, "jobs", "segment.ms", "3"))
	// Kafka removes the segments that a snapshot covers.
	log := record.Batch(k.files[metadataLog].Data)
	for log.NextOffset() <= 61 {
		log = log[log.Size():]
	}
	k.remove(metadataLog)
	k.put("meta/__cluster_metadata-0/00000000000000000061.log", append(log, "torn"...))
	plan, err := k.check()
	must(t, err)
	testnode.Equal(t, "the settings", plan.Image.Topic("jobs").Configs, map[string]string{"retention.bytes": "2"})
	testnode.Equal(t, "the users", plan.Image.ScramUsers(), []string{"alice"})
}

// logs returns the batches of every partition in the destination.
func logs(t *testing.T, fsys disk.FS) map[string]string {
	all := map[string]string{}
	dirs, err := fsys.ReadDir(dataDir)
	must(t, err)
	for _, dir := range dirs {
		files, _ := fsys.ReadDir(dataDir + "/" + dir.Name)
		for _, file := range files {
			if strings.HasSuffix(file.Name, ".log") {
				data, err := disk.ReadFile(fsys, dataDir+"/"+dir.Name+"/"+file.Name)
				must(t, err)
				all[dir.Name] += string(data)
			}
		}
	}
	return all
}

func TestAnImportGoesOnWhereverPowerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newKafka(t)
		k.put("a/log-start-offset-checkpoint", []byte("0\n1\njobs 0 3\n"))
		k.put(jobsLog, slices.Concat(placed(testnode.Batch("a", "b", "c", "d"), 0, 0), placed(testnode.Batch("e"), 9, 0)))
		k.remove("b/pre-0/" + firstSegment)
		_, err := k.run()
		must(t, err)
		want := logs(t, k.disk.Mount())
		for step := 1; ; step += 1 + step%3 {
			k.disk = simdisk.New(uint64(step))
			k.disk.CutPowerAfter(step)
			if _, err := k.run(); err == nil {
				testnode.Equal(t, "there were many steps", step > 50, true)
				return
			}
			// Whatever a node would start on is either whole or has nothing in it.
			identity, refusal := storage.ReadIdentity(k.disk.Mount(), dataDir)
			if identity == nil {
				if refusal == nil {
					_, err := storage.FindImport(k.disk.Mount(), dataDir)
					must(t, err)
				}
				if _, err := k.run(); err != nil {
					t.Fatalf("after a cut at step %d: %v", step, err)
				}
				k.disk.PowerCut()
			}
			testnode.Equal(t, fmt.Sprint("the logs after a cut at step ", step), logs(t, k.disk.Mount()), want)
		}
	})
}

func TestAnUnfinishedEncryptedImportIsRefusedAndThenResumed(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(keys, crypttest.KeyFile("test"), 0o600))
	testnode.Run(t, func(t *testing.T, n *testnode.Node) {
		k := newKafka(t)
		k.Keys = crypttest.Ring("test")
		plan, err := k.check()
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		k.disk.SetHook(func(op simdisk.Op) error {
			if strings.Contains(op.Path, "jobs-0") {
				cancel()
			}
			return nil
		})
		testnode.Equal(t, "the error", strings.Contains(fmt.Sprint(plan.Copy(ctx)), "canceled"), true)
		n.Stop()
		n.Disk = k.disk
		testnode.Equal(t, "the start's error", fmt.Sprint(n.TryStart(t.Context())), "/data is an import that was not finished: run the same 'klamm import' again")
		testnode.Equal(t, "it resumes", k.serve(n, "klamm.encryption.keys.file="+keys).Resumes, true)
		testnode.Equal(t, "jobs", n.Read("jobs", 0, 0), values(13))
		testnode.Equal(t, "a value is readable on disk", strings.Contains(logs(t, k.disk.Mount())["jobs-0"], "v12"), false)
	})
}
