package config

import (
	"errors"
	"regexp"
	"strings"
)

// groupOverrideAreas lists the keys that one group may have.
func groupOverrideAreas() []area {
	// A parent has the name of its child after "group.", and its type and default.
	child := func(name string) key {
		k := brokerKeys().must("group." + name).dynamic(readOnly).inherits("group." + name)
		k.name = name
		return k
	}
	// The node's limits for groups bound these, and not the parent's own range.
	wide := func(name string, lowest int64) key {
		parent := child(name)
		return intKey(name, parent.def, parent.doc).atLeast(lowest).inherits(parent.parents...)
	}
	return []area{
		{title: "Groups of consumers", status: StatusHonoured, keys: []key{
			child("consumer.session.timeout.ms"),
			child("consumer.heartbeat.interval.ms"),
			child("consumer.assignment.interval.ms"),
		}},
		{title: "Groups of Kafka Streams", status: StatusHonoured, keys: []key{
			child("streams.session.timeout.ms"),
			child("streams.heartbeat.interval.ms"),
			child("streams.assignment.interval.ms"),
			child("streams.num.standby.replicas"),
			child("streams.initial.rebalance.delay.ms"),
		}},
		{title: "Group keys: share groups", status: StatusNotBuilt, keys: []key{
			child("share.session.timeout.ms"),
			child("share.heartbeat.interval.ms"),
			child("share.assignment.interval.ms"),
			wide("share.record.lock.duration.ms", 1000),
			wide("share.delivery.count.limit", 2),
			wide("share.partition.max.record.locks", 100),
			stringKey("share.auto.offset.reset", "latest", "Where a share group starts to read a partition.").
				shaped("`earliest`, `latest` or `by_duration:PnDTnHnMn.nS`", checkOffsetReset),
			stringKey("share.isolation.level", "read_uncommitted", "Whether a share group skips aborted records.").oneOf("read_committed", "read_uncommitted"),
			boolKey("share.renew.acknowledge.enable", "true", "Let members renew their hold on a record."),
		}},
	}
}

// groupLimits returns the broker keys that bound a group key, or nil for none.
func groupLimits(name string) (lowest, highest *key) {
	protocol, rest, _ := strings.Cut(name, ".")
	rest = strings.TrimPrefix(rest, "num.")
	keys := brokerKeys().byName
	return keys["group."+protocol+".min."+rest], keys["group."+protocol+".max."+rest]
}

func checkOffsetReset(value string) error {
	if value == "earliest" || value == "latest" {
		return nil
	}
	duration, ok := strings.CutPrefix(value, "by_duration:")
	duration = strings.ToUpper(duration)
	matches, _ := regexp.MatchString(`^P(\d+D)?(T(\d+H)?(\d+M)?(\d+([.,]\d{0,9})?S)?)?$`, duration)
	if !ok || !matches || duration == "P" || strings.HasSuffix(duration, "T") {
		return errors.New("must be earliest, latest, or by_duration: and an ISO 8601 duration such as PT1H")
	}
	return nil
}
