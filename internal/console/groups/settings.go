package groups

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

// queueSettings is what decides how a queue delivers.
type queueSettings struct {
	// Err is why the rest is missing. Settings need an ACL of their own, so the page does without them.
	Err error
	All []admin.GroupSetting

	Deliveries                string
	Lock, Backoff, MaxBackoff time.Duration
	OrderByKey                bool
	// DeadLetterTopic is empty if there is none. DeadLetterFault says why it takes no letters, if so.
	DeadLetterTopic, DeadLetterFault string
	// Command changes a setting.
	Command string
}

func settingsOf(ctx context.Context, c *admin.Cluster, queue string) *queueSettings {
	all, err := c.GroupSettings(ctx, queue)
	if err != nil {
		return &queueSettings{Err: web.Needs(err, "DESCRIBE_CONFIGS on the group %s", queue)}
	}
	values := map[string]string{}
	for _, setting := range all {
		values[setting.Key] = admin.TextOf(setting.Value)
	}
	millis := func(key string) time.Duration {
		n, _ := strconv.ParseInt(values[key], 10, 64) // The broker has checked it.
		return time.Duration(n) * time.Millisecond
	}
	s := &queueSettings{
		All:        slices.DeleteFunc(all, func(s admin.GroupSetting) bool { return !admin.IsQueueSetting(s.Key) }),
		Deliveries: values["share.delivery.count.limit"], Lock: millis("share.record.lock.duration.ms"),
		Backoff: millis("klamm.share.backoff.ms"), MaxBackoff: millis("klamm.share.backoff.max.ms"),
		OrderByKey: strings.EqualFold(values["klamm.share.order.by.key"], "true"), DeadLetterTopic: values[admin.DeadLetterTopicKey],
		Command: "klamm queue config -c KEY=VALUE " + admin.ShellArgument(queue),
	}
	if s.DeadLetterTopic != "" {
		s.DeadLetterFault = c.DeadLetterFault(ctx, s.DeadLetterTopic)
	}
	return s
}
