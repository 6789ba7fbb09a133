package sim_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	jobTopic, letterTopic = "jobs", "dlq.jobs"
	// rawGroup's consumers send raw requests, and franzGroup's are franz-go's.
	rawGroup, franzGroup = "raw", "franz"
	sharePartitions      = 2
	queueRounds          = 2
	workersPerPartition  = 3
	shortestLock         = time.Second
)

var (
	jobPartitions   = []sim.Partition{{Topic: jobTopic}, {Topic: jobTopic, Index: 1}}
	letterPartition = sim.Partition{Topic: letterTopic}
)

const (
	redeliveries   = "queues: records delivered again"
	lastDeliveries = "queues: records delivered for the last time"
	missedFetches  = "queues: fetches without a reply"
	deadLetters    = "queues: dead letters"
	abortedJobs    = "queues: aborted records"
	franzJobs      = "queues: records delivered to franz-go"
)

func acknowledgements(verdict sim.Verdict, outcome sim.Outcome) string {
	return fmt.Sprintf("queues: %s %s", [...]string{"acceptances", "releases", "rejections", "renewals"}[verdict-1], outcome)
}

func TestQueuesKeepTheirPromises(t *testing.T) {
	campaign{pattern: "QueuesKeep" + map[bool]string{true: " -tags synctests"}[durableLocks], seeds: 6, scenario: runQueue, exercised: []string{
		acknowledgements(sim.Accept, sim.Confirmed), acknowledgements(sim.Release, sim.Confirmed), acknowledgements(sim.Reject, sim.Confirmed),
		acknowledgements(sim.Renew, sim.Confirmed), acknowledgements(sim.Accept, sim.Refused), acknowledgements(sim.Accept, sim.InDoubt),
		redeliveries, lastDeliveries, missedFetches, deadLetters, abortedJobs, franzJobs,
	}}.run(t)
}

// queue is a cluster whose share groups work through jobTopic.
type queue struct {
	*cluster
	began time.Time
	jobID metadata.ID
	// rules are rawGroup's, and then franzGroup's.
	rules [2]sim.Ruled
	// keys is how many are in use at a time.
	keys int
	// lull keeps rawGroup from fetching.
	lull atomic.Bool
	// done is closed to end the consumers.
	done chan struct{}
}

func runQueue(t *testing.T, seed uint64, history *sim.History, total *tally) {
	q := &queue{began: time.Now(), done: make(chan struct{})}
	// The queue's own partitions are there twice, to draw more of the faults.
	q.cluster = newCluster(t, seed, history, total, []sim.Partition{
		jobPartitions[0], jobPartitions[1], jobPartitions[0], jobPartitions[1], letterPartition,
		{Topic: share.Topic}, {Topic: share.Topic, Index: 1}, groupShard(rawGroup), txnShard(transactionalID),
	})
	q.keys = pick(q.rng, 4, 12)
	for i, name := range []string{rawGroup, franzGroup} {
		rules := sim.Ruled{
			Group: name, Limit: pick(q.rng, 2, 3, 5), Lock: shortestLock,
			Backoff: pick(q.rng, 0, 0, 100*time.Millisecond, 600*time.Millisecond), MaxBackoff: time.Second,
			OrderByKey: q.rng.IntN(2) == 0, ReadCommitted: q.rng.IntN(3) > 0, DeadLetters: q.rng.IntN(3) > 0,
		}
		// Only a dead letter can show what became of a record that franz-go fetched and never returned.
		if name == franzGroup {
			rules.Prefetched, rules.DeadLetters = true, true
		}
		q.rules[i] = rules
	}
	q.run(q.prepare, q.work)
}

func groupShard(id string) sim.Partition {
	return sim.Partition{Topic: group.Topic, Index: coordinator.ShardOf(id, offsetsPartitions)}
}

func txnShard(id string) sim.Partition {
	return sim.Partition{Topic: txn.Topic, Index: coordinator.ShardOf(id, transactionPartitions)}
}

func (q *queue) now() time.Duration { return time.Since(q.began) }

func (q *queue) prepare() bool {
	ok := q.createTopic(jobTopic, int32(len(jobPartitions)), map[string]*string{segmentKey: new(strconv.Itoa(smallestSegment << q.rng.IntN(5)))}) &&
		q.createTopic(letterTopic, 1, map[string]*string{"errors.deadletterqueue.group.enable": new("true")}) &&
		q.createInternalTopic(group.Topic, groupKey) && q.createInternalTopic(txn.Topic, transactionKey) && q.repair()
	if !ok {
		return false
	}
	q.jobID = q.members[0].serving().Image().Topic(jobTopic).ID
	return q.configure(q.rules[0]) && q.configure(q.rules[1]) && q.repair() && q.enrol() && q.createInternalTopic(share.Topic, groupKey)
}

