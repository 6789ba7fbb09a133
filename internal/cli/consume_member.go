package cli

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	// memberSession is how long a killed command holds a classic group up. The
	// next run must be able to wait that out within the default --timeout.
	memberSession   = 15 * time.Second
	memberHeartbeat = time.Second
	// memberFetchBytes bounds what is printed between two commits, and so both
	// what a kill repeats and how long a rebalance waits for a slow pipe.
	memberFetchBytes = 4 << 20
)

// grant is where a member goes on in a partition that it was given.
type grant struct {
	offset int64
	// first is set if the group has no offset there yet.
	first bool
}

// membership carries the news of a rebalance from the client's goroutines to
// the one that prints.
type membership struct {
	// plan says where to begin in partitions without an offset. It never changes.
	plan map[admin.TopicPartition]span

	mu sync.Mutex
	// news has nil for a partition that was taken away.
	news map[admin.TopicPartition]*grant
	wake context.CancelFunc
}

func (m *membership) options(group, protocol string, topics []string) []kgo.Opt {
	options := []kgo.Opt{
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topics...),
		// One of these is among the defaults of every common client.
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		kgo.SessionTimeout(memberSession),
		kgo.HeartbeatInterval(memberHeartbeat),
		kgo.MetadataMaxAge(discoveryInterval),
		kgo.FetchMaxBytes(memberFetchBytes),
		kgo.DisableAutoCommit(),
		// No partition leaves between printing its records and committing them.
		kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(m.gain),
		kgo.OnPartitionsRevoked(m.lose),
		kgo.OnPartitionsLost(m.lose),
	}
	if protocol == admin.ConsumerGroup {
		options = append(options, kgo.ServerSideBalancer())
	}
	return options
}

// gain runs before the client fetches any record of the partitions.
func (m *membership) gain(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	news := map[admin.TopicPartition]*grant{}
	for topic, partitions := range offsets {
		for partition, offset := range partitions {
			tp, g := admin.TopicPartition{Topic: topic, Partition: partition}, grant{offset: offset.EpochOffset().Offset}
			if g.offset < 0 {
				g = grant{offset: m.plan[tp].next, first: true} // A partition added since the launch begins at 0.
				partitions[partition] = kgo.NewOffset().At(g.offset)
			}
			news[tp] = &g
		}
	}
	m.tell(news)
	return offsets, nil
}

func (m *membership) lose(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	news := map[admin.TopicPartition]*grant{}
	for topic, partitions := range lost {
		for _, partition := range partitions {
			news[admin.TopicPartition{Topic: topic, Partition: partition}] = nil
		}
	}
	m.tell(news)
}

func (m *membership) tell(news map[admin.TopicPartition]*grant) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(news) == 0 {
		return
	}
	if m.news == nil {
		m.news = map[admin.TopicPartition]*grant{}
	}
	maps.Copy(m.news, news)
	if m.wake != nil {
		m.wake()
	}
}

// await polls until there are records or news, or for fetchWait. If it returns
// any fetch, the member keeps its partitions until AllowRebalance.
func (m *membership) await(ctx context.Context, client *kgo.Client) (kgo.Fetches, map[admin.TopicPartition]*grant) {
	ctx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	m.mu.Lock()
	if m.wake = cancel; len(m.news) > 0 {
		cancel()
	}
	m.mu.Unlock()

	fetches := client.PollFetches(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	news := m.news
	m.news = nil
	return fetches, news
}
