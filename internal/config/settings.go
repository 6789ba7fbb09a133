package config

import (
	"maps"
	"strconv"
)

// Dynamic holds the broker settings that are stored in the cluster's metadata.
type Dynamic struct {
	// Cluster applies to every node, and Node to this one, which beats it.
	Cluster, Node map[string]string
	// Agreed stands in for this node's static values, where it is not zero.
	Agreed AgreedDefaults
}

// AgreedDefaults are the defaults that must be the same on every replica of a
// partition, though each node reads them from a file of its own.
type AgreedDefaults struct {
	MinInSyncReplicas int
	Durability        Durability
}

// over returns the static values with the agreed ones in their place. One that
// changes nothing is left out, so that a default is still described as one.
func (a AgreedDefaults) over(static layer) layer {
	values := maps.Clone(static)
	own := layers{static: static}.brokerReader()
	for name, raw := range map[string]string{
		"min.insync.replicas": strconv.Itoa(a.MinInSyncReplicas),
		"klamm.durability":    string(a.Durability),
	} {
		// The zero values fail the keys' own checks.
		if value, err := brokerKeys().must(name).parse(raw); err == nil && value != own(name) {
			values[name] = value
		}
	}
	return values
}

// Settings is all that is in effect on a node at one moment.
type Settings struct {
	static *Static
	layers layers
	broker *Broker
	topic  *Topic // Of a topic without overrides.
	group  *Group // Likewise.
}

// Resolve lays dynamic settings over the static ones.
func (s *Static) Resolve(dynamic Dynamic) *Settings {
	ls := layers{
		node:    usable(ScopeNode, dynamic.Node),
		cluster: usable(ScopeCluster, dynamic.Cluster),
		static:  dynamic.Agreed.over(s.values),
	}
	return &Settings{static: s, layers: ls, broker: s.newBroker(ls), topic: ls.newTopic(nil), group: ls.newGroup(nil)}
}

// Broker returns the settings of the node.
func (s *Settings) Broker() *Broker { return s.broker }

// Topic returns the settings of a topic with these overrides. Topics that have
// none share one value.
func (s *Settings) Topic(overrides map[string]string) *Topic {
	if len(overrides) == 0 {
		return s.topic
	}
	return s.layers.newTopic(usable(ScopeTopic, overrides))
}

// usable drops the stored values that this version would not accept. Another
// version may have written them, and they must not keep a node from starting.
func usable(scope Scope, stored map[string]string) layer {
	values := make(layer, len(stored))
	for name, raw := range stored {
		k := scope.find(name)
		if k == nil && scope.ofBrokers() {
			k = foreignKey(name)
		}
		if k == nil || scope.admits(k) != nil {
			continue
		}
		if value, err := k.parse(raw); err == nil {
			values[name] = value
		}
	}
	return values
}
