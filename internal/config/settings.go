package config

// Dynamic holds the broker settings that are stored in the cluster's metadata.
type Dynamic struct {
	// Cluster applies to every node, and Node to this one, which beats it.
	Cluster, Node map[string]string
}

// Settings is all that is in effect on a node at one moment.
type Settings struct {
	static *Static
	layers layers
	broker *Broker
	topic  *Topic // Of a topic without overrides.
}

// Resolve lays dynamic settings over the static ones.
func (s *Static) Resolve(dynamic Dynamic) *Settings {
	ls := layers{
		node:    usable(ScopeNode, dynamic.Node),
		cluster: usable(ScopeCluster, dynamic.Cluster),
		static:  s.values,
	}
	return &Settings{static: s, layers: ls, broker: s.newBroker(ls), topic: newTopic(ls.topicReader(nil))}
}

// Broker returns the settings of the node.
func (s *Settings) Broker() *Broker { return s.broker }

// Topic returns the settings of a topic with these overrides. Topics that have
// none share one value.
func (s *Settings) Topic(overrides map[string]string) *Topic {
	if len(overrides) == 0 {
		return s.topic
	}
	return newTopic(s.layers.topicReader(usable(ScopeTopic, overrides)))
}

// usable drops the stored values that this version would not accept. Another
// version may have written them, and they must not keep a node from starting.
func usable(scope Scope, stored map[string]string) layer {
	values := make(layer, len(stored))
	for name, raw := range stored {
		k := scope.find(name)
		if k == nil && scope != ScopeTopic {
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
