package mirror

import (
	"context"
	"encoding/binary"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
)

func mustSay(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want %q", err, phrase)
	}
}

func TestRecordsAndTopicsAreCopied(t *testing.T) {
	g := newRig(t)
	alter := func(changes ...kadm.AlterConfig) {
		_, err := g.source.AlterTopicConfigs(g.ctx, changes, "t")
		must(t, err)
	}
	configs := func() any {
		all, _ := g.target.configs(g.ctx, "a.t", regexp.MustCompile("^$"))
		var set []string
		for _, name := range []string{"retention.ms", "segment.ms", "unclean.leader.election.enable"} {
			if c, found := all[name]; found {
				set = append(set, name+"="+*c.Value)
			}
		}
		return set
	}
	alter(kadm.AlterConfig{Name: "retention.ms", Value: new("-1")}, kadm.AlterConfig{Name: "unclean.leader.election.enable", Value: new("true")})
	sent := &kgo.Record{Topic: "t", Partition: 1, Key: []byte{}, Timestamp: time.UnixMilli(12345), Headers: []kgo.RecordHeader{{Key: "h"}, {Key: "h", Value: []byte{0xff}}}}
	must(t, g.source.client.ProduceSync(g.ctx, sent).FirstErr())
	task := g.open(sourceConnector())
	g.run(configs, "[retention.ms=-1]")
	g.run(func() any { return len(g.stored) }, 1, task)
	if got := g.first("a.t", 1); got.Key == nil || got.Value != nil || !got.Timestamp.Equal(sent.Timestamp) || !reflect.DeepEqual(got.Headers, sent.Headers) {
		t.Errorf("got %+v", got)
	}
	alter(kadm.AlterConfig{Op: kadm.DeleteConfig, Name: "retention.ms"}, kadm.AlterConfig{Name: "segment.ms", Value: new("99999")})
	g.run(configs, "[segment.ms=99999]", task)

	must(t, g.source.grow(g.ctx, "t", 3))
	g.open(sourceConnector())
	g.run(func() any {
		topics, _ := g.target.describe(g.ctx, "a.t")
		return len(topics["a.t"].Partitions)
	}, 3)
}

func TestGroupsGoOnWhereTheyStopped(t *testing.T) {
	g := newRig(t)
	g.cfg["offset-syncs.topic.location"], g.cfg["offset.lag.max"] = "target", "2"
	producer := g.client(g.source, kgo.TransactionalID("x"))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		g.produce(producer, 5) // They start at 0, 6 and 12.
		must(t, producer.EndTransaction(g.ctx, outcome))
	}
	for group, offset := range map[string]int64{"part": 14, "all": 18, "further": 1, "active": 14, "connect-x": 1} {
		g.commit(g.source, group, "t", offset)
	}
	records := g.open(sourceConnector())
	g.run(g.copied, 10, records)
	g.commit(g.target, "further", "a.t", 9)
	joined := make(chan struct{}, 9)
	g.client(g.target, kgo.ConsumerGroup("active"), kgo.ConsumeTopics("a.t"), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { joined <- struct{}{} }))
	<-joined

	checkpoints := g.open(checkpointConnector())
	groups := g.committed("part", "all", "further", "active", "connect-x")
	g.run(groups, []int64{7, 10, 9, -1, -1}, records, checkpoints)
	if key := string(g.first("a.checkpoints.internal", 0).Key); !strings.HasSuffix(key, "\x00\x03a.t\x00\x00\x00\x00") {
		t.Errorf("a checkpoint has the key %q", key)
	}

	// A new task goes on after the stored position, and a group that got ahead of it follows.
	g.produce(g.source.client, 3)
	g.commit(g.source, "all", "t", 21)
	g.commit(g.source, "part", "t", 0)
	g.run(groups, []int64{7, 13, 9, -1, -1}, g.open(sourceConnector()), checkpoints)
	g.run(g.copied, 13)
}

func TestASourceThatLostRecordsIsReported(t *testing.T) {
	g := newRig(t)
	g.produce(g.source.client, 2)
	task := g.open(sourceConnector())
	g.run(g.copied, 2, task)
	g.produce(g.source.client, 3)
	var cut kadm.Offsets
	cut.AddOffset("t", 0, 4, -1)
	_, err := g.source.DeleteRecords(g.ctx, cut)
	must(t, err)
	mustSay(t, g.failure(g.open(sourceConnector())), "deleted before they were copied")

	for _, offset := range g.stored {
		offset["offset"] = connect.Int64(50)
	}
	mustSay(t, g.failure(g.open(sourceConnector())), "truncated")

	_, err = g.source.DeleteTopic(g.ctx, "t")
	must(t, err)
	_, err = g.source.CreateTopic(g.ctx, 2, 1, nil, "t")
	must(t, err)
	mustSay(t, g.failure(task), "created again")
	_, err = g.tryOpen(sourceConnector())
	mustSay(t, err, "created again")
}

func TestHeartbeatsAndMistakenClusters(t *testing.T) {
	g := newRig(t)
	must(t, g.poll(g.open(heartbeatConnector())))
	if r := g.first("heartbeats", 0); string(r.Key) != "\x00\x01a\x00\x01b" || string(r.Value) != string(binary.BigEndian.AppendUint64([]byte{0, 0}, uint64(r.Timestamp.UnixMilli()))) {
		t.Errorf("a heartbeat is %q %q", r.Key, r.Value)
	}
	g.cfg["replication.factor"] = "2"
	_, err := g.tryOpen(sourceConnector())
	mustSay(t, err, "replication.factor=2")
	g.cfg[targetPrefix+"bootstrap.servers"] = g.source.brokers[0]
	_, err = g.tryOpen(sourceConnector())
	mustSay(t, err, "but the worker writes to")
	g.cfg["producer.override.bootstrap.servers"] = g.source.brokers[0]
	_, err = g.tryOpen(sourceConnector())
	mustSay(t, err, "the target cluster itself")
}
