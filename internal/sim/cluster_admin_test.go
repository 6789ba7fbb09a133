package sim_test

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sim"
)

const adminTimeout = 2 * time.Second

// administer asks a broker for a change, which faults may well defeat, and does not wait for it.
func (c *cluster) administer() {
	index := c.anyWatched()
	switch c.rng.IntN(10) {
	case 0, 1, 2:
		c.reassign(index, c.drawReplicas())
	case 3:
		c.reassign(index, c.drawReplicas())
		c.sleepUpTo(pick(c.rng, 30*time.Millisecond, 500*time.Millisecond))
		c.reassign(index, nil)
	case 4, 5:
		c.electPreferred()
	case 6:
		if index := c.rng.Int32N(steadyPartitions); c.watched[index].Topic == steadyTopic {
			c.release(index)
		}
	case 7, 8:
		c.createSideTopic()
	default:
		c.takeProducerID()
	}
}

func (c *cluster) drawReplicas() (ids []int32) {
	count := pick(c.rng, c.replicas, max(c.replicas-1, c.minInSync))
	for _, m := range c.shuffled() {
		if c.isBroker(m.id) && len(ids) < count {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// send makes one attempt at a request, and counts it if the error code that code finds in the reply is none.
func send[R kmsg.Response](c *cluster, to *member, what string, request kmsg.Request, code func(R) int16) {
	c.note("asking node %d for a %s: %+v", to.id, what, request)
	c.asking.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
		defer cancel()
		reply, err := c.broker(to.id).Request(ctx, request)
		if err == nil {
			err = kerr.ErrorForCode(code(reply.(R)))
		}
		if c.note("the %s: %v", what, err); err == nil {
			c.tally.add("admin: "+what, 1)
		}
	})
}

func (c *cluster) anyBroker() *member { return pick(c.rng, c.members[c.nodes-c.brokers:]...) }

// reassign cancels a reassignment if replicas is nil.
func (c *cluster) reassign(index int32, replicas []int32) {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: c.watched[index].Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: c.watched[index].Index, Replicas: replicas}},
	}}
	what := "reassignment"
	if replicas == nil {
		what = "cancelled reassignment"
	}
	send(c, c.anyBroker(), what, request, func(r *kmsg.AlterPartitionAssignmentsResponse) int16 {
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return r.Topics[0].Partitions[0].ErrorCode
	})
}

func (c *cluster) electPreferred() {
	send(c, c.anyBroker(), "preferred election", kmsg.NewPtrElectLeadersRequest(), func(r *kmsg.ElectLeadersResponse) int16 { return r.ErrorCode })
}

// release deletes most of what the consumer has read, so that lagging followers fall behind the log's start.
func (c *cluster) release(index int32) {
	before := max(c.clients.consumed[index].Load()-c.rng.Int64N(8), 0)
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.TimeoutMillis = int32(adminTimeout.Milliseconds() / 2)
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic: steadyTopic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: index, Offset: before}},
	}}
	c.history.Add(sim.Released{Partition: c.watched[index], Before: before})
	send(c, c.replicasOf(index)[0], "deletion of records", request, func(r *kmsg.DeleteRecordsResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
}

func (c *cluster) takeProducerID() {
	send(c, c.anyBroker(), "producer id", kmsg.NewPtrInitProducerIDRequest(), func(r *kmsg.InitProducerIDResponse) int16 {
		if r.ErrorCode == 0 {
			c.history.Add(sim.Issued{ProducerID: r.ProducerID})
		}
		return r.ErrorCode
	})
}

// createSideTopic makes a topic that nobody uses, and that must exist at the end if it is acknowledged.
func (c *cluster) createSideTopic() {
	name := fmt.Sprint("side", c.rng.Uint32())
	request := kmsg.NewPtrCreateTopicsRequest()
	request.TimeoutMillis = int32(adminTimeout.Milliseconds() / 2)
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: int16(c.minInSync)}}
	send(c, c.anyBroker(), "new topic", request, func(r *kmsg.CreateTopicsResponse) int16 {
		if r.Topics[0].ErrorCode == 0 {
			c.history.Add(sim.Changed{Fact: name, Value: metadata.ID(r.Topics[0].TopicID).String()})
		}
		return r.Topics[0].ErrorCode
	})
}

// observeSideTopics writes down what each node shows of the topics that were acknowledged.
func (c *cluster) observeSideTopics() {
	for _, e := range c.history.Events() {
		created, ok := e.(sim.Changed)
		if !ok {
			continue
		}
		for _, m := range c.members {
			seen := sim.Observed{Fact: created.Fact}
			if t := m.serving().Image().Topic(created.Fact); t != nil {
				seen.Value = t.ID.String()
			}
			c.history.Add(seen)
		}
	}
}

func (c *cluster) createTopics() bool {
	return c.createTopic(steadyTopic, steadyPartitions, map[string]*string{segmentKey: new(strconv.Itoa(smallestSegment << c.rng.IntN(5)))}) &&
		c.createTopic(tableTopic, tablePartitions, c.tableConfigs()) && c.createTopic(workTopic, workPartitions, nil) &&
		c.createInternalTopic(group.Topic, groupKey)
}

func (c *cluster) createTopic(name string, partitions int32, configs map[string]*string) bool {
	return c.admin.insist("creating "+name, func() error {
		_, err := c.admin.kadm.CreateTopic(c.clients.ctx, partitions, int16(c.replicas), c.tier.topicConfigs(name, configs), name)
		return except(err, kerr.TopicAlreadyExists)
	})
}

// audit reads each partition whole from its leader.
func (c *cluster) audit() {
	t := &topic{name: steadyTopic, alias: steadyTopic, id: [16]byte(c.members[0].serving().Image().Topic(steadyTopic).ID)}
	for index := range int32(steadyPartitions) {
		c.admin.insist(fmt.Sprint("auditing ", c.watched[index]), func() error {
			audit, err := c.admin.readWhole(c.broker(c.replicasOf(index)[0].id), t, index)
			if err == nil {
				c.history.Add(audit)
			}
			return err
		})
	}
}
