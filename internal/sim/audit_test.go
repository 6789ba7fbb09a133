package sim_test

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// observe writes down the topics, epochs and settings that the cluster shows.
func (a *admin) observe() {
	listed, ok := a.metadata()
	if !ok {
		return
	}
	for _, name := range append([]string{steadyTopic}, churnNames...) {
		seen := sim.Observed{Fact: "topic " + name}
		if t, ok := listed[name]; ok {
			seen.Value = shape(t.TopicID, len(t.Partitions))
		}
		a.history.Add(seen)
		if t := a.topics[name]; t != nil {
			for _, p := range listed[name].Partitions {
				a.history.Add(sim.Led{Partition: sim.Partition{Topic: t.alias, Index: p.Partition}, Epoch: p.LeaderEpoch})
			}
		}
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: steadyTopic, ConfigNames: []string{topicKey}},
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: []string{brokerKey}},
	}
	a.insist("describing settings", func() error {
		reply, err := request.RequestWith(a.ctx, a.client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		for i, resource := range reply.Resources {
			seen := sim.Observed{Fact: request.Resources[i].ConfigNames[0]}
			if len(resource.Configs) == 1 && resource.Configs[0].Source != kmsg.ConfigSourceDefaultConfig {
				seen.Value = *resource.Configs[0].Value
			}
			a.history.Add(seen)
		}
		return nil
	})
}

func (a *admin) auditAll() {
	a.observe()
	for _, name := range slices.Sorted(maps.Keys(a.topics)) {
		a.audit(a.topics[name])
	}
}

// audit reads a topic whole, with bare requests: a consumer would paper over a bad offset.
func (a *admin) audit(t *topic) []sim.Audited {
	audits := make([]sim.Audited, t.partitions)
	for index := range t.partitions {
		if a.insist("auditing "+t.name, func() (err error) {
			audits[index], err = a.readWhole(a.client.SeedBrokers()[0], t, index)
			return err
		}) {
			a.history.Add(audits[index])
		}
	}
	return audits
}

func (a *admin) readWhole(leader *kgo.Broker, t *topic, index int32) (audit sim.Audited, err error) {
	audit.Partition = sim.Partition{Topic: t.alias, Index: index}
	if audit.Start, err = a.startOffset(leader, t, index); err != nil {
		return audit, err
	}
	// A read from the tier may come back empty, as in Kafka, so only many in a row mean that records are missing.
	const maxEmpty = 20
	for next, empty := audit.Start, 0; ; {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = index, next, 1<<20
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		reply, err := request.RequestWith(a.ctx, leader)
		if err != nil {
			return audit, err
		}
		fetched, after := kgo.ProcessFetchPartition(
			kgo.ProcessFetchPartitionOpts{Offset: next, Topic: t.name, Partition: index},
			&reply.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		for _, r := range fetched.Records {
			audit.Records = append(audit.Records, decode(r))
		}
		if audit.End = fetched.HighWatermark; fetched.Err != nil || after >= audit.End || empty == maxEmpty {
			return audit, fetched.Err
		}
		if empty++; after > next {
			next, empty = after, 0
		} else {
			time.Sleep(retryDelay)
		}
	}
}

func (a *admin) startOffset(leader *kgo.Broker, t *topic, index int32) (int64, error) {
	const earliest = -2
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.Timestamp = index, earliest
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	reply, err := request.RequestWith(a.ctx, leader)
	if err != nil {
		return 0, err
	}
	found := reply.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}
