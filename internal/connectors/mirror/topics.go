package mirror

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/sleep"
)

// describe returns those of the topics that exist.
func (c *cluster) describe(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	if len(names) == 0 {
		return kadm.TopicDetails{}, nil // No names would ask for all topics.
	}
	topics, err := c.ListTopics(ctx, names...)
	if err != nil {
		return nil, c.failed("describing topics", err)
	}
	for name, topic := range topics {
		if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			delete(topics, name)
		} else if topic.Err != nil {
			return nil, c.failed("describing topic "+name, topic.Err)
		}
	}
	return topics, nil
}

// create makes a topic unless another task was quicker. The setting of this name gives its replicas.
func (c *cluster) create(ctx context.Context, name string, partitions int, configs map[string]*string, cfg connect.Config, replicas string) error {
	reply, err := c.CreateTopic(ctx, int32(partitions), int16(cfg.Int(replicas)), configs, name)
	switch {
	case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case errors.Is(err, kerr.InvalidReplicationFactor):
		// Brokers that are down cause this too, so it may pass.
		return connect.Retry(fmt.Errorf("the %s cluster has too few brokers for topic %s with %s=%d", c.side, name, replicas, cfg.Int(replicas)))
	case errors.Is(err, kerr.InvalidConfig):
		err = fmt.Errorf("%w (%s); config.properties.exclude leaves a config out", err, reply.ErrMessage)
	}
	return c.failed("creating topic "+name, err)
}

// ensureOwn creates one of the mirror's own topics if it is missing.
func (c *cluster) ensureOwn(ctx context.Context, name string, cfg connect.Config, replicas string) error {
	found, err := c.describe(ctx, name)
	if err != nil || found.Has(name) {
		return err
	}
	return c.create(ctx, name, 1, map[string]*string{"cleanup.policy": new("compact")}, cfg, replicas)
}

// ensureCopies gives each topic a copy with at least its partitions, and returns the copies once the target shows them so.
func (l *link) ensureCopies(ctx context.Context, topics kadm.TopicDetails, cfg connect.Config, excluded *regexp.Regexp) (kadm.TopicDetails, error) {
	var names []string
	for name := range topics {
		names = append(names, l.policy.remote(name))
	}
	for {
		copies, err := l.target.describe(ctx, names...)
		if err != nil {
			return nil, err
		}
		ready := true
		for name, topic := range topics {
			has := len(copies[l.policy.remote(name)].Partitions)
			if has >= len(topic.Partitions) {
				continue
			}
			ready = false
			if has > 0 {
				err = l.target.grow(ctx, l.policy.remote(name), len(topic.Partitions))
			} else {
				err = l.createCopy(ctx, topic, cfg, excluded)
			}
			if err != nil {
				return nil, err
			}
		}
		if ready {
			return copies, nil
		}
		if !sleep.For(ctx, metadataAge) {
			return nil, l.target.failed("waiting for new partitions", ctx.Err())
		}
	}
}

func (l *link) createCopy(ctx context.Context, topic kadm.TopicDetail, cfg connect.Config, excluded *regexp.Regexp) error {
	configs, err := l.source.configs(ctx, topic.Topic, excluded)
	if err != nil {
		return err
	}
	values := map[string]*string{}
	for _, c := range configs {
		values[c.Key] = c.Value
	}
	return l.target.create(ctx, l.policy.remote(topic.Topic), len(topic.Partitions), values, cfg, "replication.factor")
}

func (c *cluster) grow(ctx context.Context, topic string, partitions int) error {
	replies, err := c.UpdatePartitions(ctx, partitions, topic)
	if err == nil {
		err = replies.Error()
	}
	// InvalidPartitions says that it has them by now.
	if err != nil && !errors.Is(err, kerr.InvalidPartitions) {
		return c.failed("adding partitions to topic "+topic, err)
	}
	return nil
}

// configs returns those of a topic's configs that are neither built-in defaults nor excluded.
func (c *cluster) configs(ctx context.Context, topic string, excluded *regexp.Regexp) (map[string]kadm.Config, error) {
	replies, err := c.DescribeTopicConfigs(ctx, topic)
	configs := map[string]kadm.Config{}
	for _, reply := range replies {
		err = errors.Join(err, reply.Err)
		for _, entry := range reply.Configs {
			if entry.Source != kmsg.ConfigSourceDefaultConfig && entry.Value != nil && !excluded.MatchString(entry.Key) {
				configs[entry.Key] = entry
			}
		}
	}
	if err != nil {
		return nil, c.failed("reading the configs of topic "+topic, err)
	}
	return configs, nil
}

// syncConfigs makes a copy's configs those of its topic.
func (l *link) syncConfigs(ctx context.Context, topic string, excluded *regexp.Regexp) error {
	remote := l.policy.remote(topic)
	want, err := l.source.configs(ctx, topic, excluded)
	if err != nil {
		return err
	}
	have, err := l.target.configs(ctx, remote, excluded)
	if err != nil {
		return err
	}
	var changes []kadm.AlterConfig
	for name, entry := range want {
		if old, found := have[name]; !found || *old.Value != *entry.Value {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: entry.Value})
		}
	}
	for name, entry := range have {
		if _, found := want[name]; !found && entry.Source == kmsg.ConfigSourceDynamicTopicConfig {
			changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	replies, err := l.target.AlterTopicConfigs(ctx, changes, remote)
	for _, reply := range replies {
		if reply.Err != nil {
			err = fmt.Errorf("%w (%s)", reply.Err, reply.ErrMessage)
		}
	}
	if err != nil {
		return l.target.failed("changing the configs of topic "+remote, err)
	}
	return nil
}

// logs returns the partitions of these topics that exist and answer.
func (c *cluster) logs(ctx context.Context, names ...string) (map[connect.TopicPartition]copyLog, error) {
	topics, err := c.describe(ctx, names...)
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	starts, err := c.ListStartOffsets(ctx, topics.Names()...)
	if err != nil {
		return nil, c.failed("listing offsets", err)
	}
	ends, err := c.ListEndOffsets(ctx, topics.Names()...)
	if err != nil {
		return nil, c.failed("listing offsets", err)
	}
	logs := map[connect.TopicPartition]copyLog{}
	starts.Each(func(start kadm.ListedOffset) {
		if end, found := ends.Lookup(start.Topic, start.Partition); found && start.Err == nil && end.Err == nil {
			logs[connect.TopicPartition{Topic: start.Topic, Partition: start.Partition}] = copyLog{topics[start.Topic].ID, start.Offset, end.Offset}
		}
	})
	return logs, nil
}
