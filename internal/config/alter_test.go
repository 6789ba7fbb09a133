package config

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// ops reads operations such as "set k=v" and "delete k".
func ops(texts ...string) []Op {
	kinds := map[string]kmsg.IncrementalAlterConfigOp{"set": 0, "delete": 1, "append": 2, "subtract": 3, "shred": 9}
	var out []Op
	for _, text := range texts {
		kind, pair, _ := strings.Cut(text, " ")
		name, value, found := strings.Cut(pair, "=")
		op := Op{Name: name, Kind: kinds[kind]}
		if found {
			op.Value = &value
		}
		out = append(out, op)
	}
	return out
}

func TestAlter(t *testing.T) {
	s := resolve(t, Dynamic{})
	current := overrides("segment.ms=7")
	for _, step := range []struct {
		op   string
		want map[string]string
	}{
		{"append cleanup.policy=compact", overrides("segment.ms=7", "cleanup.policy=delete,compact")},
		{"append cleanup.policy=compact", overrides("segment.ms=7", "cleanup.policy=delete,compact")},
		{"delete segment.ms", overrides("cleanup.policy=delete,compact")},
		{"delete no.such.key", overrides("cleanup.policy=delete,compact")},
		{"subtract cleanup.policy=delete", overrides("cleanup.policy=compact")},
		{"subtract cleanup.policy=compact", overrides("cleanup.policy=")},
		{"append leader.replication.throttled.replicas=0:1,,1:1", overrides("cleanup.policy=", "leader.replication.throttled.replicas=0:1,1:1")},
	} {
		before := maps.Clone(current)
		next, err := s.Alter(ScopeTopic, current, ops(step.op))
		equal(t, step.op+": error", err, nil)
		equal(t, step.op, next, step.want)
		equal(t, step.op+": input", current, before)
		current = next
	}
}

func TestAlterFaults(t *testing.T) {
	s := resolve(t, Dynamic{})
	for _, c := range []struct {
		scope Scope
		ops   string
		code  *kerr.Error
		want  string
	}{
		{ScopeTopic, "set retention.m=1", kerr.InvalidConfig, "did you mean retention.ms?"},
		{ScopeTopic, "set log.retention.hours=1", kerr.InvalidConfig, "did you mean retention.ms?"},
		{ScopeTopic, "set no.such.key=1", kerr.InvalidConfig, "unknown key no.such.key"},
		{ScopeTopic, "set retention.ms=-2", kerr.InvalidConfig, "retention.ms=-2: must be at least -1"},
		{ScopeTopic, "set compression.type=brotli", kerr.InvalidConfig, "one of producer"},
		{ScopeTopic, "set compression.gzip.level=0", kerr.InvalidConfig, "-1 or positive"},
		{ScopeTopic, "set leader.replication.throttled.replicas=*,0:1", kerr.InvalidConfig, "PARTITION:NODE"},
		{ScopeTopic, "set remote.storage.enable=true", kerr.InvalidConfig, "needs a tier"},
		{ScopeTopic, "set min.compaction.lag.ms=9;set max.compaction.lag.ms=8", kerr.InvalidConfig, "must not exceed"},
		{ScopeTopic, "append retention.ms=1", kerr.InvalidConfig, "not a list"},
		{ScopeTopic, "append cleanup.policy=shred", kerr.InvalidConfig, "one of delete, compact"},
		{ScopeTopic, "set retention.ms", kerr.InvalidRequest, "needs a value"},
		{ScopeTopic, "set flush.ms=1;delete flush.ms", kerr.InvalidRequest, "more than once"},
		{ScopeTopic, "shred flush.ms=1", kerr.InvalidRequest, "unknown operation"},
		{ScopeNode, "set message.max.bytes=big", kerr.InvalidRequest, "whole number"},
		{ScopeNode, "set mesage.max.bytes=1", kerr.InvalidRequest, "did you mean message.max.bytes?"},
		{ScopeNode, "set log.retention.hours=1", kerr.InvalidRequest, "while the node runs"},
		{ScopeNode, "set listeners=PLAINTEXT://:1", kerr.InvalidRequest, "while the node runs"},
		{ScopeNode, "set ssl.key.password=x", kerr.InvalidRequest, "only for one listener"},
		{ScopeNode, "set min.insync.replicas=2", kerr.InvalidConfig, "only for the cluster"},
		{ScopeNode, "set plugin.key=" + strings.Repeat("v", 1<<15), kerr.InvalidConfig, "limit of 32767 bytes"},
		{ScopeNode, "set " + strings.Repeat("k", 256) + "=1", kerr.InvalidRequest, "limit of 255 bytes"},
		{ScopeCluster, "set cordoned.log.dirs=*", kerr.InvalidRequest, "only for one node"},
		{ScopeCluster, "set max.connections.per.ip=0", kerr.InvalidRequest, "admits nobody"},
	} {
		_, err := s.Alter(c.scope, nil, ops(strings.Split(c.ops, ";")...))
		errorHas(t, err, c.want)
		if !errors.Is(err, c.code) {
			t.Errorf("%.60s: want %s", c.ops, c.code.Message)
		}
	}
}