func (q *queue) configure(rules sim.Ruled) bool {
	request := testnode.Set(kmsg.ConfigResourceTypeGroupConfig, rules.Group, "share.auto.offset.reset=earliest")
	for name, value := range map[string]any{
		"share.delivery.count.limit":                rules.Limit,
		"share.record.lock.duration.ms":             rules.Lock.Milliseconds(),
		"share.partition.max.record.locks":          100,
		"share.isolation.level":                     map[bool]string{false: "read_uncommitted", true: "read_committed"}[rules.ReadCommitted],
		"klamm.share.backoff.ms":                    rules.Backoff.Milliseconds(),
		"klamm.share.backoff.max.ms":                rules.MaxBackoff.Milliseconds(),
		"klamm.share.order.by.key":                  rules.OrderByKey,
		"errors.deadletterqueue.topic.name":         map[bool]string{true: letterTopic}[rules.DeadLetters],
		"errors.deadletterqueue.copy.record.enable": true,
	} {
		resource := &request.Resources[0]
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: new(fmt.Sprint(value))})
	}
	return q.admin.insist("configuring "+rules.Group, func() error {
		reply, err := request.RequestWith(q.clients.ctx, q.admin.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(reply.Resources[0].ErrorCode)
	})
}

// enrol has a member join rawGroup and be given every partition, which sets up their state. A fetch needs no more than that.
func (q *queue) enrol() bool {
	c := q.newCaller("founder", q.rng)
	defer c.hangUp()
	request := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: rawGroup, MemberID: c.name, SubscribedTopicNames: []string{jobTopic}}
	return q.admin.insist("joining "+rawGroup, func() error {
		time.Sleep(callBackoff)
		reply, err := c.insist(repairLimit, groupShard(rawGroup), request)
		if err != nil {
			return err
		}
		joined := reply.(*kmsg.ShareGroupHeartbeatResponse)
		request.MemberEpoch = joined.MemberEpoch
		if a := joined.Assignment; a == nil || len(a.TopicPartitions) == 0 || len(a.TopicPartitions[0].Partitions) < len(jobPartitions) {
			return fmt.Errorf("the assignment is %+v", a)
		}
		return nil
	})
}

// deposeWithBacklog cuts off a leader that has records to hand out, and consumers who come for them once its successor has done so.
func (q *queue) deposeWithBacklog() {
	q.lull.Store(true)
	time.Sleep(2 * time.Second)
	index := q.indexOf(pick(q.rng, jobPartitions...))
	leader := q.replicasOf(index)[0]
	q.cut([]*member{leader}, bothPlanes, pick(q.rng, bothWays, bothWays, outward, inward))
	await(q.session+3*time.Second, func() bool { return q.replicasOf(index)[0] != leader })
	q.lull.Store(false)
	time.Sleep(2 * time.Second)
}

func (q *queue) work(giveUp *time.Timer) {
	giveUp.Stop()
	var writing, consuming sync.WaitGroup
	writing.Go(q.newSupplier("plain").writePlain)
	writing.Go(q.newSupplier(transactionalID).writeTransactions)
	for i := range workersPerPartition * len(jobPartitions) {
		consuming.Go(q.newWorker(i).run)
	}
	ctx, cancel := context.WithCancel(context.Background())
	for i := range 2 {
		dice := q.fork()
		consuming.Go(func() { q.consume(ctx, fmt.Sprint(franzGroup, i), dice) })
	}
	whole := true
	for round := 0; round < queueRounds && whole; round++ {
		q.sleepUpTo(2 * time.Second)
		if q.rng.IntN(3) == 0 {
			q.administer()
		}
		for range pick(q.rng, 1, 2, 2) {
			if q.rng.IntN(4) == 0 {
				q.deposeWithBacklog()
			} else {
				pick(q.rng, plots...)(q.cluster)
			}
		}
		whole = q.repair()
	}
	giveUp.Reset(repairLimit)
	close(q.clients.winding)
	writing.Wait()
	q.asking.Wait()
	if giveUp.Reset(4 * repairLimit); whole && q.repair() {
		q.observeSideTopics()
		q.audit()
	}
	close(q.done)
	cancel()
	consuming.Wait()
}
