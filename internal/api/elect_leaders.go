package api

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const preferredElection, uncleanElection = 0, 1

var electLeadersLayout = layout{fixed(1).from(1), structs(text(), values(fixed(4))), fixed(4)}

func handleElectLeaders(ctx context.Context, c *call, req *kmsg.ElectLeadersRequest, resp *kmsg.ElectLeadersResponse) {
	elect := controller.ElectLeaders{Unclean: req.ElectionType == uncleanElection, All: req.Topics == nil}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			elect.Partitions = append(elect.Partitions, controller.PartitionRef{Topic: t.Topic, Partition: index})
		}
	}
	var results []controller.PartitionResult
	err := kafkaerr.New(kerr.InvalidRequest, "there is no election type %d", req.ElectionType)
	if c.refusal != nil || req.ElectionType == preferredElection || elect.Unclean {
		results, err = run(ctx, c, elect)
	}
	if resp.ErrorCode = c.code(err); err != nil {
		for _, ref := range elect.Partitions {
			results = append(results, controller.PartitionResult{PartitionRef: ref, Err: err})
		}
	}
	for topic, results := range byTopic(results) {
		out := kmsg.ElectLeadersResponseTopic{Topic: topic}
		for _, r := range results {
			p := kmsg.ElectLeadersResponseTopicPartition{Partition: r.Partition}
			p.ErrorCode, p.ErrorMessage = c.explain(r.Err)
			out.Partitions = append(out.Partitions, p)
		}
		resp.Topics = append(resp.Topics, out)
	}
}

// byTopic yields each run of results that share a topic.
func byTopic(results []controller.PartitionResult) iter.Seq2[string, []controller.PartitionResult] {
	return func(yield func(string, []controller.PartitionResult) bool) {
		for start, end := 0, 0; start < len(results); start = end {
			for end < len(results) && results[end].Topic == results[start].Topic {
				end++
			}
			if !yield(results[start].Topic, results[start:end]) {
				return
			}
		}
	}
}