func TestBrokersStoreWhatKafkaWould(t *testing.T) {
	s := resolve(t, Dynamic{})
	accepted := overrides("num.io.threads=4", "min.insync.replicas=2", "leader.replication.throttled.rate=5",
		"listener.name.plaintext.max.connections=5", "plugin.key=1", "klamm.log.level=debug")
	equal(t, "error", s.Validate(ScopeCluster, accepted), nil)

	for i := range maxForeignKeys {
		accepted[fmt.Sprint("plugin.key.", i)] = ""
	}
	errorHas(t, s.Validate(ScopeCluster, accepted), "limit of 100 keys")
}

// Nothing a client sends may panic, and what Alter accepts must never be skipped
// as unusable later.
func TestAcceptedValuesTakeEffect(t *testing.T) {
	s := resolve(t, Dynamic{})
	values := rapid.OneOf(rapid.String(), rapid.StringMatching(`-?[0-9]{1,19}`),
		rapid.SampledFrom([]string{"", "-1", "0", "true", "compact", "*", "0:1", "localhost:1", "0.5", maxLong}))
	rapid.Check(t, func(t *rapid.T) {
		scope := rapid.SampledFrom([]Scope{ScopeTopic, ScopeNode, ScopeCluster}).Draw(t, "scope")
		names := brokerKeys().names
		if scope == ScopeTopic {
			names = topicKeys().names
		}
		var current map[string]string
		for range 30 {
			op := Op{
				Name:  rapid.OneOf(rapid.SampledFrom(names), rapid.String()).Draw(t, "name"),
				Kind:  rapid.SampledFrom([]kmsg.IncrementalAlterConfigOp{0, 0, 0, 1, 2, 3}).Draw(t, "kind"),
				Value: rapid.Ptr(values, true).Draw(t, "value"),
			}
			if next, err := s.Alter(scope, current, []Op{op}); err == nil {
				current = next
			}
		}
		if kept := usable(scope, current); len(kept) != len(current) {
			t.Fatalf("accepted %v, but only %v is usable", current, kept)
		}
		after := s.static.Resolve(Dynamic{Cluster: current, Node: current})
		after.Topic(current)
		after.DescribeTopic(current)
		after.DescribeCluster()
	})
}

func TestPasswordsAndUnknownKeysAreSensitive(t *testing.T) {
	for name, want := range map[string]bool{
		"ssl.key.password": true, "listener.name.a.ssl.key.password": true, "some.plugin.token": true, "retention.ms": true, "log.retention.ms": false,
	} {
		if got := ScopeNode.Sensitive(name); got != want {
			t.Errorf("%s is sensitive: %t", name, got)
		}
	}
	if ScopeTopic.Sensitive("retention.ms") {
		t.Error("a topic's retention.ms is sensitive")
	}
}
