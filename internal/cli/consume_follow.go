package cli

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
)

// discoveryInterval is how often a follower looks for new partitions.
const discoveryInterval = 2 * time.Second

// follow prints records until ctx ends, which is its normal end. It outlasts
// brokers that are away, and says so. With wholeTopics, it also takes up
// partitions that are added meanwhile.
func (r *topicReader) follow(ctx context.Context, wholeTopics bool, notices io.Writer) error {
	for tp, s := range r.spans {
		r.spans[tp] = span{s.next, math.MaxInt64}
	}
	r.start(r.spans)

	lastDiscovery := time.Now()
	var lastNotice string
	for {
		_, err := r.poll(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The error only says that ctx ended.
		}
		if err != nil {
			return err
		}
		if time.Since(lastDiscovery) < discoveryInterval {
			continue
		}

		// Looking only now and then keeps a brief election out of the notices.
		lastNotice = r.noteTrouble(notices, lastNotice)
		if wholeTopics {
			r.discoverPartitions(ctx)
		}
		lastDiscovery = time.Now()
	}
}

// noteTrouble says what the reader is retrying, unless that was its last notice.
func (r *topicReader) noteTrouble(notices io.Writer, last string) (notice string) {
	if trouble := cmp.Or(r.cluster.dials.Failure(), r.setback); trouble != nil {
		notice = trouble.Error()
	}
	if notice != "" && notice != last {
		notef(notices, "klamm: still trying: %s", escape(notice))
	}
	r.setback = nil
	return notice
}

// discoverPartitions starts on new partitions, from their first record. If the
// cluster does not answer, the next call will find them.
func (r *topicReader) discoverPartitions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchWait*2) // Printing waits for this.
	defer cancel()
	topics, err := r.cluster.Topics(ctx, r.topics.Names()...)
	if err != nil {
		return
	}
	added := map[admin.TopicPartition]span{}
	for name, topic := range topics {
		for _, tp := range admin.PartitionsOf(name, len(topic.Partitions)) {
			if _, known := r.spans[tp]; !known {
				added[tp] = span{0, math.MaxInt64}
				r.spans[tp] = added[tp]
			}
		}
	}
	if len(added) > 0 {
		r.start(added)
	}
}
