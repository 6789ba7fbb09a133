package config

import (
	"errors"
	"slices"
	"strings"
)

// Retention is what a Kafka node's properties file says about when data is removed.
type Retention struct {
	// Defaults has the topic defaults, under the keys that can be set for a whole cluster.
	Defaults map[string]string
	// Static has the settings that a node can only be started with.
	Static map[string]string
}

// ReadRetention judges only the keys that it returns, so the file need not be one that Klamm would start with.
func ReadRetention(path string) (*Retention, error) {
	l := &loader{latest: map[string]int{}, failed: map[string]bool{}, values: layer{}}
	if err := l.readFile(path); err != nil {
		return nil, err
	}
	static := []string{"offsets.retention.minutes", "transactional.id.expiration.ms"}
	wanted := slices.Clone(static)
	var inheriting []*key
	for _, name := range [...]string{"cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms"} {
		k := ScopeTopic.find(name)
		inheriting, wanted = append(inheriting, k), append(wanted, k.parents...)
	}
	all := l.assignments
	l.assignments = nil
	for _, a := range all {
		if a.key != nil && slices.Contains(wanted, a.key.name) {
			l.assign(a)
		}
	}
	if l.parseAssignments(); len(l.faults) > 0 {
		return nil, errors.New(strings.Join(l.faults, "\n"))
	}
	isSet := func(name string) bool {
		_, set := l.values[name]
		return set
	}
	r := &Retention{Defaults: map[string]string{}, Static: map[string]string{}}
	for _, k := range inheriting {
		if slices.ContainsFunc(k.parents, isSet) {
			r.Defaults[k.parents[0]], _ = layers{static: l.values}.lookupTopic(k, nil)
		}
	}
	for _, name := range static {
		if isSet(name) {
			r.Static[name] = l.values[name]
		}
	}
	return r, nil
}
