package config

const (
	minuteMs = 60 * 1000
	hourMs   = 60 * minuteMs
)

// topicAreas lists the keys of a topic.
func topicAreas() []area {
	return []area{
		{title: "Durability", status: StatusHonoured, keys: []key{
			stringKey("klamm.durability", "auto", "When a record counts as stored, so that acks=all returns and consumers see it. fsync: once it is synced to disk. replicated: once it is written, as in Apache Kafka. auto: as fsync while the leader is the only in-sync replica, else as replicated.").
				oneOf("auto", "fsync", "replicated").anyCase().inherits("klamm.durability"),
			intKey("min.insync.replicas", "1", "The fewest in-sync replicas with which a partition takes acks=all writes, capped at its replica count.").
				atLeast(1).inherits("min.insync.replicas"),
			longKey("flush.messages", maxLong, "Sync after this many records. 1 implies klamm.durability=fsync, and makes acks=1 wait for the sync too.").
				atLeast(1).inherits("log.flush.interval.messages"),
			longKey("flush.ms", maxLong, "Sync records that have waited this long.").
				atLeast(0).inherits("log.flush.interval.ms", "log.flush.scheduler.interval.ms"),
		}},
		{title: "Replication", status: StatusHonoured, keys: []key{
			boolKey("unclean.leader.election.enable", "false", "When no replica with every acknowledged record is left, elect one that may lack some rather than wait. The records that it lacks are lost.").
				inherits("unclean.leader.election.enable"),
			listKey("leader.replication.throttled.replicas", "", "The replicas that are held to leader.replication.throttled.rate while they lead.").
				shaped("* or PARTITION:NODE,...", checkReplicas).withGaps(),
			listKey("follower.replication.throttled.replicas", "", "The replicas that are held to follower.replication.throttled.rate while they catch up.").
				shaped("* or PARTITION:NODE,...", checkReplicas).withGaps(),
		}},
		{title: "Retention", status: StatusHonoured, keys: []key{
			listKey("cleanup.policy", "delete", "delete drops old segments by retention.ms and retention.bytes. compact requires keys, and drops a record once a later one has its key. Empty keeps everything.").
				oneOf("delete", "compact").inherits("log.cleanup.policy"),
			longKey("retention.ms", "604800000", "Drop a segment once its newest record is this old. -1 means never.").
				atLeast(-1).inherits("log.retention.ms", "log.retention.minutes", "log.retention.hours"),
			longKey("retention.bytes", "-1", "Drop a partition's oldest segment if this much would remain. Negative means no limit.").
				inherits("log.retention.bytes"),
			longKey("file.delete.delay.ms", "60000", "How long the files of a dropped segment stay on disk.").
				atLeast(0).inherits("log.segment.delete.delay.ms"),
		}},
		{title: "Segments", status: StatusHonoured, keys: []key{
			intKey("segment.bytes", "1073741824", "Start a new segment before one grows past this size. Retention drops whole segments.").
				atLeast(1 << 20).inherits("log.segment.bytes"),
			intKey("internal.segment.bytes", unset, "For tests: replaces segment.bytes, and may be smaller than it allows.").atLeast(1).unlisted(),
			longKey("segment.ms", "604800000", "Start a new segment once one is this old.").
				atLeast(1).inherits("log.roll.ms", "log.roll.hours"),
			longKey("segment.jitter.ms", "0", "Shorten segment.ms by a random time up to this, so that partitions do not all roll at once.").
				atLeast(0).inherits("log.roll.jitter.ms", "log.roll.jitter.hours"),
			intKey("segment.index.bytes", "10485760", "Start a new segment once an index reaches this size.").
				atLeast(4).inherits("log.index.size.max.bytes"),
			intKey("index.interval.bytes", "4096", "Bytes of log between index entries.").
				atLeast(0).inherits("log.index.interval.bytes"),
			boolKey("preallocate", "false", "Reserve a segment's disk space when it is started.").inherits("log.preallocate"),
		}},
		{title: "Records", status: StatusHonoured, keys: []key{
			intKey("max.message.bytes", "1048588", "The largest batch, as compressed.").atLeast(0).inherits("message.max.bytes"),
			stringKey("compression.type", "producer", "The codec of stored batches. producer keeps the sender's, which costs least.").
				oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd").inherits("compression.type"),
			intKey("compression.gzip.level", "-1", "The level when the node compresses with gzip. -1 is the codec's default.").
				between(-1, 9).shaped("not 0", checkNotZero).inherits("compression.gzip.level"),
			intKey("compression.lz4.level", "9", "The level when the node compresses with lz4.").
				between(1, 17).inherits("compression.lz4.level"),
			intKey("compression.zstd.level", "3", "The level when the node compresses with zstd.").
				between(-131072, 22).inherits("compression.zstd.level"),
			stringKey("message.timestamp.type", "CreateTime", "Whose clock stamps a record: the producer's (CreateTime) or the node's (LogAppendTime).").
				oneOf("CreateTime", "LogAppendTime").inherits("log.message.timestamp.type"),
			longKey("message.timestamp.before.max.ms", maxLong, "Refuse a record whose CreateTime is further than this behind the node's clock.").
				atLeast(0).inherits("log.message.timestamp.before.max.ms"),
			longKey("message.timestamp.after.max.ms", "3600000", "Refuse a record whose CreateTime is further than this ahead of the node's clock.").
				atLeast(0).inherits("log.message.timestamp.after.max.ms"),
		}},
		{title: "Compaction", status: StatusHonoured, keys: []key{
			longKey("delete.retention.ms", "86400000", "How long a tombstone stays after the first cleaning that sees it. It also stays until every replica has cleaned past it.").atLeast(0).inherits("log.cleaner.delete.retention.ms"),
			longKey("min.compaction.lag.ms", "0", "A segment is not cleaned until its newest record is this old.").atLeast(0).inherits("log.cleaner.min.compaction.lag.ms"),
			longKey("max.compaction.lag.ms", maxLong, "Once a record is this old, its segment is closed and cleaned, whatever min.cleanable.dirty.ratio says.").atLeast(1).inherits("log.cleaner.max.compaction.lag.ms"),
			doubleKey("min.cleanable.dirty.ratio", "0.5", "Clean a log once more than this share of its closed segments is new since the last cleaning.").between(0, 1).inherits("log.cleaner.min.cleanable.ratio"),
		}},
		{title: "Dead letters", status: StatusHonoured, keys: []key{
			boolKey("errors.deadletterqueue.group.enable", "false", "Let share groups write their dead letters to this topic."),
		}},
		topicTierArea(),
	}
}

