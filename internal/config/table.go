package config

import (
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// area is a part of the table whose keys share a subject and a status.
type area struct {
	title  string
	status Status
	// refusal says why, when the status is StatusRefused.
	refusal string
	keys    []key
}

// keySet indexes the keys of one kind of resource.
type keySet struct {
	areas  []area
	byName map[string]*key
	names  []string // Sorted.
}

// The table is built on first use, so that client commands do not pay for it.
var (
	topicKeys  = sync.OnceValue(func() *keySet { return newKeySet(append(topicAreas(), internalTopicArea())) })
	brokerKeys = sync.OnceValue(func() *keySet {
		return newKeySet(slices.Concat(nodeAreas(), topicDefaultAreas(), groupAreas(), clusterAreas(), quotaAreas(),
			tlsAreas(), saslAreas(), oauthAreas(), kerberosAreas(), accessAreas(), auditAreas(), tokenAreas(), encryptionAreas(), tierAreas(), ignoredAreas(), refusedAreas()))
	})
	groupKeys = sync.OnceValue(func() *keySet { return newKeySet(groupOverrideAreas()) })
)

func newKeySet(areas []area) *keySet {
	set := &keySet{areas: areas, byName: map[string]*key{}}
	for _, a := range areas {
		for i := range a.keys {
			k := &a.keys[i]
			if set.byName[k.name] != nil {
				panic("config: " + k.name + " is in the table twice")
			}
			k.status, k.refusal = a.status, a.refusal
			set.byName[k.name] = k
			set.names = append(set.names, k.name)
		}
	}
	slices.Sort(set.names)
	return set
}

// must returns a key that the code, not a user, has named.
func (s *keySet) must(name string) *key {
	k := s.byName[name]
	if k == nil {
		panic("config: " + name + " is not in the table")
	}
	return k
}

// topicDefaultAreas gives every parent of a topic key its row among the broker
// keys. A parent is a copy of its child unless unlikeParents says otherwise.
func topicDefaultAreas() []area {
	unlike := unlikeParents()
	var areas []area
	for _, topics := range topicKeys().areas {
		defaults := area{title: "Topic defaults: " + strings.ToLower(topics.title), status: topics.status}
		for _, child := range topics.keys {
			for _, name := range child.parents {
				parent := child.dynamic(anyScope).inherits()
				parent.name, parent.doc = name, "Default for the topic key "+child.name+"."
				if i := slices.IndexFunc(unlike, func(k key) bool { return k.name == name }); i >= 0 {
					parent = unlike[i]
				}
				defaults.keys = append(defaults.keys, parent)
			}
		}
		if len(defaults.keys) > 0 {
			areas = append(areas, defaults)
		}
	}
	return areas
}

const listenerPrefix = "listener.name."

// pluginPrefixes start the keys that Kafka passes on to its own plugins.
var pluginPrefixes = [...]string{
	"config.providers.", "metrics.context.", "metrics.jmx.", "kafka.csv.metrics.",
	"rsm.config.", "rlmm.config.",
}

// findBrokerKey returns the row for a broker key, making one up for a key with a
// listener's or a plugin's prefix. It returns nil for an unknown key.
func findBrokerKey(name string) *key {
	if k := brokerKeys().byName[name]; k != nil {
		return k
	}
	if base := listenerBase(name); base != nil {
		k := *base
		k.name = name
		if k.status == StatusHonoured && !k.perListener {
			k.status, k.doc = StatusIgnored, base.name+" cannot differ by listener."
		}
		return &k
	}
	for _, prefix := range pluginPrefixes {
		if strings.HasPrefix(name, prefix) {
			return foreignKey(name)
		}
	}
	return nil
}

// foreignKey is the row for a key that belongs to some Java plugin.
func foreignKey(name string) *key {
	return &key{name: name, kind: kmsg.ConfigTypeUnknown, def: unset, status: StatusIgnored}
}

// listenerBase returns the key that listener.name.LISTENER.KEY or
// listener.name.LISTENER.MECHANISM.KEY narrows, or nil.
func listenerBase(name string) *key {
	rest, ok := cutListener(name)
	if !ok {
		return nil
	}
	if k := brokerKeys().byName[rest]; k != nil {
		return k
	}
	_, rest, _ = strings.Cut(rest, ".")
	if k := brokerKeys().byName[rest]; k != nil && (k.perListener || k.status == StatusRefused) {
		return k
	}
	return nil
}

// cutListener returns what follows listener.name.LISTENER. in name.
func cutListener(name string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(name, listenerPrefix); ok {
		_, rest, ok = strings.Cut(rest, ".")
	}
	return rest, ok
}

// unitFamilies returns the groups of broker keys that feed one topic key.
var unitFamilies = sync.OnceValue(func() [][]string {
	var families [][]string
	for _, name := range topicKeys().names {
		if parents := topicKeys().must(name).parents; len(parents) > 1 {
			families = append(families, parents)
		}
	}
	return families
})
