package config

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Entry is one key as DescribeConfigs reports it.
type Entry struct {
	Name string
	// Value is nil if the key has none, or is Sensitive.
	Value               *string
	Source              kmsg.ConfigSource
	Type                kmsg.ConfigType
	ReadOnly, Sensitive bool
	Doc                 string
	// Synonyms are the places that give the key a value, strongest first.
	Synonyms []Synonym
}

// Synonym is a value that one source gives a key, perhaps under another name.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// DescribeTopic returns every key of a topic with these overrides, sorted by name.
func (s *Settings) DescribeTopic(overrides map[string]string) []Entry {
	own := usable(ScopeTopic, overrides)
	entries := make([]Entry, 0, len(topicKeys().names))
	for _, name := range topicKeys().names {
		k := topicKeys().must(name)
		var synonyms []Synonym
		if value, ok := own[name]; ok {
			synonyms = append(synonyms, Synonym{name, &value, kmsg.ConfigSourceDynamicTopicConfig})
		} else if k.hidden {
			continue
		}
		if len(k.parents) > 0 {
			synonyms = append(synonyms, s.layers.synonyms(brokerKeys().must(k.parents[0]))...)
		}
		value, _ := s.layers.lookupTopic(k, own)
		entries = append(entries, newEntry(k, &value, synonyms))
	}
	return entries
}

// DescribeNode returns every key of this node, sorted by name.
func (s *Settings) DescribeNode() []Entry {
	keys := brokerKeysWith(s.layers.node, s.layers.cluster, s.layers.static)
	entries := make([]Entry, 0, len(keys))
	for _, k := range keys {
		entry := newEntry(k, s.static.report(s.layers, k), s.layers.synonyms(k))
		entry.ReadOnly = k.reach == readOnly
		if !k.hidden || entry.Source != kmsg.ConfigSourceDefaultConfig {
			entries = append(entries, entry)
		}
	}
	return entries
}

// DescribeCluster returns the dynamic defaults of all nodes, sorted by name.
func (s *Settings) DescribeCluster() []Entry {
	ls := layers{cluster: s.layers.cluster}
	var entries []Entry
	for _, k := range brokerKeysWith(ls.cluster) {
		if _, set := ls.cluster[k.name]; !set {
			continue
		}
		synonyms := slices.DeleteFunc(ls.synonyms(k), func(s Synonym) bool { return s.Source == kmsg.ConfigSourceDefaultConfig })
		entry := newEntry(k, s.static.report(ls, k), synonyms)
		entry.ReadOnly = k.reach == readOnly
		entries = append(entries, entry)
	}
	return entries
}

func newEntry(k *key, value *string, synonyms []Synonym) Entry {
	entry := Entry{
		Name: k.name, Value: value, Source: kmsg.ConfigSourceDefaultConfig,
		Type: k.kind, Sensitive: k.sensitive(), Doc: k.doc, Synonyms: synonyms,
	}
	if len(synonyms) > 0 {
		entry.Source = synonyms[0].Source
	}
	switch k.status {
	case StatusHonoured:
	case StatusIgnored:
		entry.Doc += " Klamm ignores it."
	case StatusRefused:
		entry.Doc += " Klamm accepts only the default."
	}
	return entry
}

// synonyms lists the values of a broker key and of its relatives.
//
// As in Kafka, the list starts where the key itself first has a value. So a
// retention that comes from log.retention.hours alone is reported as a default,
// and tools that copy non-default settings do the same on both.
func (ls layers) synonyms(k *key) []Synonym {
	family := relatives(k)
	defaults := layer{}
	for _, member := range family {
		if member.def != unset && brokerKeys().byName[member.name] != nil {
			defaults[member.name] = member.def
		}
	}
	var synonyms []Synonym
	for _, from := range [...]struct {
		values layer
		source kmsg.ConfigSource
	}{
		{ls.node, kmsg.ConfigSourceDynamicBrokerConfig},
		{ls.cluster, kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{ls.static, kmsg.ConfigSourceStaticBrokerConfig},
		{defaults, kmsg.ConfigSourceDefaultConfig},
	} {
		for _, member := range family {
			value, ok := from.values[member.name]
			if !ok || (len(synonyms) == 0 && member.name != k.name) {
				continue
			}
			synonym := Synonym{Name: member.name, Source: from.source}
			if !k.sensitive() {
				synonym.Value = &value
			}
			synonyms = append(synonyms, synonym)
		}
	}
	return synonyms
}

// relatives returns the broker keys that set the same thing as k, itself
// included, strongest first.
func relatives(k *key) []*key {
	if base := listenerBase(k.name); base != nil {
		return []*key{k, base}
	}
	for _, names := range unitFamilies() {
		if slices.Contains(names, k.name) {
			family := make([]*key, len(names))
			for i, name := range names {
				family[i] = brokerKeys().must(name)
			}
			return family
		}
	}
	return []*key{k}
}
