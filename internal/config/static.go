package config

import (
	"slices"
	"strconv"
)

const defaultOrigin = "default"

// Static holds the settings that a node was started with.
type Static struct {
	values  layer
	origins map[string]string
	notices []string

	nodeID      int32
	logDirs     []string
	metadataDir string
	listeners   []Listener
	// interBroker is the name of a listener, or empty on a pure controller.
	interBroker        string
	controllerListener string
}

// Notices returns what the operator should hear at the start, one line each:
// mostly which keys are set but do nothing.
func (s *Static) Notices() []string { return slices.Clone(s.notices) }

// Defaults returns this node's own static values of the settings that all
// replicas must agree on.
func (s *Static) Defaults() AgreedDefaults {
	topic := layers{static: s.values}.newTopic(nil)
	return AgreedDefaults{MinInSyncReplicas: topic.MinInSyncReplicas, Durability: topic.Durability}
}

// Setting is the static value of one broker key, for people to read.
type Setting struct {
	Name string
	// Value is nil if the key has none, or is Sensitive.
	Value     *string
	Sensitive bool
	// Set is false if the value is a default.
	Set bool
	// Origin is a file and line, a variable, an Override's Origin, or "default".
	Origin string
	Status Status
}

// Effective returns every broker key of the table, and those with a prefix that
// are set, sorted by name.
func (s *Static) Effective() []Setting {
	var settings []Setting
	for _, k := range brokerKeysWith(s.values) {
		setting := Setting{Name: k.name, Sensitive: k.sensitive(), Origin: defaultOrigin, Status: k.status}
		if origin, ok := s.origins[k.name]; ok {
			setting.Set, setting.Origin = true, origin
		} else if origin, ok := s.origins[otherIDKey(k.name)]; ok {
			setting.Origin = origin
		}
		setting.Value = s.report(layers{static: s.values}, k)
		settings = append(settings, setting)
	}
	return settings
}

// otherIDKey pairs node.id with broker.id, and any other name with "".
func otherIDKey(name string) string {
	switch name {
	case "node.id":
		return "broker.id"
	case "broker.id":
		return "node.id"
	}
	return ""
}

// report returns the value to show for a broker key.
func (s *Static) report(ls layers, k *key) *string {
	if otherIDKey(k.name) != "" {
		return new(strconv.Itoa(int(s.nodeID)))
	}
	if value, ok := ls.lookup(k); ok && !k.sensitive() {
		return &value
	}
	return nil
}
