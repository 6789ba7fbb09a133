package sim_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// consumer is one process in a group. franz-go keeps its membership. It reads no
// records, and makes its own commits: each has an offset of its own and is sent once.
type consumer struct {
	*seat
	name     string
	protocol protocol
	client   *kgo.Client
	kill     context.CancelFunc
	link     *coordinatorLink
	// linger is how long it holds on to partitions that it is asked to give up.
	linger time.Duration

	mu sync.Mutex
	// held was assigned under id and epoch.
	held  map[int32]bool
	id    string
	epoch int32
	// frozen is set once it has crashed, after which it learns nothing more.
	frozen bool
}

func (s *seat) newConsumer(rng *rand.Rand) *consumer {
	s.processes++
	m := &consumer{
		seat: s, name: fmt.Sprintf("%s.%d", s.name, s.processes), protocol: pick(rng, s.group.protocols...),
		linger: pick(rng, 0, 50*time.Millisecond, 700*time.Millisecond), held: map[int32]bool{},
	}
	ctx, kill := context.WithCancel(context.Background())
	process := s.host.Process()
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return process.Dial(ctx, address) }
	options := []kgo.Opt{
		kgo.WithContext(ctx), kgo.Dialer(impatient(dial)), kgo.ClientID(m.name), kgo.MetadataMaxAge(3 * time.Second),
		kgo.ConsumerGroup(s.group.name), kgo.ConsumeTopics(workTopic), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(groupSession), kgo.RebalanceTimeout(groupSession), kgo.HeartbeatInterval(groupHeartbeat),
		kgo.OnPartitionsAssigned(m.assigned), kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost), kgo.OnOffsetsFetched(m.fetched),
	}
	switch m.protocol {
	case eager:
		options = append(options, kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer()))
	case cooperative:
		options = append(options, kgo.Balancers(kgo.CooperativeStickyBalancer()))
	case serverSide:
		options = append(options, kgo.ServerSideBalancer(), kgo.Balancers(pick(rng, kgo.StickyBalancer(), kgo.StickyBalancer(), kgo.RangeBalancer())))
		if rng.IntN(4) == 0 {
			options = append(options, kgo.ConsumeRegex())
		}
	}
	if s.instance != nil {
		options = append(options, kgo.InstanceID(*s.instance))
	}
	m.note("starts, %s, static: %v", m.protocol, s.instance != nil)
	s.cluster.tally.add("groups: consumers, "+string(m.protocol), 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.client, m.kill = s.cluster.clients.connect(options...), kill
	m.client.PauseFetchTopics(workTopic)
	m.link = &coordinatorLink{group: s.group, client: m.client}
	return m
}

func (m *consumer) note(format string, args ...any) {
	m.cluster.note("consumer %s: %s", m.name, fmt.Sprintf(format, args...))
}

func (m *consumer) assigned(_ context.Context, client *kgo.Client, added map[string][]int32) {
	m.mu.Lock()
	if !m.frozen {
		id, epoch := client.GroupMetadata()
		gained := added[workTopic]
		for _, index := range gained {
			m.held[index] = true
		}
		// A cooperative client that finds itself unknown joins under a new id, and does not report a loss.
		if id != m.id {
			gained = slices.Sorted(maps.Keys(m.held))
		}
		m.id, m.epoch = id, epoch
		m.note("is %s at epoch %d", id, epoch)
		if len(gained) > 0 {
			m.cluster.history.Add(sim.Gained{Group: m.group.name, Consumer: m.name, Partitions: gained})
			m.cluster.tally.add("groups: partitions handed out", len(gained))
		}
	}
	m.mu.Unlock()
	m.cluster.history.Add(sim.Fetching{Group: m.group.name, Reader: m.name})
}

func (m *consumer) fetched(_ context.Context, _ *kgo.Client, reply *kmsg.OffsetFetchResponse) error {
	for _, g := range reply.Groups {
		_ = m.group.writeDown(m.name, g) // franz-go deals with the errors.
	}
	return nil
}

// revoked commits at the last moment, which shows if another already has the partitions.
func (m *consumer) revoked(ctx context.Context, client *kgo.Client, gone map[string][]int32) {
	if len(gone[workTopic]) > 0 && ctx.Err() == nil {
		time.Sleep(m.linger)
		m.commit(m.link)
	}
	m.lost(ctx, client, gone)
}

func (m *consumer) lost(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.frozen || len(gone[workTopic]) == 0 {
		return
	}
	m.note("gives up %v", gone[workTopic])
	for _, index := range gone[workTopic] {
		delete(m.held, index)
	}
}

// commit returns the partitions that were confirmed.
func (m *consumer) commit(link *coordinatorLink) []int32 {
	request := kmsg.NewPtrOffsetCommitRequest()
	m.mu.Lock()
	request.Group, request.MemberID, request.Generation, request.InstanceID = m.group.name, m.id, m.epoch, m.instance
	// Under the new protocol the epoch moves on without a word to the application.
	if id, epoch := m.client.GroupMetadata(); m.protocol == serverSide && id == m.id && !m.frozen {
		request.Generation = epoch
	}
	sent := sim.Committing{Group: m.group.name, Consumer: m.name, Partitions: slices.Sorted(maps.Keys(m.held))}
	if len(sent.Partitions) == 0 || m.group.quiet.Load() {
		m.mu.Unlock()
		return nil
	}
	sent.Offset = m.cluster.commits.Add(1)
	m.cluster.history.Add(sent)
	m.mu.Unlock()
	return link.commit(request, sent)
}

// work commits now and then, for a time or until done is closed.
func (m *consumer) work(rng *rand.Rand, span time.Duration, done <-chan struct{}) {
	for end := time.Now().Add(span); time.Now().Before(end); m.commit(m.link) {
		select {
		case <-time.After(time.Duration(rng.Int64N(int64(2 * groupHeartbeat)))):
		case <-done:
			return
		}
	}
}

func (m *consumer) leave() {
	m.note("leaves")
	defer time.AfterFunc(stopLimit, m.kill).Stop()
	m.client.Close()
	m.kill()
}

func (m *consumer) crash() {
	m.mu.Lock()
	m.frozen = true
	m.mu.Unlock()
	m.host.Crash()
	m.kill()
	m.client.Close()
}
