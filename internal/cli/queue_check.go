package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	takesLettersKey      = "errors.deadletterqueue.group.enable"
	deadLetterPrefixKey  = "errors.deadletterqueue.topic.name.prefix"
	createLetterTopicKey = "errors.deadletterqueue.auto.create.topics.enable"
)

// deadLetterTopicOf returns "" for a queue that has none.
func deadLetterTopicOf(settings []groupSetting) string {
	if i := slices.IndexFunc(settings, func(s groupSetting) bool { return s.Key == deadLetterTopicKey }); i >= 0 {
		return textOf(settings[i].Value)
	}
	return ""
}

// warnOfDeadLetterTopic tells of a setting that a broker accepts, and then complains of only in its log, while the queue stalls.
func warnOfDeadLetterTopic(ctx context.Context, c *cluster, queue string, settings []groupSetting, notices io.Writer) {
	topic := deadLetterTopicOf(settings)
	if topic == "" {
		return
	}
	if fault := deadLetterFault(ctx, c, topic); fault != "" {
		notef(notices, "klamm: queue %q cannot write dead letters, so the records that it gives up stay unsettled: %s", queue, fault)
	}
}

// deadLetterFault returns "" also where the caller may not see the settings that would tell.
func deadLetterFault(ctx context.Context, c *cluster, topic string) string {
	var ofBroker kadm.ResourceConfigs
	if cluster, err := c.admin.BrokerMetadata(ctx); err == nil && len(cluster.Brokers) > 0 {
		ofBroker, _ = c.admin.DescribeBrokerConfigs(ctx, cluster.Brokers[0].NodeID)
	}
	if prefix := settingIn(ofBroker, deadLetterPrefixKey); !strings.HasPrefix(topic, prefix) {
		return fmt.Sprintf("the name of topic %q must start with %q, the brokers' %s", topic, prefix, deadLetterPrefixKey)
	}
	_, err := c.topics(ctx, topic)
	if _, missing := errors.AsType[missingTopicError](err); missing && strings.EqualFold(settingIn(ofBroker, createLetterTopicKey), "false") {
		return fmt.Sprintf("the topic does not exist; 'klamm topic create %s -c %s=true' makes it", escape(topic), takesLettersKey)
	}
	if ofTopic, _ := c.admin.DescribeTopicConfigs(ctx, topic); strings.EqualFold(settingIn(ofTopic, takesLettersKey), "false") {
		return fmt.Sprintf("the topic takes none; 'klamm topic alter %s -c %s=true' lets it", escape(topic), takesLettersKey)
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
