package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	auditReplicas  = 3
	auditTimeoutMs = 5000
)

// auditTopic writes audit records as a client of the cluster, with the credentials that the node has for other brokers.
type auditTopic struct {
	node *Node
	name string
	// client is the connection to address. It is kept, since each login is an event to be written in its turn.
	client  *wire.Client
	address string
	// unwatch keeps the end of the node from closing client.
	unwatch func() bool
}

func (t *auditTopic) write(ctx context.Context, lines [][]byte) error {
	n := t.node
	select {
	case <-n.serving:
	case <-n.life.Done():
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(n.life), ctx.Err()); err != nil {
		return fmt.Errorf("the broker is not serving: %w", err)
	}
	if n.Image().Topic(t.name) == nil {
		if err := t.create(ctx); err != nil {
			return fmt.Errorf("creating the topic %s: %w", t.name, err)
		}
	}
	if err := t.produce(ctx, lines); err != nil {
		return fmt.Errorf("writing to the topic %s: %w", t.name, err)
	}
	return nil
}

func (t *auditTopic) create(ctx context.Context) error {
	n, live := t.node, 0
	for _, b := range n.Image().Brokers() {
		if !b.Fenced && n.Image().TakesReplicas(b.ID) {
			live++
		}
	}
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: t.name, NumPartitions: 1, ReplicationFactor: max(int16(min(live, auditReplicas)), n.broker().DefaultReplicationFactor),
		// Records have no key, which a default of compaction would refuse.
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("delete")}},
	}
	resp, err := askBroker[*kmsg.CreateTopicsResponse](ctx, t, n.self.NodeID, &kmsg.CreateTopicsRequest{
		Version: 4, TimeoutMillis: auditTimeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{topic},
	})
	if err != nil {
		return err
	}
	for _, result := range resp.Topics {
		if result.ErrorCode != kerr.TopicAlreadyExists.Code {
			err = kerr.ErrorForCode(result.ErrorCode)
		}
	}
	return err
}

// produce keeps a node's records in one partition, and so in order.
func (t *auditTopic) produce(ctx context.Context, lines [][]byte) error {
	topic := t.node.Image().Topic(t.name)
	if topic == nil {
		return kerr.UnknownTopicOrPartition
	}
	index := t.node.self.NodeID % int32(len(topic.Partitions))
	records := make([]record.Record, len(lines))
	for i, line := range lines {
		records[i] = record.Record{Timestamp: time.Now().UnixMilli(), Value: line}
	}
	batch, err := record.Build(records, record.BuildOptions{})
	if err != nil {
		return err
	}
	resp, err := askBroker[*kmsg.ProduceResponse](ctx, t, topic.Partition(index).Leader, &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: auditTimeoutMs,
		Topics: []kmsg.ProduceRequestTopic{{Topic: t.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: index, Records: batch}}}},
	})
	switch {
	case err != nil:
		return err
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return errors.New("the response names no partition")
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func askBroker[Resp kmsg.Response](ctx context.Context, t *auditTopic, id int32, req kmsg.Request) (resp Resp, err error) {
	broker := t.node.Image().Broker(id)
	if id == metadata.NoLeader || broker == nil {
		return resp, kerr.LeaderNotAvailable
	}
	if address := broker.AddressOn(t.node.broker().InterBrokerListener); t.client == nil || t.address != address {
		if t.client != nil && t.unwatch() {
			t.client.Close()
		}
		t.address = address
		t.client = wire.NewClient(wire.ClientConfig{Dial: t.node.toBrokers.dial, Address: t.address, ClientID: "klamm-audit"})
		t.unwatch = context.AfterFunc(t.node.life, t.client.Close)
	}
	answer, err := t.client.Do(ctx, req)
	if errors.Is(err, wire.ErrStale) {
		answer, err = t.client.Do(ctx, req)
	}
	resp, _ = answer.(Resp)
	return resp, err
}
