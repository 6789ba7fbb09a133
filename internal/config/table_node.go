package config

import "math"

// nodeAreas lists the keys behind Broker, and those that identify the node.
func nodeAreas() []area {
	return []area{
		{title: "The node", status: StatusHonoured, keys: []key{
			intKey("node.id", "1", "The number of this node in its cluster.").atLeast(0),
			intKey("broker.id", "-1", "Another name for node.id. If both are set they must agree.").atLeast(-1),
			stringKey("cluster.id", unset, "The id to found the cluster with. If unset, a random one is made at the first start.").
				shaped("up to 255 bytes", checkLabel).unlisted(),
			stringKey("broker.rack", unset, "The rack or zone of this node. The replicas of a partition are spread over racks.").shaped("up to 255 bytes", checkLabel),
			listKey("process.roles", "broker,controller", "What this node does. A broker stores partitions and serves clients; a controller keeps the cluster's metadata.").
				oneOf(roleBroker, roleController).shaped("or both", checkRoles),
			listKey("log.dirs", unset, "The data directories, one for each disk, made if missing. A relative path starts from the working directory.").
				shaped("up to 256 paths", checkDataDirs),
			listKey("log.dir", "./klamm-data", "The data directories, if log.dirs is unset.").shaped("up to 256 paths", checkDataDirs),
			stringKey("metadata.log.dir", unset, "Where metadata is kept. If unset, it is the data directory that has it, and on a new node the first."),
			listKey(CordonedKey, "", "The data directories that take no new replicas, or * for all. A broker with no other is given none.").dynamic(nodeOnly),
			stringKey("klamm.log.level", "info", "The least severe messages that the node logs.").
				oneOf("debug", "info", "warn", "error").anyCase().dynamic(anyScope),
			stringKey("klamm.log.format", "text", "The form of the node's log lines.").oneOf("text", "json").anyCase(),
		}},
		{title: "Listeners", status: StatusHonoured, keys: []key{
			listKey("listeners", "PLAINTEXT://127.0.0.1:9092", "Where the node accepts connections. An empty host means every interface, and port 0 any free port.").
				shaped("NAME://HOST:PORT,...", checkEndpoints),
			listKey("advertised.listeners", unset, "The addresses that clients are told to dial. A listener left out is advertised as it is bound, with the machine's host name in place of a wildcard.").
				shaped("NAME://HOST:PORT,...", checkEndpoints),
			listKey("controller.listener.names", "", "Which listeners serve the controller and not clients. Every node of a cluster sets it, though only controllers have such a listener. A lone node needs none, but a listener named CONTROLLER must be listed.").
				shaped("NAME,...", checkListenerNames),
			stringKey("inter.broker.listener.name", unset, "The listener on which brokers reach each other. If unset, the one named PLAINTEXT, or else the first that serves clients."),
			stringKey("listener.security.protocol.map", "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
				"The protocol of each listener name: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.").
				shaped("NAME:PROTOCOL,...", checkProtocolMap),
			stringKey("klamm.http.listener", "", "Where to serve the console, /metrics, /healthz and /readyz. Empty means nowhere.").
				shaped("HOST:PORT", checkOptionalAddress),
			stringKey("klamm.http.security.listener", "", "The listener whose TLS and users [the HTTP side](security.md#the-http-side) has, or `none`. Empty means the best secured of those that serve clients."),
			listKey("klamm.http.hosts", "", "Further names under which [the console](console.md#addresses) answers, such as a proxy's. IP addresses, localhost and the listeners' names need no entry.").
				shaped("HOST,...", checkHosts),
			boolKey("klamm.http.profiling", "false", "Also serve Go's profiles under /debug/pprof/, and sample waits for locks and channels."),
		}},
		{title: "Connections and requests", status: StatusHonoured, keys: []key{
			intKey("max.connections", maxInt, "Most open connections on the node. Controller listeners are exempt from this limit and those by address.").atLeast(0).dynamic(anyScope).byListener(),
			intKey("max.connections.per.ip", maxInt, "Most open connections from one address. 0 admits only the addresses in max.connections.per.ip.overrides.").
				atLeast(0).dynamic(anyScope),
			stringKey("max.connections.per.ip.overrides", "", "Limits for single addresses, in place of max.connections.per.ip. The only host name allowed is localhost.").
				shaped("IP:COUNT,...", checkAddressLimits).dynamic(anyScope),
			longKey("connections.max.idle.ms", "600000", "How long a connection may sit between requests before it is closed. Negative means for ever.").
				shaped("not 0", checkNotZero),
			longKey("klamm.connections.max.stall.ms", "30000", "How long a half-sent request or a half-read reply may make no progress before its connection is closed.").
				atLeast(1).dynamic(anyScope),
			intKey("socket.send.buffer.bytes", "102400", "The send buffer of each socket. Unless this is set to a positive value, the kernel sizes it."),
			intKey("socket.receive.buffer.bytes", "102400", "The receive buffer of each socket. Unless this is set to a positive value, the kernel sizes it."),
			intKey("socket.request.max.bytes", "104857600", "The largest request. A larger one costs its sender the connection.").atLeast(1),
			longKey("queued.max.request.bytes", "-1", "Memory for all requests in progress; when it runs out, the node stops reading. -1 or 0 means 256 MiB. It is raised to socket.request.max.bytes if below."),
			intKey("klamm.decompressed.max.bytes", "268435456", "The most that the records of one compressed batch may expand to.").atLeast(1).dynamic(anyScope),
			intKey("fetch.max.bytes", "57671680", "The most data in one fetch reply, whatever the client asks for. The first batch is sent even if it is larger.").atLeast(1024),
			intKey("max.incremental.fetch.session.cache.slots", "1000", "Most fetch sessions. Clients without one name every partition in every fetch.").atLeast(0),
			intKey("max.request.partition.size.limit", "2000", "Most partitions in one page of a DescribeTopicPartitions reply.").atLeast(1),
		}},
		{title: "Creating and deleting topics", status: StatusHonoured, keys: []key{
			boolKey("auto.create.topics.enable", "true", "Create a topic when a client asks about it and allows this."),
			boolKey("delete.topic.enable", "true", "Let clients delete topics."),
			intKey("num.partitions", "1", "Partitions of a topic that is created without a count.").atLeast(1),
			intKey("default.replication.factor", "1", "Replicas of a topic that is created without a count.").between(1, math.MaxInt16),
		}},
		{title: "Storage", status: StatusHonoured, keys: []key{
			longKey("log.retention.check.interval.ms", "300000", "How often to look for segments that are past their retention.").atLeast(1),
			intKey("log.flush.offset.checkpoint.interval.ms", "60000", "How often to record how far each log is synced. Recovery scans from there.").atLeast(1),
			intKey("num.recovery.threads.per.data.dir", "2", "How many logs are opened and recovered at once.").atLeast(1).dynamic(anyScope),
			intKey("producer.id.expiration.ms", "86400000", "How long a partition remembers a silent producer, and so can spot its duplicates.").atLeast(1).dynamic(anyScope),
			intKey("producer.id.expiration.check.interval.ms", "600000", "How often to look for producers to forget.").atLeast(1).unlisted(),
			longKey("metadata.log.max.record.bytes.between.snapshots", "20971520", "How much metadata log is written before it is replaced by a snapshot.").atLeast(1),
			intKey("klamm.open.files.max", "0", "Most log files kept open. 0 derives it from the process's limit.").atLeast(0),
			longKey("klamm.scrub.bytes.per.second", "4194304", "How fast stored batches are read back in the background to verify their checksums. 0 turns this off.").
				atLeast(0).dynamic(anyScope),
			longKey("klamm.scrub.interval.ms", "604800000", "How often stored batches are verified again.").atLeast(1).dynamic(anyScope),
		}},
	}
}