// unlikeParents lists the broker keys that differ from the topic key they feed
// in more than their name. Of each family, the last has a default.
func unlikeParents() []key {
	return []key{
		// Replicas must agree on these, so no single node may have its own.
		intKey("min.insync.replicas", "1", "Default for the topic key min.insync.replicas. Where the files of brokers differ, the highest holds on all.").
			atLeast(1).dynamic(clusterOnly),
		stringKey("klamm.durability", "auto", "Default for the topic key klamm.durability. Where the files of brokers differ, the strictest holds on all.").
			oneOf("auto", "fsync", "replicated").anyCase().dynamic(clusterOnly),

		longKey("log.flush.interval.ms", unset, "Default for the topic key flush.ms.").atLeast(0).dynamic(anyScope),
		longKey("log.flush.scheduler.interval.ms", maxLong, "Default for the topic key flush.ms, if log.flush.interval.ms is unset.").atLeast(0),

		longKey("log.retention.ms", unset, "Default for the topic key retention.ms. Negative means no limit.").
			shaped("not 0", checkNotZero).dynamic(anyScope),
		intKey("log.retention.minutes", unset, "As log.retention.ms, if that is unset.").inUnitsOf(minuteMs),
		intKey("log.retention.hours", "168", "As log.retention.minutes, if that is unset too.").inUnitsOf(hourMs),

		longKey("log.roll.ms", unset, "Default for the topic key segment.ms.").atLeast(1).dynamic(anyScope),
		intKey("log.roll.hours", "168", "As log.roll.ms, if that is unset.").atLeast(1).inUnitsOf(hourMs),

		longKey("log.roll.jitter.ms", unset, "Default for the topic key segment.jitter.ms.").atLeast(0).dynamic(anyScope),
		intKey("log.roll.jitter.hours", "0", "As log.roll.jitter.ms, if that is unset.").atLeast(0).inUnitsOf(hourMs),
	}
}
