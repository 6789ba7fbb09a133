package sim_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

const (
	smallestSegment = 1024
	segmentKey      = "internal.segment.bytes"
	// These two are changed to values that have no effect within a run.
	topicKey  = "retention.ms"
	brokerKey = "producer.id.expiration.ms"
)

// churnNames are created and deleted again and again.
var churnNames = []string{"a", "b"}

// admin does one thing at a time, and repeats it until it is acknowledged. So
// it always knows what the cluster must show.
type admin struct {
	*clients
	client *kgo.Client
	kadm   *kadm.Client
	rng    *rand.Rand
	topics map[string]*topic
	serial int
}

type topic struct {
	name string
	// alias is the name in the history.
	alias      string
	id         kadm.TopicID
	partitions int32
}

func (c *clients) newAdmin(rng *rand.Rand) *admin {
	client := c.connect(kgo.RequestRetries(0))
	return &admin{clients: c, client: client, kadm: kadm.NewClient(client), rng: rng, topics: map[string]*topic{}}
}

// insist reports whether attempt succeeded before the run's time was up.
func (a *admin) insist(what string, attempt func() error) bool {
	for a.ctx.Err() == nil {
		err := attempt()
		if err == nil {
			return true
		}
		if code, ok := errors.AsType[*kerr.Error](err); ok && !code.Retriable || a.ctx.Err() != nil {
			a.stuck("%s: %v", what, err)
			return false
		}
		time.Sleep(retryDelay)
	}
	a.stuck("%s: out of time", what)
	return false
}

// except forgives the error that a repeat gets when the first reply was lost.
func except(err error, repeated *kerr.Error) error {
	if errors.Is(err, repeated) {
		return nil
	}
	return err
}

func (a *admin) run() {
	for a.pause(time.Duration(1+a.rng.IntN(60)) * time.Millisecond) {
		name := churnNames[a.rng.IntN(len(churnNames))]
		switch t, dice := a.topics[name], a.rng.IntN(10); {
		case dice == 0:
			a.configure()
		case dice == 1:
			a.takeProducerID()
		case dice == 2:
			// Records that the consumer has yet to read would be a gap to it.
			index := a.rng.Int32N(steadyPartitions)
			a.trim(a.topics[steadyTopic], index, a.rng.Int64N(a.consumed[index].Load()+1))
		case t == nil:
			a.create(name, 1+a.rng.Int32N(2))
		case dice <= 5:
			a.write(t)
		case dice == 6:
			index := a.rng.Int32N(t.partitions)
			a.trim(t, index, a.audit(t)[index].End)
		case dice == 7:
			a.grow(t)
		default:
			a.delete(t)
		}
		a.observe()
	}
}

// metadata bypasses the client's cache.
func (a *admin) metadata() (topics map[string]kmsg.MetadataResponseTopic, ok bool) {
	topics = map[string]kmsg.MetadataResponseTopic{}
	return topics, a.insist("metadata", func() error {
		reply, err := kmsg.NewPtrMetadataRequest().RequestWith(a.ctx, a.client.SeedBrokers()[0])
		if err == nil {
			for _, t := range reply.Topics {
				topics[*t.Topic] = t
			}
		}
		return err
	})
}

func (t *topic) changed() sim.Changed {
	return sim.Changed{Fact: "topic " + t.name, Value: shape(t.id, int(t.partitions))}
}

func shape(id kadm.TopicID, partitions int) string {
	return fmt.Sprintf("%s with %d partitions", id, partitions)
}

func (a *admin) create(name string, partitions int32) {
	a.serial++
	t := &topic{name: name, alias: name, partitions: partitions}
	if name != steadyTopic {
		t.alias = fmt.Sprintf("%s#%d", name, a.serial)
	}
	configs := map[string]*string{segmentKey: new(strconv.Itoa(smallestSegment << a.rng.IntN(5)))}
	a.insist("creating "+name, func() error {
		reply, err := a.kadm.CreateTopic(a.ctx, partitions, 1, configs, name)
		t.id = reply.ID
		return except(err, kerr.TopicAlreadyExists)
	})
	if t.id == (kadm.TopicID{}) {
		listed, _ := a.metadata()
		t.id = listed[name].TopicID
	}
	a.topics[name] = t
	a.history.Add(t.changed())
}

func (a *admin) grow(t *topic) {
	t.partitions++
	a.insist("growing "+t.name, func() error {
		reply, err := a.kadm.UpdatePartitions(a.ctx, int(t.partitions), t.name)
		return except(cmp.Or(err, reply.Error()), kerr.InvalidPartitions)
	})
	a.history.Add(t.changed())
}

func (a *admin) delete(t *topic) {
	a.audit(t)
	a.insist("deleting "+t.name, func() error {
		_, err := a.kadm.DeleteTopic(a.ctx, t.name)
		return except(err, kerr.UnknownTopicOrPartition)
	})
	delete(a.topics, t.name)
	a.history.Add(sim.Changed{Fact: "topic " + t.name})
}

func (a *admin) write(t *topic) {
	a.serial++
	p := a.newProducer(fmt.Sprintf("admin%d", a.serial), a.rng)
	for range 1 + a.rng.IntN(12) {
		p.send(t.name, sim.Partition{Topic: t.alias, Index: a.rng.Int32N(t.partitions)})
	}
	p.finish()
}

func (a *admin) trim(t *topic, index int32, before int64) {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: index, Offset: before}},
	}}
	if a.insist("trimming "+t.name, func() error {
		reply, err := request.RequestWith(a.ctx, a.client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode)
	}) {
		a.history.Add(sim.Trimmed{Partition: sim.Partition{Topic: t.alias, Index: index}, Before: before})
	}
}

func (a *admin) takeProducerID() {
	a.insist("taking a producer id", func() error {
		reply, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(a.ctx, a.client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		if reply.ErrorCode == 0 {
			a.history.Add(sim.Issued{ProducerID: reply.ProducerID})
		}
		return kerr.ErrorForCode(reply.ErrorCode)
	})
}

// configure draws from few values, so that some changes restore the last value or change nothing.
func (a *admin) configure() {
	value := strconv.Itoa(100_000_000 + a.rng.IntN(3))
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: steadyTopic}
	key := topicKey
	if a.rng.IntN(2) == 0 {
		resource.ResourceType, resource.ResourceName, key = kmsg.ConfigResourceTypeBroker, "1", brokerKey
	}
	resource.Configs = []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = append(request.Resources, resource)
	a.insist("setting "+key, func() error {
		reply, err := request.RequestWith(a.ctx, a.client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(reply.Resources[0].ErrorCode)
	})
	a.history.Add(sim.Changed{Fact: key, Value: value})
}
