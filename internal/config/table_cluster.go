package config

// clusterAreas lists the keys of features that span nodes or run beside the log.
func clusterAreas() []area {
	return []area{
		{title: "The controller quorum", status: StatusHonoured, keys: []key{
			listKey("controller.quorum.voters", "", "The controllers that found the cluster, each with the address of its controller listener. A controller that sets it must be in it.").
				shaped("ID@HOST:PORT,...", checkVoters),
			listKey("controller.quorum.bootstrap.servers", "", "Where to find the controllers, if controller.quorum.voters is empty. A controller that sets neither is the only one.").
				shaped("HOST:PORT,...", checkBootstrapServers),
			boolKey("controller.quorum.auto.join.enable", "false", "Let this controller become a voter once it has caught up, without klamm quorum add."),
			intKey("controller.quorum.fetch.timeout.ms", "1000", "How long the quorum's leader may be silent before the voters elect another. Each adds a random wait of up to as long again.").atLeast(10),
			intKey("controller.quorum.request.timeout.ms", "2000", "How long to wait for the answer to a request about the metadata log.").atLeast(1),
			intKey("controller.quorum.retry.backoff.ms", "20", "The pause after such a request fails.").atLeast(0),
			intKey("controller.quorum.fetch.max.bytes", "1048576", "The most metadata log in one fetch. The first entry is sent even if it is larger.").atLeast(1),
			intKey("controller.quorum.fetch.snapshot.max.bytes", "1048576", "The size of the pieces in which a metadata snapshot is sent.").atLeast(1),
		}},
		{title: "Brokers and their controller", status: StatusHonoured, keys: []key{
			intKey("broker.heartbeat.interval.ms", "500", "How often a broker tells the controller that it is alive.").atLeast(1),
			intKey("broker.session.timeout.ms", "3000", "How long a broker may be silent before the controller fences it and moves its leaderships. Controllers read it, and it must exceed every broker's heartbeat interval.").atLeast(1),
			intKey("initial.broker.registration.timeout.ms", "60000", "How long a starting broker tries to register before it gives up.").atLeast(1),
			intKey("controller.socket.timeout.ms", "30000", "How long a broker waits for the controller to answer a request.").atLeast(1),
			longKey("socket.connection.setup.timeout.ms", "2000", "How long one attempt to connect to another node may take.").atLeast(1),
			boolKey("controlled.shutdown.enable", "true", "Hand leaderships to other replicas before stopping."),
			boolKey("auto.leader.rebalance.enable", "true", "Hand a partition back to its first replica once that is in sync again. Controllers read it."),
			longKey("leader.imbalance.check.interval.seconds", "300", "How often to look for partitions to hand back.").atLeast(1),
		}},
		{title: "Replication", status: StatusHonoured, keys: []key{
			longKey("replica.lag.time.max.ms", "10000", "How long a follower may go without catching up before it leaves the in-sync set.").atLeast(1),
			intKey("replica.fetch.min.bytes", "1", "The bytes that a follower's fetch waits for."),
			intKey("replica.fetch.wait.max.ms", "500", "The longest that a follower's fetch waits. It must not exceed replica.lag.time.max.ms or replica.socket.timeout.ms.").atLeast(0),
			intKey("replica.fetch.max.bytes", "1048576", "The most data of one partition in a follower's fetch. The first batch is sent even if it is larger.").atLeast(0),
			intKey("replica.fetch.response.max.bytes", "10485760", "The most data of all partitions in a follower's fetch. The first batch is sent even if it is larger.").atLeast(0),
			intKey("replica.fetch.backoff.ms", "1000", "The longest pause after a follower's fetch fails.").atLeast(0),
			intKey("replica.socket.timeout.ms", "30000", "How long a follower waits for its leader to answer.").atLeast(1),
			longKey("replica.high.watermark.checkpoint.interval.ms", "5000", "How often high watermarks are saved.").atLeast(1),
			stringKey("replica.selector.class", unset, "Set to "+rackAwareSelector+" to send a consumer to an in-sync replica whose broker.rack is its client.rack. Otherwise consumers read from leaders.").
				shaped("that class or empty", checkSelector),
			intKey("num.replica.fetchers", "1", "How many fetches from each leader run side by side.").atLeast(1).dynamic(anyScope),
			longKey("leader.replication.throttled.rate", maxLong, "Bytes a second that this node sends to followers outside the in-sync set, for the replicas in a topic's leader.replication.throttled.replicas.").
				atLeast(0).dynamic(anyScope),
			longKey("follower.replication.throttled.rate", maxLong, "Bytes a second that this node fetches while outside the in-sync set, for the replicas in a topic's follower.replication.throttled.replicas.").
				atLeast(0).dynamic(anyScope),
			longKey("replica.alter.log.dirs.io.max.bytes.per.second", maxLong, "Bytes a second that this node copies for all moves between its data directories.").
				atLeast(0).dynamic(anyScope),
			intKey("num.replica.alter.log.dirs.threads", unset, "How many replicas move between data directories at once, up to 256. If unset or below 1, as many as there are directories."),
		}},
		balanceArea(),
		{title: "Compaction", status: StatusHonoured, keys: []key{
			boolKey("log.cleaner.enable", "true", "Compact the logs of this node. While that is off, the other replicas keep their tombstones."),
			intKey("log.cleaner.threads", "1", "How many logs are cleaned at once.").atLeast(0).dynamic(anyScope),
			longKey("log.cleaner.backoff.ms", "15000", "How long after a change the cleaner looks at a log.").atLeast(0).dynamic(anyScope),
			longKey("log.cleaner.dedupe.buffer.size", "134217728", "The most memory for the keys of all logs being cleaned, at 30 bytes a key. A log with more new keys takes several cleanings.").dynamic(anyScope),
			doubleKey("log.cleaner.io.max.bytes.per.second", "1.7976931348623157E308", "Bytes a second that all cleanings together may read and write.").dynamic(anyScope),
		}},
	}
}
