package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// overrides makes a map of key=value pairs.
func overrides(pairs ...string) map[string]string {
	m := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		m[name] = value
	}
	return m
}

func TestRetentionPrecedence(t *testing.T) {
	cluster := overrides("log.retention.ms=3")
	for _, c := range []struct {
		static  []string
		dynamic Dynamic
		topic   map[string]string
		want    time.Duration
	}{
		{want: 168 * time.Hour},
		{static: []string{"log.retention.hours=-5"}, want: Forever},
		{static: []string{"log.retention.hours=2147483647"}, want: Forever},
		{static: []string{"log.retention.minutes=2", "log.retention.hours=1"}, want: 2 * time.Minute},
		{static: []string{"log.retention.ms=2"}, dynamic: Dynamic{Cluster: cluster}, want: 3 * time.Millisecond},
		{dynamic: Dynamic{Cluster: cluster, Node: overrides("log.retention.ms=4")}, want: 4 * time.Millisecond},
		{dynamic: Dynamic{Cluster: cluster}, topic: overrides("retention.ms=0"), want: 0},
		{dynamic: Dynamic{Cluster: cluster}, topic: overrides("retention.ms=-1"), want: Forever},
	} {
		equal(t, fmt.Sprint(c), resolve(t, c.dynamic, c.static...).Topic(c.topic).Retention, c.want)
	}
}

func TestUnusableStoredValuesAreSkipped(t *testing.T) {
	s := resolve(t, Dynamic{
		Cluster: overrides("message.max.bytes=500", "node.id=9", "from.a.newer.version=1"),
		Node:    overrides("message.max.bytes=big", "min.insync.replicas=2"),
	})
	topic := s.Topic(overrides("max.message.bytes=-1", "no.such.key=1", "segment.ms=5"))
	equal(t, "settings", []any{s.Broker().NodeID, topic.MaxMessageBytes, topic.MinInSyncReplicas, topic.SegmentAge}, []any{int32(1), 500, 1, 5 * time.Millisecond})
}

func TestTopic(t *testing.T) {
	s := resolve(t, Dynamic{}, "klamm.durability=replicated")
	if shared := s.Topic(nil); shared != s.Topic(map[string]string{}) {
		t.Error("topics without overrides do not share their settings")
	}
	equal(t, "inherited", s.Topic(nil).Durability, DurabilityReplicated)
	equal(t, "flush.messages=1", s.Topic(overrides("flush.messages=1")).Durability, DurabilityFsync)
	equal(t, "flush interval", s.Topic(nil).FlushInterval, Forever)
	for policy, want := range map[string][2]bool{"": {}, "compact": {false, true}, "compact, delete": {true, true}} {
		topic := s.Topic(overrides("cleanup.policy=" + policy))
		equal(t, "delete and compact of "+policy, [2]bool{topic.Delete, topic.Compact}, want)
	}
}

func show(entries []Entry, name string) string {
	text := func(value *string) string {
		if value == nil {
			return "null"
		}
		return *value
	}
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return "absent"
	}
	e := entries[i]
	parts := []string{text(e.Value), e.Type.String(), e.Source.String()}
	if e.ReadOnly {
		parts = append(parts, "read-only")
	}
	if e.Sensitive {
		parts = append(parts, "sensitive")
	}
	for _, s := range e.Synonyms {
		parts = append(parts, fmt.Sprintf("%s=%s@%d", s.Name, text(s.Value), s.Source))
	}
	return strings.Join(parts, " ")
}

func TestDescribe(t *testing.T) {
	s := resolve(t, Dynamic{
		Cluster: overrides("log.segment.bytes=3000000", "log.roll.ms=7", "plugin.token=hunter2"),
		Node:    overrides("log.segment.bytes=2000000"),
	}, "log.segment.bytes=4000000", "log.retention.hours=1", "broker.id=3")
	topic, node, cluster := s.DescribeTopic(overrides("max.message.bytes= 5000")), s.DescribeNode(), s.DescribeCluster()

	for _, c := range []struct {
		entries    []Entry
		name, want string
	}{
		{topic, "max.message.bytes", "5000 INT DYNAMIC_TOPIC_CONFIG max.message.bytes=5000@1 message.max.bytes=1048588@5"},
		{topic, "cleanup.policy", "delete LIST DEFAULT_CONFIG log.cleanup.policy=delete@5"},
		{topic, "segment.bytes", "2000000 INT DYNAMIC_BROKER_CONFIG log.segment.bytes=2000000@2 log.segment.bytes=3000000@3 log.segment.bytes=4000000@4 log.segment.bytes=1073741824@5"},
		{topic, "segment.ms", "7 LONG DYNAMIC_DEFAULT_BROKER_CONFIG log.roll.ms=7@3 log.roll.hours=168@5"},
		{topic, "retention.ms", "3600000 LONG DEFAULT_CONFIG"},
		{topic, "leader.replication.throttled.replicas", " LIST DEFAULT_CONFIG"},
		{topic, "internal.segment.bytes", "absent"},
		{node, "log.retention.ms", "null LONG DEFAULT_CONFIG"},
		{node, "log.retention.hours", "1 INT STATIC_BROKER_CONFIG read-only log.retention.hours=1@4 log.retention.hours=168@5"},
		{node, "broker.id", "3 INT STATIC_BROKER_CONFIG read-only broker.id=3@4 broker.id=-1@5"},
		{node, "socket.send.buffer.bytes", "102400 INT DEFAULT_CONFIG read-only socket.send.buffer.bytes=102400@5"},
		{node, "ssl.key.password", "null PASSWORD DEFAULT_CONFIG sensitive"},
		{node, "plugin.token", "null UNKNOWN DYNAMIC_DEFAULT_BROKER_CONFIG read-only sensitive plugin.token=null@3"},
		{node, "zookeeper.connect", "absent"},
		{cluster, "log.segment.bytes", "3000000 INT DYNAMIC_DEFAULT_BROKER_CONFIG log.segment.bytes=3000000@3"},
		{cluster, "log.retention.hours", "absent"},
	} {
		equal(t, c.name, show(c.entries, c.name), c.want)
	}
	for _, entries := range [][]Entry{topic, node, cluster} {
		equal(t, "sorted", slices.IsSortedFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) }), true)
	}
}
