package config

import (
	"log/slog"
	"strconv"
)

const defaultRequestMemoryBytes = 256 << 20

func (s *Static) newBroker(ls layers) *Broker {
	r := ls.brokerReader()

	// Setting a socket buffer turns off the kernel's tuning, which does better
	// than Kafka's default.
	socketBuffer := func(name string) int {
		if _, set := s.values[name]; !set {
			return 0
		}
		return max(r.int(name), 0)
	}
	requestMemory := r.int64("queued.max.request.bytes")
	if requestMemory <= 0 {
		requestMemory = defaultRequestMemoryBytes
	}
	// These values passed their key's check.
	voters, _ := parseVoters(r("controller.quorum.voters"))
	var bootstrapServers []string
	if len(voters) == 0 {
		bootstrapServers = splitList(r("controller.quorum.bootstrap.servers"))
	}
	exceptions, _ := parseAddressLimits(r("max.connections.per.ip.overrides"))
	var level slog.Level
	_ = level.UnmarshalText([]byte(r("klamm.log.level")))

	return &Broker{
		NodeID:       s.nodeID,
		ClusterID:    r("cluster.id"),
		Rack:         r("broker.rack"),
		KeysFile:     r(keysFileKey),
		LogDirs:      s.logDirs,
		MetadataDir:  s.metadataDir,
		Cordoned:     cordonedDirs(r(CordonedKey)),
		Listeners:    ls.secure(s.listeners),
		HTTPListener: r("klamm.http.listener"),
		HTTPSecurity: r("klamm.http.security.listener"),
		HTTPHosts:    splitList(r("klamm.http.hosts")),
		Profiling:    r.bool("klamm.http.profiling"),
		LogLevel:     level,
		Audit:        newAudit(r),
		LogJSON:      r("klamm.log.format") == "json",

		IsBroker:            hasRole(r("process.roles"), roleBroker),
		IsController:        hasRole(r("process.roles"), roleController),
		Voters:              voters,
		BootstrapServers:    bootstrapServers,
		InterBrokerListener: s.interBroker,
		ControllerListener:  s.controllerListener,
		ToBrokers:           ls.newPeerClient(s.interBroker, interBrokerMechanismKey),
		ToControllers:       ls.newPeerClient(s.controllerListener, controllerMechanismKey),
		Quorum:              newQuorumSettings(r),

		HeartbeatInterval:       r.millis("broker.heartbeat.interval.ms"),
		SessionTimeout:          r.millis("broker.session.timeout.ms"),
		RegistrationTimeout:     r.millis("initial.broker.registration.timeout.ms"),
		ControllerTimeout:       r.millis("controller.socket.timeout.ms"),
		DialTimeout:             r.millis("socket.connection.setup.timeout.ms"),
		ControlledShutdown:      r.bool("controlled.shutdown.enable"),
		AutoLeaderRebalance:     r.bool("auto.leader.rebalance.enable"),
		LeaderRebalanceInterval: r.seconds("leader.imbalance.check.interval.seconds"),
		Replication:             newReplicationSettings(r),
		Balance:                 newBalanceSettings(r),
		Access:                  newAccess(r),
		Quotas:                  ls.newQuotaSettings(s.listeners),
		Tier:                    newTierSettings(r),
		Cleaner:                 newCleanerSettings(r),
		Users:                   newUserSettings(r),
		Groups:                  newGroupSettings(r),
		Shares:                  s.newShareSettings(r),
		Transactions:            s.newTransactionSettings(r),
		OffsetsTopic:            s.newInternalTopic(r, "offsets.topic."),

		AutoCreateTopics:         r.bool("auto.create.topics.enable"),
		DeleteTopicEnable:        r.bool("delete.topic.enable"),
		NumPartitions:            r.int32("num.partitions"),
		DefaultReplicationFactor: r.int16("default.replication.factor"),
		PartitionPageLimit:       r.int32("max.request.partition.size.limit"),

		MaxRequestBytes:           r.int32("socket.request.max.bytes"),
		RequestMemoryBytes:        max(requestMemory, r.int64("socket.request.max.bytes")),
		SocketSendBufferBytes:     socketBuffer("socket.send.buffer.bytes"),
		SocketReceiveBufferBytes:  socketBuffer("socket.receive.buffer.bytes"),
		MaxConnections:            r.int("max.connections"),
		MaxConnectionsPerIP:       r.int("max.connections.per.ip"),
		MaxConnectionsPerIPExcept: exceptions,
		ConnectionMaxIdle:         r.millis("connections.max.idle.ms"),
		ConnectionMaxStall:        r.millis("klamm.connections.max.stall.ms"),
		ConnectionMaxLogin:        r.millis("klamm.connections.max.login.ms"),
		MaxLogins:                 r.int("klamm.connections.max.logins"),

		FetchMaxBytes:        r.int32("fetch.max.bytes"),
		FetchSessionSlots:    r.int("max.incremental.fetch.session.cache.slots"),
		MaxDecompressedBytes: r.int("klamm.decompressed.max.bytes"),

		RetentionCheckInterval:    r.millis("log.retention.check.interval.ms"),
		CheckpointInterval:        r.millis("log.flush.offset.checkpoint.interval.ms"),
		ProducerIDExpiration:      r.millis("producer.id.expiration.ms"),
		ProducerIDExpirationCheck: r.millis("producer.id.expiration.check.interval.ms"),
		RecoveryThreads:           r.int("num.recovery.threads.per.data.dir"),
		MaxOpenFiles:              r.int("klamm.open.files.max"),
		ScrubBytesPerSecond:       r.int64("klamm.scrub.bytes.per.second"),
		ScrubInterval:             r.millis("klamm.scrub.interval.ms"),
		MetadataSnapshotBytes:     r.int64("metadata.log.max.record.bytes.between.snapshots"),
	}
}

