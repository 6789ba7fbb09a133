package link

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// AlterISR proposes in-sync sets, and returns one result for each change, in
// order. Results that crossed the network have no State.
func (l *Link) AlterISR(ctx context.Context, alter controller.AlterISR) ([]controller.AlteredISR, error) {
	return route[[]controller.AlteredISR]{
		lane: l.control,
		local: func(ctx context.Context) ([]controller.AlteredISR, error) {
			return controller.Run(ctx, l.cfg.Local, alter)
		},
		remote: func(ctx context.Context, client *wire.Client) ([]controller.AlteredISR, error) {
			resp, err := do[*kmsg.AlterPartitionResponse](ctx, client, encodeAlterISR(alter))
			if err != nil {
				return nil, err
			}
			return decodeAlteredISR(resp, len(alter.Changes))
		},
	}.call(ctx, l)
}

// ServeAlterISR answers AlterISR, and returns the error that it put at the top of resp.
func ServeAlterISR(ctx context.Context, c *controller.Controller, req *kmsg.AlterPartitionRequest, resp *kmsg.AlterPartitionResponse) error {
	results, err := controller.Run(ctx, c, decodeAlterISR(req))
	if resp.ErrorCode = encodeError(&resp.UnknownTags, err); err == nil {
		resp.Topics = encodeAlteredISR(req, results)
	}
	return err
}

// encodeAlterISR keeps the changes in order, so a topic may appear more than once.
func encodeAlterISR(alter controller.AlterISR) *kmsg.AlterPartitionRequest {
	req := &kmsg.AlterPartitionRequest{Version: 3, BrokerID: alter.Broker, BrokerEpoch: alter.BrokerEpoch}
	for _, change := range alter.Changes {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != change.Partition.Topic {
			req.Topics = append(req.Topics, kmsg.AlterPartitionRequestTopic{TopicID: change.Partition.Topic})
		}
		p := kmsg.AlterPartitionRequestTopicPartition{Partition: change.Partition.Index, LeaderEpoch: change.LeaderEpoch, PartitionEpoch: change.PartitionEpoch}
		for _, member := range change.ISR {
			p.NewEpochISR = append(p.NewEpochISR, kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: member.ID, BrokerEpoch: member.Epoch})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
	}
	return req
}

func decodeAlterISR(req *kmsg.AlterPartitionRequest) controller.AlterISR {
	alter := controller.AlterISR{Broker: req.BrokerID, BrokerEpoch: req.BrokerEpoch}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			change := controller.ISRChange{
				Partition: metadata.PartitionKey{Topic: topic.TopicID, Index: p.Partition}, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch,
			}
			for _, id := range p.NewISR {
				change.ISR = append(change.ISR, controller.ISRMember{ID: id, Epoch: -1})
			}
			for _, member := range p.NewEpochISR {
				change.ISR = append(change.ISR, controller.ISRMember{ID: member.BrokerID, Epoch: member.BrokerEpoch})
			}
			alter.Changes = append(alter.Changes, change)
		}
	}
	return alter
}

func encodeAlteredISR(req *kmsg.AlterPartitionRequest, results []controller.AlteredISR) (topics []kmsg.AlterPartitionResponseTopic) {
	for _, topic := range req.Topics {
		out := kmsg.AlterPartitionResponseTopic{TopidID: topic.TopicID}
		for i, asked := range topic.Partitions {
			p := kmsg.AlterPartitionResponseTopicPartition{Partition: asked.Partition, LeaderID: metadata.NoLeader, LeaderEpoch: -1, PartitionEpoch: -1}
			p.ErrorCode = encodeError(&p.UnknownTags, results[i].Err)
			if state := results[i].State; state != nil {
				p.LeaderID, p.LeaderEpoch, p.ISR, p.PartitionEpoch = state.Leader, state.LeaderEpoch, state.ISR, state.PartitionEpoch
			}
			out.Partitions = append(out.Partitions, p)
		}
		topics, results = append(topics, out), results[len(topic.Partitions):]
	}
	return topics
}

func decodeAlteredISR(resp *kmsg.AlterPartitionResponse, changes int) (results []controller.AlteredISR, err error) {
	if err := decodeError(&resp.UnknownTags, resp.ErrorCode); err != nil {
		return nil, err
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			results = append(results, controller.AlteredISR{Err: decodeError(&p.UnknownTags, p.ErrorCode)})
		}
	}
	if len(results) != changes {
		return nil, fmt.Errorf("the controller answered %d of %d changes to in-sync sets", len(results), changes)
	}
	return results, nil
}
