package sim_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const dataDir = "/var/klamm"

// layout is the shape and the settings of one seed's cluster.
type layout struct {
	// Nodes count from 1. The first of them vote, and the last are brokers.
	nodes, voters, brokers int
	replicas, minInSync    int
	durability             string
	session, lag           time.Duration
	// nearestReplica has the consumer read from followers.
	nearestReplica bool
	// encrypted has every node encrypt its disk.
	encrypted bool
	// tuning is the same on every node.
	tuning []config.Override
}

func drawLayout(rng *rand.Rand) layout {
	l := layout{
		nodes: 3, voters: 3, brokers: 3, replicas: 3, minInSync: 2,
		durability:     pick(rng, "replicated", "replicated", "auto", "fsync"),
		session:        pick(rng, 1500*time.Millisecond, 2*time.Second),
		lag:            pick(rng, time.Second, 2*time.Second, 4*time.Second),
		nearestReplica: rng.IntN(4) == 0,
	}
	switch rng.IntN(16) {
	case 0:
		l.nodes, l.voters, l.brokers = 5, 5, 5
		if rng.IntN(2) == 0 {
			l.replicas, l.minInSync = 4, 3
		}
	case 1, 2:
		l.nodes, l.brokers = 4, 4
	case 3, 4:
		l.nodes = 6
	case 5:
		l.replicas, l.minInSync = pick(rng, 2, 3), 1
	}
	l.tuning = []config.Override{
		{Key: "metadata.log.max.record.bytes.between.snapshots", Value: pick(rng, "600", "3000", "1000000")},
		{Key: "controller.quorum.fetch.snapshot.max.bytes", Value: pick(rng, "200", "1048576")},
		{Key: "log.flush.offset.checkpoint.interval.ms", Value: pick(rng, "2000", "60000", "60000")},
		{Key: "replica.high.watermark.checkpoint.interval.ms", Value: pick(rng, "500", "5000")},
		{Key: "replica.fetch.max.bytes", Value: pick(rng, "600", "1048576", "1048576")},
		{Key: "leader.imbalance.check.interval.seconds", Value: pick(rng, "3", "300")},
		{Key: "log.segment.delete.delay.ms", Value: pick(rng, "0", "60000")},
		{Key: "log.index.interval.bytes", Value: pick(rng, "1", "4096")},
		{Key: "klamm.scrub.interval.ms", Value: pick(rng, "3000", "604800000")},
		{Key: "klamm.open.files.max", Value: pick(rng, "4", "100")},
		{Key: "log.cleaner.backoff.ms", Value: pick(rng, "300", "1000")},
		{Key: "log.cleaner.min.cleanable.ratio", Value: pick(rng, "0.01", "0.01", "0.3")},
		{Key: "log.cleaner.delete.retention.ms", Value: pick(rng, "100", "1000")},
		{Key: "group.initial.rebalance.delay.ms", Value: pick(rng, "0", "500")},
		{Key: "group.consumer.assignment.interval.ms", Value: pick(rng, "0", "1000")},
		{Key: "offsets.commit.timeout.ms", Value: pick(rng, "500", "5000")},
		{Key: "offsets.retention.check.interval.ms", Value: pick(rng, "2000", "600000")},
	}
	return l
}

func (l layout) votes(id int32) bool    { return int(id) <= l.voters }
func (l layout) isBroker(id int32) bool { return int(id) > l.nodes-l.brokers }

// A machine has two addresses, so that a fault can stop replication and spare the quorum, or the reverse.
func dataIP(id int32) string    { return fmt.Sprint("10.0.0.", id) }
func controlIP(id int32) string { return fmt.Sprint(controlNet, id) }

const controlNet = "10.0.1."

func (l layout) settings(id int32) (*config.Static, error) {
	var roles, listeners, voters []string
	if l.isBroker(id) {
		roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+dataIP(id)+":9092")
	}
	if l.votes(id) {
		roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+controlIP(id)+":9093")
	}
	for voter := int32(1); l.votes(voter); voter++ {
		voters = append(voters, fmt.Sprintf("%d@%s:9093", voter, controlIP(voter)))
	}
	millis := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	overrides := append([]config.Override{
		{Key: "node.id", Value: fmt.Sprint(id)},
		{Key: "process.roles", Value: strings.Join(roles, ",")},
		{Key: "listeners", Value: strings.Join(listeners, ",")},
		{Key: "controller.listener.names", Value: "CONTROLLER"},
		{Key: "controller.quorum.voters", Value: strings.Join(voters, ",")},
		{Key: "log.dirs", Value: dataDir},
		{Key: "auto.create.topics.enable", Value: "false"},
		{Key: "klamm.durability", Value: l.durability},
		{Key: "min.insync.replicas", Value: strconv.Itoa(l.minInSync)},
		{Key: "broker.session.timeout.ms", Value: millis(l.session)},
		{Key: "replica.lag.time.max.ms", Value: millis(l.lag)},
		{Key: "offsets.topic.num.partitions", Value: strconv.Itoa(offsetsPartitions)},
		{Key: "offsets.topic.replication.factor", Value: strconv.Itoa(l.replicas)},
		{Key: "transaction.state.log.num.partitions", Value: strconv.Itoa(transactionPartitions)},
		{Key: "transaction.state.log.replication.factor", Value: strconv.Itoa(l.replicas)},
		{Key: "transaction.state.log.min.isr", Value: strconv.Itoa(l.minInSync)},
		{Key: "transaction.abort.timed.out.transaction.cleanup.interval.ms", Value: millis(overdueSearch)},
		{Key: "group.min.session.timeout.ms", Value: millis(groupSession)},
		{Key: "group.consumer.min.session.timeout.ms", Value: millis(groupSession)},
		{Key: "group.consumer.session.timeout.ms", Value: millis(groupSession)},
		{Key: "group.consumer.min.heartbeat.interval.ms", Value: millis(groupHeartbeat)},
		{Key: "group.consumer.heartbeat.interval.ms", Value: millis(groupHeartbeat)},
		{Key: "group.share.min.session.timeout.ms", Value: millis(groupSession)},
		{Key: "group.share.session.timeout.ms", Value: millis(groupSession)},
		{Key: "group.share.min.heartbeat.interval.ms", Value: millis(groupHeartbeat)},
		{Key: "group.share.heartbeat.interval.ms", Value: millis(2 * groupHeartbeat)},
		{Key: "group.share.min.record.lock.duration.ms", Value: millis(shortestLock)},
		{Key: "share.coordinator.state.topic.num.partitions", Value: strconv.Itoa(sharePartitions)},
		{Key: "share.coordinator.state.topic.replication.factor", Value: strconv.Itoa(l.replicas)},
		{Key: "share.coordinator.state.topic.min.isr", Value: strconv.Itoa(l.minInSync)},
		{Key: "share.coordinator.state.topic.prune.interval.ms", Value: "3000"},
		{Key: "share.coordinator.cold.partition.snapshot.interval.ms", Value: "4000"},
		{Key: "share.coordinator.snapshot.update.records.per.snapshot", Value: "20"},
	}, l.tuning...)
	overrides = append(overrides, encryption(l.encrypted))
	if l.nearestReplica {
		overrides = append(overrides,
			config.Override{Key: "broker.rack", Value: rack(id)},
			config.Override{Key: "replica.selector.class", Value: "org.apache.kafka.common.replica.RackAwareReplicaSelector"})
	}
	return config.Load(config.Sources{Overrides: overrides})
}

func rack(id int32) string { return fmt.Sprint("rack", id) }
