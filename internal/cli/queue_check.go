package cli

import (
	"context"
	"io"

	"github.com/klamm-io/klamm/internal/admin"
)

// warnOfDeadLetterTopic tells of a setting that a broker accepts, and then complains of only in its log, while the queue stalls.
func warnOfDeadLetterTopic(ctx context.Context, c *cluster, queue string, settings []admin.GroupSetting, notices io.Writer) {
	topic := admin.DeadLetterTopicOf(settings)
	if topic == "" {
		return
	}
	if fault := c.DeadLetterFault(ctx, topic); fault != "" {
		notef(notices, "klamm: queue %q cannot write dead letters, so the records that it gives up stay unsettled: %s", queue, escape(fault))
	}
}
