package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// layer maps keys to values that have passed key.parse.
type layer map[string]string

// layers holds the values of broker keys, strongest first.
type layers struct {
	node, cluster, static layer
}

// lookup returns the value in effect for a broker key, if it has one.
func (ls layers) lookup(k *key) (string, bool) {
	for _, l := range [...]layer{ls.node, ls.cluster, ls.static} {
		if value, ok := l[k.name]; ok {
			return value, true
		}
	}
	if k.def == unset {
		return "", false
	}
	return k.def, true
}

// lookupTopic returns the value in effect for a key of a topic or group with
// these overrides, if it has one.
func (ls layers) lookupTopic(k *key, overrides layer) (string, bool) {
	if value, ok := overrides[k.name]; ok {
		return value, true
	}
	for _, name := range k.parents {
		parent := brokerKeys().must(name)
		value, ok := ls.lookup(parent)
		switch {
		case !ok:
			continue
		case k.min == -1 && strings.HasPrefix(value, "-"):
			// Brokers take any negative retention for "no limit"; topics only -1.
			return "-1", true
		case parent.unitMs != 0:
			// An INT of hours cannot overflow a LONG of milliseconds.
			return strconv.FormatInt(mustInt(value)*parent.unitMs, 10), true
		}
		return value, true
	}
	if k.def == unset {
		return "", false
	}
	return k.def, true
}

// conflict is a fault in a combination of values that are each valid.
type conflict struct {
	keys   []string
	reason string
}

// conflicts applies the rules that span keys: to a topic if overrides is not
// nil, and otherwise to the broker.
func (ls layers) conflicts(overrides layer) []conflict {
	var found []conflict
	topic, broker := ls.topicReader(overrides), ls.brokerReader()

	if lowest, highest := topic.int64("min.compaction.lag.ms"), topic.int64("max.compaction.lag.ms"); lowest > highest {
		prefix := ""
		if overrides == nil {
			prefix = "log.cleaner."
		}
		keys := []string{prefix + "min.compaction.lag.ms", prefix + "max.compaction.lag.ms"}
		found = append(found, conflict{keys, fmt.Sprintf("%s (%d) must not exceed %s (%d)", keys[0], lowest, keys[1], highest)})
	}
	if overrides != nil {
		return append(found, tierConflicts(topic, broker)...)
	}
	if topic("retention.ms") == "0" {
		found = append(found, conflict{topicKeys().must("retention.ms").parents, "a default retention of 0 would drop every record; use -1 for no limit"})
	}
	if broker("max.connections.per.ip") == "0" && broker("max.connections.per.ip.overrides") == "" {
		found = append(found, conflict{
			[]string{"max.connections.per.ip", "max.connections.per.ip.overrides"},
			"max.connections.per.ip=0 admits nobody unless max.connections.per.ip.overrides is set",
		})
	}
	found = append(found, auditConflicts(broker)...)
	return append(found, ls.coordinatorConflicts("consumer")...)
}

// brokerKeysWith returns the table's broker keys and any others that the layers
// hold, sorted by name.
func brokerKeysWith(extra ...layer) []*key {
	names := slices.Clone(brokerKeys().names)
	for _, l := range extra {
		names = slices.AppendSeq(names, maps.Keys(l))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	keys := make([]*key, len(names))
	for i, name := range names {
		if keys[i] = findBrokerKey(name); keys[i] == nil {
			keys[i] = foreignKey(name)
		}
	}
	return keys
}
