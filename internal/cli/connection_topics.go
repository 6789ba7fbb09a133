package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// creationGrace is how long a topic that is being created may stay unknown to
// the broker that we ask.
const creationGrace = 2 * time.Second

// awaitTopic waits for a topic that may be new, and returns how many partitions
// it has. With autoCreate, asking is what makes the broker create it.
func (c *cluster) awaitTopic(ctx context.Context, name string, autoCreate bool) (int, error) {
	topic := kmsg.NewMetadataRequestTopic()
	topic.Topic = &name
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = append(req.Topics, topic)
	req.AllowAutoTopicCreation = autoCreate

	began := time.Now()
	var partitions int
	err := admin.Retry(ctx, func() error {
		resp, err := req.RequestWith(ctx, c.client)
		if err != nil {
			return c.Explain(err)
		}
		if len(resp.Topics) != 1 {
			return fmt.Errorf("the broker described %d topics when asked for %q", len(resp.Topics), name)
		}
		partitions = len(resp.Topics[0].Partitions)
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
		// A broker gives this code both while it creates a topic and when it
		// will not. Only time tells them apart.
		if errors.Is(err, kerr.UnknownTopicOrPartition) && time.Since(began) < min(creationGrace, c.timeout/2) {
			return err
		}
		return admin.TopicError("look up", name, err, "")
	})
	return partitions, err
}
