package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// DeadLetterTopicKey is the setting that names the topic of a queue's dead letters.
const DeadLetterTopicKey = "errors.deadletterqueue.topic.name"

const (
	// TakesLettersKey is the setting by which a topic accepts dead letters.
	TakesLettersKey      = "errors.deadletterqueue.group.enable"
	deadLetterPrefixKey  = "errors.deadletterqueue.topic.name.prefix"
	createLetterTopicKey = "errors.deadletterqueue.auto.create.topics.enable"
)

// DeadLetterTopicOf returns "" for a queue that has none.
func DeadLetterTopicOf(settings []GroupSetting) string {
	if i := slices.IndexFunc(settings, func(s GroupSetting) bool { return s.Key == DeadLetterTopicKey }); i >= 0 {
		return TextOf(settings[i].Value)
	}
	return ""
}

// DeadLetterFault says why a topic can take no dead letters. It returns "" if it can, and
// also where the caller may not see the settings that would tell.
func (c *Cluster) DeadLetterFault(ctx context.Context, topic string) string {
	var ofBroker kadm.ResourceConfigs
	if cluster, err := c.admin.BrokerMetadata(ctx); err == nil && len(cluster.Brokers) > 0 {
		ofBroker, _ = c.admin.DescribeBrokerConfigs(ctx, cluster.Brokers[0].NodeID)
	}
	if prefix := settingIn(ofBroker, deadLetterPrefixKey); !strings.HasPrefix(topic, prefix) {
		return fmt.Sprintf("the name of topic %q must start with %q, the brokers' %s", topic, prefix, deadLetterPrefixKey)
	}
	_, err := c.Topics(ctx, topic)
	if _, missing := errors.AsType[MissingTopicError](err); missing && strings.EqualFold(settingIn(ofBroker, createLetterTopicKey), "false") {
		return fmt.Sprintf("the topic does not exist; 'klamm topic create %s -c %s=true' makes it", topic, TakesLettersKey)
	}
	if ofTopic, _ := c.admin.DescribeTopicConfigs(ctx, topic); strings.EqualFold(settingIn(ofTopic, TakesLettersKey), "false") {
		return fmt.Sprintf("the topic takes none; 'klamm topic alter %s -c %s=true' lets it", topic, TakesLettersKey)
	}
	return ""
}

// settingIn returns "" for a setting that was not shown.
func settingIn(resources kadm.ResourceConfigs, key string) string {
	for _, resource := range resources {
		if i := slices.IndexFunc(resource.Configs, func(c kadm.Config) bool { return c.Key == key }); i >= 0 {
			return resource.Configs[i].MaybeValue()
		}
	}
	return ""
}
