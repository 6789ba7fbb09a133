package config

import (
	"math"
	"strings"
	"testing"
	"time"
)

// The three shapes of node, set as in the files that come with Apache Kafka.
const (
	brokerFile = `process.roles=broker
node.id=2
controller.quorum.bootstrap.servers=localhost:9093
listeners=PLAINTEXT://localhost:9092
inter.broker.listener.name=PLAINTEXT
controller.listener.names=CONTROLLER
`
	controllerFile = `process.roles=controller
controller.quorum.bootstrap.servers=localhost:9093
listeners=CONTROLLER://:9093
advertised.listeners=CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
`
	combinedFile = `controller.quorum.voters=1@a:9093, 2@[::1]:9093
listeners=PLAINTEXT://:9092,CONTROLLER://:9093
controller.listener.names=CONTROLLER
`
	twoClientListeners = "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT\nlisteners=A://:1,"
)

func TestRoles(t *testing.T) {
	type shape struct {
		broker, controller bool
		voters             []Voter
		bootstrap          []string
		interBroker        string
	}
	local, voters := []string{"localhost:9093"}, []Voter{{1, "a:9093"}, {2, "[::1]:9093"}}
	for text, want := range map[string]shape{
		"":             {true, true, nil, nil, "PLAINTEXT"},
		brokerFile:     {true, false, nil, local, "PLAINTEXT"},
		controllerFile: {false, true, nil, local, ""},
		combinedFile:   {true, true, voters, nil, "PLAINTEXT"},

		combinedFile + "controller.quorum.bootstrap.servers=b:1": {true, true, voters, nil, "PLAINTEXT"},
		controllerFile + "inter.broker.listener.name=PLAINTEXT":  {false, true, nil, local, ""},
		brokerFile + "broker.heartbeat.interval.ms=5000":         {true, false, nil, local, "PLAINTEXT"},

		twoClientListeners + "B://:2":                               {true, true, nil, nil, "A"},
		twoClientListeners + "PLAINTEXT://:2":                       {true, true, nil, nil, "PLAINTEXT"},
		twoClientListeners + "B://:2\ninter.broker.listener.name=b": {true, true, nil, nil, "B"},
	} {
		b := mustLoad(t, Sources{File: writeFile(t, text)}).Resolve(Dynamic{}).Broker()
		equal(t, text, shape{b.IsBroker, b.IsController, b.Voters, b.BootstrapServers, b.InterBrokerListener}, want)
	}
}

func TestClusterFaultsAreReportedOnce(t *testing.T) {
	for _, c := range [][2]string{
		{"process.roles=", "must be broker, controller or"},
		{"process.roles=worker", "must be one of broker, controller"},
		{"controller.quorum.voters=a:1", "ID@HOST:PORT"},
		{"controller.quorum.voters=-1@a:1", "ID@HOST:PORT"},
		{"controller.quorum.voters=1@a:1,1@b:1", "lists node 1 twice"},
		{"controller.quorum.voters=1@a:1,2@A:1", "the same address"},
		{"controller.quorum.voters=2@a:1", "must be among the voters"},
		{"controller.quorum.voters=1@a:1,2@b:1", "must name the controllers' listener"},
		{"controller.quorum.bootstrap.servers=a:1,b:1", "must name the controllers' listener"},
		{"controller.quorum.bootstrap.servers=a:1,b", "HOST:PORT"},
		{combinedFile + "controller.quorum.voters=1@a:1,2@0.0.0.0:1", "cannot be dialled"},
		{combinedFile + "listeners=PLAINTEXT://:1", "could not reach this controller"},
		{combinedFile + "inter.broker.listener.name=CONTROLLER", "not a controller's"},
		{brokerFile + "controller.quorum.voters=2@a:1", "among the voters, but process.roles lacks controller"},
		{brokerFile + "controller.quorum.bootstrap.servers=", "must find its controllers"},
		{brokerFile + "controller.quorum.bootstrap.servers=a:0", "cannot be dialled"},
		{brokerFile + "controller.listener.names=", "must name the controllers' listener"},
		{brokerFile + "listeners=PLAINTEXT://:1,CONTROLLER://:2", "CONTROLLER is a controller's listener"},
		{brokerFile + "security.inter.broker.protocol=PLAINTEXT", "set only one"},
		{controllerFile + "listeners=PLAINTEXT://:1,CONTROLLER://:2", "serves no clients"},
		{"replica.lag.time.max.ms=499", "f:1: replica.lag.time.max.ms=499: replica.fetch.wait.max.ms (500) must not exceed"},
		{"replica.socket.timeout.ms=499", "must not exceed replica.socket.timeout.ms"},
		{"broker.heartbeat.interval.ms=3000", "broker.session.timeout.ms (3000) must exceed"},
		{"replica.selector.class=com.example.Nearest", "no Java plugins"},
	} {
		_, err := Load(Sources{File: writeFile(t, c[0])})
		errorHas(t, err, c[1])
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("one fault is reported as several:\n%v", err)
		}
	}
}

