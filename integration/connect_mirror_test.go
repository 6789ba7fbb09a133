//go:build integration

package integration

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAGroupGoesOnInAMirror(t *testing.T) { moveGroup(t, startNode(t), startNode(t)) }

// moveGroup mirrors a topic through a kill of the worker. A group that has read part of it, and one that has read all, go on in the copy.
func moveGroup(t *testing.T, source, target string) {
	const total, perTransaction, part = 30000, 1000, 12345
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	client := func(brokers string, options ...kgo.Opt) *kgo.Client {
		c, err := kgo.NewClient(append(options, kgo.SeedBrokers(brokers), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.FetchMaxWait(100*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))...)
		must(t, err)
		t.Cleanup(c.Close)
		return c
	}
	_, err := kadm.NewClient(client(source)).CreateTopic(ctx, 3, 1, nil, "orders")
	must(t, err)
	producer := client(source, kgo.TransactionalID("orders"), kgo.DefaultProduceTopic("orders"))
	transact := func(first int, outcome kgo.TransactionEndTry) {
		var records []*kgo.Record
		for i := range perTransaction {
			records = append(records, kgo.KeyStringRecord(strconv.Itoa(i), strconv.Itoa(first+i)))
		}
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(ctx, records...).FirstErr())
		must(t, producer.EndTransaction(ctx, outcome))
	}
	produce := func(from, to int) {
		for first := from; first < to; first += perTransaction {
			if first%(5*perTransaction) == 0 {
				transact(-perTransaction, kgo.TryAbort)
			}
			transact(first, kgo.TryCommit)
		}
	}
	// read counts what a group reads in seen, until that has this many records.
	read := func(brokers, topic, group string, seen map[int]int, until int, start kgo.Offset) {
		consumer := client(brokers, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(start))
		defer consumer.Close()
		for len(seen) < until {
			fetches := consumer.PollRecords(ctx, until-len(seen))
			if err := fetches.Err(); err != nil {
				t.Fatalf("group %s has %d of %d records: %v", group, len(seen), until, err)
			}
			for r := range fetches.RecordsAll() {
				n, err := strconv.Atoi(string(r.Value))
				if err != nil || n < 0 {
					t.Fatalf("group %s read %q", group, r.Value)
				}
				seen[n]++
			}
		}
		must(t, consumer.CommitUncommittedOffsets(ctx))
	}

	worker := startDistributed(t, target, "exactly.once.source.support=enabled")
	shared := map[string]string{"source.cluster.alias": "old", "source.cluster.bootstrap.servers": source, "topics": "orders"}
	run := func(name string, tasks int, config map[string]string) {
		maps.Copy(config, shared)
		worker.run(t, name, tasks, config)
	}
	produce(0, total/2)
	run("records", 2, map[string]string{"connector.class": "MirrorSourceConnector", "tasks.max": "2", "exactly.once.support": "required",
		"replication.factor": "-1", "offset-syncs.topic.replication.factor": "-1"})
	produce(total/2, 2*total/3)
	worker.kill()
	produce(2*total/3, total)
	worker.start(t)

	behind, ahead, copied := map[int]int{}, map[int]int{}, map[int]int{}
	read(source, "orders", "behind", behind, part, kgo.NewOffset().AtStart())
	read(source, "orders", "ahead", ahead, total, kgo.NewOffset().AtStart())
	read(target, "old.orders", "audit", copied, total, kgo.NewOffset().AtStart())
	run("groups", 1, map[string]string{"connector.class": "MirrorCheckpointConnector", "checkpoints.topic.replication.factor": "-1",
		"sync.group.offsets.enabled": "true", "sync.group.offsets.interval.seconds": "1"})
	from, to := kadm.NewClient(client(source)), kadm.NewClient(client(target))
	eventually(t, func() error {
		want, err := from.FetchOffsets(ctx, "behind")
		must(t, err)
		got, _ := to.FetchOffsets(ctx, "behind")
		if len(got["old.orders"]) != len(want["orders"]) {
			return fmt.Errorf("group behind has %v in the copy", got)
		}
		audited, err := to.FetchOffsets(ctx, "audit")
		must(t, err)
		got, _ = to.FetchOffsets(ctx, "ahead")
		for partition, end := range audited["old.orders"] {
			if at := got["old.orders"][partition].At; at != end.At {
				return fmt.Errorf("group ahead is at %d of %d in partition %d", at, end.At, partition)
			}
		}
		return nil
	})
	produce(total, total+perTransaction)
	read(target, "old.orders", "behind", behind, total+perTransaction, kgo.NewOffset().AtStart())
	read(target, "old.orders", "ahead", ahead, total+perTransaction, kgo.NewOffset().AtStart())
	repeats := func(seen map[int]int) (n int) {
		for _, times := range seen {
			n += times - 1
		}
		return n
	}
	t.Logf("of %d records the copy repeats %d; the group that had read %d re-read %d, and the one that had read all %d", total, repeats(copied), part, repeats(behind), repeats(ahead))
	// The group that is behind has no bound, since the kill may lose the syncs near its offsets.
	if repeats(copied) > 0 || repeats(ahead) > 0 {
		t.Error("too many records came twice")
	}
}