func newQuorumSettings(r reader) QuorumSettings {
	return QuorumSettings{
		AutoJoin:           r.bool("controller.quorum.auto.join.enable"),
		ElectionTimeout:    r.millis("controller.quorum.fetch.timeout.ms"),
		RequestTimeout:     r.millis("controller.quorum.request.timeout.ms"),
		RetryBackoff:       r.millis("controller.quorum.retry.backoff.ms"),
		FetchMaxBytes:      r.int("controller.quorum.fetch.max.bytes"),
		SnapshotChunkBytes: r.int("controller.quorum.fetch.snapshot.max.bytes"),
	}
}

func newReplicationSettings(r reader) ReplicationSettings {
	moveThreads, _ := strconv.Atoi(r("num.replica.alter.log.dirs.threads")) // It is 0 if unset.
	return ReplicationSettings{
		MaxLag:                r.millis("replica.lag.time.max.ms"),
		FetchWait:             r.millis("replica.fetch.wait.max.ms"),
		FetchBackoff:          r.millis("replica.fetch.backoff.ms"),
		SocketTimeout:         r.millis("replica.socket.timeout.ms"),
		CheckpointInterval:    r.millis("replica.high.watermark.checkpoint.interval.ms"),
		FetchMinBytes:         r.int("replica.fetch.min.bytes"),
		FetchMaxBytes:         r.int("replica.fetch.max.bytes"),
		FetchResponseMaxBytes: r.int("replica.fetch.response.max.bytes"),
		Fetchers:              r.int("num.replica.fetchers"),
		RackAwareReads:        r("replica.selector.class") == rackAwareSelector,
		LeaderThrottle:        r.int64("leader.replication.throttled.rate"),
		FollowerThrottle:      r.int64("follower.replication.throttled.rate"),
		MoveThrottle:          r.int64("replica.alter.log.dirs.io.max.bytes.per.second"),
		MoveThreads:           moveThreads,
	}
}