func TestReplicationSettings(t *testing.T) {
	b := resolve(t, Dynamic{Cluster: overrides("num.replica.fetchers=3"), Node: overrides("leader.replication.throttled.rate=7")},
		"replica.selector.class="+leaderSelector, "leader.imbalance.check.interval.seconds="+maxLong).Broker()
	equal(t, "replication", b.Replication, ReplicationSettings{
		MaxLag: 10 * time.Second, FetchWait: 500 * time.Millisecond, FetchBackoff: time.Second,
		SocketTimeout: 30 * time.Second, CheckpointInterval: 5 * time.Second,
		FetchMinBytes: 1, FetchMaxBytes: 1 << 20, FetchResponseMaxBytes: 10 << 20, Fetchers: 3,
		LeaderThrottle: 7, FollowerThrottle: math.MaxInt64, MoveThrottle: math.MaxInt64,
	})
	equal(t, "rebalance interval", b.LeaderRebalanceInterval, Forever)
}

func TestThrottledReplicas(t *testing.T) {
	s := resolve(t, Dynamic{})
	for value, want := range map[string][3]bool{
		"": {}, "*": {true, true, true}, "0:1, 2:3,": {true, false, true}, "4294967296:1,1:0": {false, true, false},
	} {
		set := s.Topic(overrides("follower.replication.throttled.replicas=" + value)).FollowerThrottled
		equal(t, value, [3]bool{set.Has(0, 1), set.Has(1, 0), set.Has(2, 3)}, want)
	}
}

func TestAgreedDefaults(t *testing.T) {
	of := func(t *Topic) AgreedDefaults { return AgreedDefaults{t.MinInSyncReplicas, t.Durability} }
	own, agreed := AgreedDefaults{2, DurabilityReplicated}, AgreedDefaults{3, DurabilityFsync}
	dynamic := overrides("min.insync.replicas=1", "klamm.durability=auto")
	static := resolve(t, Dynamic{}, "min.insync.replicas=2", "klamm.durability=replicated").static

	equal(t, "nothing agreed", of(static.Resolve(Dynamic{Node: dynamic}).Topic(nil)), own)
	s := static.Resolve(Dynamic{Agreed: agreed, Node: dynamic})
	equal(t, "agreed", of(s.Topic(nil)), agreed)
	equal(t, "own defaults", static.Defaults(), own)
	equal(t, "a topic's", of(s.Topic(dynamic)), AgreedDefaults{1, DurabilityAuto})
	equal(t, "the cluster's", of(static.Resolve(Dynamic{Agreed: agreed, Cluster: dynamic}).Topic(nil)), AgreedDefaults{1, DurabilityAuto})
	errorHas(t, s.Validate(ScopeNode, overrides("klamm.durability=fsync")), "only for the cluster")

	equal(t, "a flush count of 1", resolve(t, Dynamic{}, "log.flush.interval.messages=1").static.Defaults(), AgreedDefaults{1, DurabilityFsync})
	s = resolve(t, Dynamic{Cluster: overrides("log.flush.interval.messages=1"), Node: overrides("log.flush.interval.messages=9")})
	equal(t, "under one node's flush count", s.Topic(nil).Durability, DurabilityFsync)

	s = resolve(t, Dynamic{Agreed: AgreedDefaults{1, DurabilityAuto}})
	equal(t, "described", show(s.DescribeTopic(nil), "min.insync.replicas"), "1 INT DEFAULT_CONFIG min.insync.replicas=1@5")
}
