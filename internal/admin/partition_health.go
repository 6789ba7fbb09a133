package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const minInSyncKey = "min.insync.replicas"

// Trouble is what is wrong with a partition.
type Trouble string

// The kinds of Trouble, worst first.
const (
	Offline         Trouble = "offline"
	UnderMinISR     Trouble = "under-min-isr"
	UnderReplicated Trouble = "under-replicated"
)

// PartitionCounts counts a partition that is under its minimum as under-replicated
// too, as Kafka's metrics do. An offline one is only that.
type PartitionCounts struct {
	Topics          int `json:"topics"`
	Total           int `json:"total"`
	UnderReplicated int `json:"under_replicated"`
	UnderMinISR     int `json:"under_min_isr"`
	Offline         int `json:"offline"`
}

// Problems words the counts that should be zero.
func (c PartitionCounts) Problems() (problems []string) {
	note := func(n int, what string) {
		if n == 1 {
			problems = append(problems, "1 partition "+what)
		} else if n > 1 {
			problems = append(problems, fmt.Sprintf("%d partitions %s", n, what))
		}
	}
	note(c.Offline, "offline, with no leader to read from or write to")
	note(c.UnderMinISR, "under min.insync.replicas, refusing acks=all writes")
	note(c.UnderReplicated, "under-replicated")
	return problems
}

// Troubled is a partition that lacks a leader or replicas.
type Troubled struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	State     Trouble `json:"state"`
	Leader    *int32  `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
}

// PartitionHealth sums up the partitions of some topics.
type PartitionHealth struct {
	Counts PartitionCounts
	// Troubled has the worst first.
	Troubled []Troubled
	// Leaders and Replicas count by broker.
	Leaders, Replicas map[int32]int
}

// JudgePartitions finds the partitions in trouble. Adding counts the replicas that
// reassignments are adding, which are not yet owed. The error says why some that are
// under their minimum may be counted as only under-replicated.
func JudgePartitions(ctx context.Context, broker kmsg.Requestor, topics []kmsg.MetadataResponseTopic, adding map[TopicPartition]int) (PartitionHealth, error) {
	h := PartitionHealth{Troubled: []Troubled{}, Leaders: map[int32]int{}, Replicas: map[int32]int{}}
	var short []string
	for _, topic := range topics {
		name := TextOf(topic.Topic)
		h.Counts.Topics++
		h.Counts.Total += len(topic.Partitions)
		for _, p := range topic.Partitions {
			h.Leaders[p.Leader]++
			for _, id := range p.Replicas {
				h.Replicas[id]++
			}
			if p.Leader >= 0 && len(p.ISR) >= len(p.Replicas)-adding[TopicPartition{name, p.Partition}] {
				continue
			}
			t := Troubled{Topic: name, Partition: p.Partition, State: Offline, Replicas: append([]int32{}, p.Replicas...), ISR: append([]int32{}, p.ISR...)}
			if p.Leader >= 0 {
				t.State, t.Leader, short = UnderReplicated, &p.Leader, append(short, name)
			}
			h.Troubled = append(h.Troubled, t)
		}
	}
	configs, err := TopicKeys(ctx, broker, slices.Compact(short), minInSyncKey)
	h.rank(configs)
	return h, err
}

// rank finds the partitions under their minimum, and puts the worst first.
func (h *PartitionHealth) rank(configs map[string]map[string]string) {
	for i, t := range h.Troubled {
		if t.State == Offline {
			h.Counts.Offline++
			continue
		}
		h.Counts.UnderReplicated++
		if minISR, _ := strconv.Atoi(configs[t.Topic][minInSyncKey]); len(t.ISR) < minISR {
			h.Counts.UnderMinISR++
			h.Troubled[i].State = UnderMinISR
		}
	}
	worstFirst := []Trouble{Offline, UnderMinISR, UnderReplicated}
	slices.SortFunc(h.Troubled, func(a, b Troubled) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)),
			cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}

// TopicKeys returns some settings of topics, by topic and key. A topic that is gone has
// none, and so has one that the broker refuses to describe, which is the error.
func TopicKeys(ctx context.Context, broker kmsg.Requestor, topics []string, keys ...string) (map[string]map[string]string, error) {
	configs := map[string]map[string]string{}
	if len(topics) == 0 {
		return configs, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: keys})
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, resource := range resp.Resources {
		if refusal := Refused(resource.ErrorCode, resource.ErrorMessage); err == nil && refusal != nil && !errors.Is(refusal, kerr.UnknownTopicOrPartition) {
			err = fmt.Errorf("cannot describe topic %q: %w", resource.ResourceName, refusal)
		}
		configs[resource.ResourceName] = map[string]string{}
		for _, config := range resource.Configs {
			configs[resource.ResourceName][config.Name] = TextOf(config.Value)
		}
	}
	return configs, err
}
