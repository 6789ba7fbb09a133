package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Group holds the settings in effect for one group: those of the consumer
// protocol, and in Streams and Share those of the other kinds. It is immutable.
type Group struct {
	SessionTimeout, HeartbeatInterval time.Duration
	// AssignmentInterval is the least time between two assignments.
	AssignmentInterval time.Duration

	Streams StreamsGroup
	Share   ShareGroup
}

// StreamsGroup holds the settings in effect for one streams group.
type StreamsGroup struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration
	// InitialDelay is how long an empty group waits for more members.
	InitialDelay time.Duration
	Standbys     int
}

// Group returns the settings of a group with these overrides. Groups that have
// none share one value.
func (s *Settings) Group(overrides map[string]string) *Group {
	if len(overrides) == 0 {
		return s.group
	}
	return s.layers.newGroup(usable(ScopeGroup, overrides))
}

func (ls layers) newGroup(overrides layer) *Group {
	// A stored value met the limits of the controller of its day, which may not be ours.
	r := reader(func(name string) string {
		lowest, highest := ls.groupRange(name)
		return strconv.FormatInt(min(max(ls.groupReader(overrides).int64(name), lowest), highest), 10)
	})
	g := &Group{
		SessionTimeout:     r.millis("consumer.session.timeout.ms"),
		HeartbeatInterval:  r.millis("consumer.heartbeat.interval.ms"),
		AssignmentInterval: r.millis("consumer.assignment.interval.ms"),
		Streams: StreamsGroup{
			SessionTimeout:     r.millis("streams.session.timeout.ms"),
			HeartbeatInterval:  r.millis("streams.heartbeat.interval.ms"),
			AssignmentInterval: r.millis("streams.assignment.interval.ms"),
			InitialDelay:       r.millis("streams.initial.rebalance.delay.ms"),
			Standbys:           r.int("streams.num.standby.replicas"),
		},
		Share: newShareGroup(ls.groupReader(overrides), r),
	}
	g.Streams.HeartbeatInterval = withinSession(g.Streams.HeartbeatInterval, g.Streams.SessionTimeout)
	return g
}

// withinSession shortens a heartbeat period that would not keep a member alive.
func withinSession(heartbeat, session time.Duration) time.Duration {
	if heartbeat < session {
		return heartbeat
	}
	return max(session/3, time.Millisecond)
}

func (ls layers) groupReader(overrides layer) reader {
	return func(name string) string {
		value, _ := ls.lookupTopic(groupKeys().must(name), overrides)
		return value
	}
}

// groupRange returns the values that the node allows a numeric group key.
func (ls layers) groupRange(name string) (lowest, highest int64) {
	k, broker := groupKeys().must(name), ls.brokerReader()
	lowest, highest = k.min, k.max
	floor, ceiling := groupLimits(name)
	if floor != nil {
		lowest = broker.int64(floor.name)
	}
	if ceiling != nil {
		highest = broker.int64(ceiling.name)
	}
	return lowest, highest
}

// groupConflicts checks a group's overrides against the node's limits and each other.
func (ls layers) groupConflicts(overrides layer) (found []conflict) {
	r := ls.groupReader(overrides)
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		found = append(found, ls.outOfRange(name, name, r)...)
	}
	for _, protocol := range [...]string{"consumer.", "share.", "streams."} {
		heartbeat, session := protocol+"heartbeat.interval.ms", protocol+"session.timeout.ms"
		if overrides[heartbeat] != "" || overrides[session] != "" {
			found = append(found, tooRare(heartbeat, session, r)...)
		}
	}
	return append(found, backoffConflicts(overrides, r)...)
}

// coordinatorConflicts checks the node's own settings for the groups of one protocol.
func (ls layers) coordinatorConflicts(protocol string) (found []conflict) {
	r := ls.brokerReader()
	for _, name := range groupKeys().names {
		if strings.HasPrefix(name, protocol+".") {
			found = append(found, ls.outOfRange(name, "group."+name, r)...)
		}
	}
	return append(found, tooRare("group."+protocol+".heartbeat.interval.ms", "group."+protocol+".session.timeout.ms", r)...)
}

// outOfRange holds the value of name against the limits of a group key.
func (ls layers) outOfRange(groupKey, name string, r reader) []conflict {
	limits := ls.brokerReader()
	beyond := func(limit *key, side string) []conflict {
		return []conflict{{[]string{name, limit.name}, fmt.Sprintf("%s (%s) must not be %s %s (%s)", name, r(name), side, limit.name, limits(limit.name))}}
	}
	switch floor, ceiling := groupLimits(groupKey); {
	case floor != nil && r.int64(name) < limits.int64(floor.name):
		return beyond(floor, "below")
	case ceiling != nil && r.int64(name) > limits.int64(ceiling.name):
		return beyond(ceiling, "above")
	}
	return nil
}

func tooRare(heartbeat, session string, r reader) []conflict {
	if r.int64(heartbeat) < r.int64(session) {
		return nil
	}
	return []conflict{{[]string{heartbeat, session}, fmt.Sprintf("%s (%s) must be below %s (%s)", heartbeat, r(heartbeat), session, r(session))}}
}

// DescribeGroup returns every key of a group with these overrides, sorted by name.
func (s *Settings) DescribeGroup(overrides map[string]string) []Entry {
	own := usable(ScopeGroup, overrides)
	entries := make([]Entry, 0, len(groupKeys().names))
	for _, name := range groupKeys().names {
		k := groupKeys().must(name)
		var synonyms []Synonym
		if value, ok := own[name]; ok {
			synonyms = append(synonyms, Synonym{name, &value, kmsg.ConfigSourceGroupConfig})
		}
		if len(k.parents) > 0 {
			synonyms = append(synonyms, s.layers.synonyms(brokerKeys().must(k.parents[0]))...)
		} else {
			synonyms = append(synonyms, Synonym{name, new(k.def), kmsg.ConfigSourceDefaultConfig})
		}
		entries = append(entries, newEntry(k, new(s.layers.groupReader(own)(name)), synonyms))
	}
	return entries
}

func suggestGroupKey(name string) string {
	if short := strings.TrimPrefix(name, "group."); groupKeys().byName[short] != nil {
		return short
	}
	return groupKeys().nearest(name)
}
