package deadletter

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	enableKey = "errors.deadletterqueue.group.enable"
	prefixKey = "errors.deadletterqueue.topic.name.prefix"
	createKey = "errors.deadletterqueue.auto.create.topics.enable"
)

func (w *Writer) checkName(name string) error {
	switch prefix := w.cfg.Replicas.Settings().Broker().Shares.DeadLetterPrefix; {
	case strings.HasPrefix(name, "__"):
		return kafkaerr.New(kerr.InvalidConfig, "topic %s takes no dead letters, since names that start with __ are the cluster's: give the group another", name)
	case !strings.HasPrefix(name, prefix):
		return kafkaerr.New(kerr.InvalidConfig,
			"the name of the dead-letter topic %s must start with %q: give the group another, or change the brokers' %s", name, prefix, prefixKey)
	}
	return nil
}

// admit returns the settings of a topic that may take dead letters.
func (w *Writer) admit(topic *metadata.Topic) (*config.Topic, error) {
	if err := w.checkName(topic.Name); err != nil {
		return nil, err
	}
	settings := w.cfg.Replicas.Settings().Topic(topic.Configs)
	if !settings.TakesDeadLetters {
		return nil, kafkaerr.New(kerr.InvalidConfig, "topic %s takes no dead letters: set %s=true on it", topic.Name, enableKey)
	}
	return settings, nil
}

// find returns a group's dead-letter topic, which it creates if the brokers are set to.
func (w *Writer) find(ctx context.Context, name string) (*metadata.Topic, error) {
	if topic := w.cfg.Replicas.Image().Topic(name); topic != nil {
		return topic, nil
	}
	if err := w.checkName(name); err != nil {
		return nil, err
	}
	if !w.cfg.Replicas.Settings().Broker().Shares.CreateDeadLetterTopics {
		return nil, kafkaerr.New(kerr.UnknownTopicOrPartition,
			"the dead-letter topic %s does not exist: create it with %s=true, or set %s=true on the brokers", name, enableKey, createKey)
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	// A default of compaction would refuse letters that have no key.
	err := w.cfg.Create(ctx, name, enableKey+"=true", "message.timestamp.type=CreateTime", "cleanup.policy=delete")
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, fmt.Errorf("creating the dead-letter topic %s: %w", name, err)
	}
	if topic := w.cfg.Replicas.Image().Topic(name); topic != nil {
		return topic, nil
	}
	return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "the dead-letter topic %s is being created", name)
}
