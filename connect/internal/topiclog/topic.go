package topiclog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	cleanupPolicy  = "cleanup.policy"
	enoughReplicas = 3
)

// Spec is a topic as it is made if it is missing. Partitions and Replicas may be -1, for the broker's default.
// Replicas of 0 means 3, or the number of brokers if that is less.
type Spec struct {
	Name       string
	Partitions int32
	Replicas   int16
	Configs    map[string]string
}

// Create makes a topic, unless it exists. It asks first, so that a user who may not create topics can use one that is there.
func Create(ctx context.Context, client *kgo.Client, spec Spec) error {
	if _, err := describe(ctx, client, spec.Name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	if spec.Replicas == 0 {
		var err error
		if spec.Replicas, err = defaultReplicas(ctx, client); err != nil {
			return fmt.Errorf("creating the topic %s: %w", spec.Name, err)
		}
	}
	configs := map[string]*string{}
	for key, value := range spec.Configs {
		configs[key] = &value
	}
	made, err := kadm.NewClient(client).CreateTopic(ctx, spec.Partitions, spec.Replicas, configs, spec.Name)
	switch {
	case err == nil, errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case made.ErrMessage != "":
		err = fmt.Errorf("%w (%s)", err, made.ErrMessage)
	}
	return fmt.Errorf("creating the topic %s with %d partitions and replication factor %d: %w", spec.Name, spec.Partitions, spec.Replicas, err)
}

// defaultReplicas counts brokers that are down too, or a topic made in an outage would stay short of replicas.
func defaultReplicas(ctx context.Context, client *kgo.Client) (int16, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := req.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return 0, fmt.Errorf("counting the brokers, since no replication factor is set: %w", err)
	}
	return int16(min(max(len(resp.Brokers), 1), enoughReplicas)), nil //nolint:gosec // It is from 1 to 3.
}

// Await returns nil once a topic exists. The broker creates it, if it does so for producers.
func Await(ctx context.Context, client *kgo.Client, name string) error {
	return Insist(ctx, func() error {
		_, err := lookUp(ctx, client, name, true)
		return err
	})
}

func describe(ctx context.Context, client *kgo.Client, name string) (kmsg.MetadataResponseTopic, error) {
	return lookUp(ctx, client, name, false)
}

// lookUp passes by the client's cache, which remembers that a topic is missing.
func lookUp(ctx context.Context, client *kgo.Client, name string, create bool) (t kmsg.MetadataResponseTopic, err error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = create
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := req.RequestWith(ctx, client)
	if err == nil {
		err = kerr.UnknownTopicOrPartition
		if len(resp.Topics) == 1 {
			t, err = resp.Topics[0], kerr.ErrorForCode(resp.Topics[0].ErrorCode)
		}
	}
	if err != nil {
		return t, fmt.Errorf("describing the topic %s: %w", name, err)
	}
	return t, nil
}

// check refuses a topic that would lose its records, or their order.
func (l *Log) check(ctx context.Context) error {
	name := l.cfg.Topic.Name
	t, err := describe(ctx, l.client, name)
	if err != nil {
		return err
	}
	if l.cfg.Ordered && len(t.Partitions) != 1 {
		return fmt.Errorf("the topic %s has %d partitions and must have one: name another topic", name, len(t.Partitions))
	}
	all, err := kadm.NewClient(l.client).DescribeTopicConfigs(ctx, name)
	if _, denied := errors.AsType[*kadm.AuthError](err); denied {
		l.cfg.Logger.Warn("cannot check that the topic is compacted, without the right to describe its configs", "topic", name)
		return nil
	}
	for _, topic := range all {
		err = errors.Join(err, topic.Err)
		for _, c := range topic.Configs {
			if c.Key == cleanupPolicy && strings.TrimSpace(c.MaybeValue()) != "compact" {
				return fmt.Errorf("the topic %s has cleanup.policy=%s, under which its records expire: set cleanup.policy=compact", name, c.MaybeValue())
			}
		}
	}
	return err
}

// Passing reports whether a client's error may go away by itself, as that of a broker that is down does.
func Passing(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable || refusal == kerr.ConcurrentTransactions
	}
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return Passing(shards.Errs[0].Err)
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || kgo.IsRetryableBrokerErr(err)
}

// Insist repeats a call while its error is Passing, until ctx ends.
func Insist(ctx context.Context, call func() error) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := call()
		if err == nil || !Passing(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}
