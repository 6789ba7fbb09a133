package config

import "strings"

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
		{title: "Groups that share a queue", status: StatusHonoured, keys: []key{
			child("share.session.timeout.ms"),
			child("share.heartbeat.interval.ms"),
			child("share.assignment.interval.ms"),
			wide("share.record.lock.duration.ms", 1000),
			wide("share.delivery.count.limit", 2),
			wide("share.partition.max.record.locks", 100),
			stringKey("share.auto.offset.reset", "latest", "Where a share group starts to read a partition.").
				shaped("`earliest`, `latest` or `by_duration:PnDTnHnMn.nS`", checkShareReset),
			stringKey("share.isolation.level", "read_uncommitted", "Whether a share group skips aborted records.").oneOf("read_committed", "read_uncommitted"),
			boolKey("share.renew.acknowledge.enable", "true", "Let members renew their hold on a record."),
			intKey(backoffKey, "0", "Wait before a record's second delivery, doubled for each one after. 0 delivers it again at once.").atLeast(0),
			intKey(maxBackoffKey, "300000", "Longest wait between two deliveries of a record. Unless this is set, it is at least klamm.share.backoff.ms.").atLeast(0),
			boolKey("klamm.share.order.by.key", "false", "Deliver a record only once every earlier one with its key in its partition is settled."),
			stringKey("errors.deadletterqueue.topic.name", "", "Topic for the records that are rejected or run out of deliveries. Empty for none.").
				shaped("a topic's name, not starting with `__`", checkDeadLetterTopic),
			boolKey("errors.deadletterqueue.copy.record.enable", "false", "Copy a record into its dead letter, which otherwise only says where it is."),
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
