package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// fetchVersion has topic ids and the follower's broker epoch.
	fetchVersion = 16
	// firstPatience is how long a new partition waits for the request under way
	// before that is given up. It doubles while no request gets through.
	firstPatience = 10 * time.Millisecond
	// cheapSession is the most partitions of a session that is given up so soon.
	cheapSession = 2000
)

var errHurried = errors.New("the fetch was given up for one with more partitions")

// leaderLink is a follower's connection to a leader and its fetch session there.
// It belongs to one goroutine, but for hurry.
type leaderLink struct {
	manager *Manager
	leader  int32
	address string
	client  *wire.Client

	sessionID, sessionEpoch int32
	// asked is what the session holds once the next request has been sent.
	asked map[metadata.PartitionKey]ask
	// unsent holds the keys that have been put or forgotten since the last request.
	unsent   map[metadata.PartitionKey]struct{}
	patience time.Duration

	mu sync.Mutex
	// hurried is set if a partition came after begin.
	hurried bool
	// giveUp starts the countdown to the end of the request under way, if there is one.
	giveUp func()
}

type ask struct {
	partition *Partition
	position
}

func newLeaderLink(m *Manager, leader int32) *leaderLink {
	return &leaderLink{
		manager: m, leader: leader, patience: firstPatience,
		asked: map[metadata.PartitionKey]ask{}, unsent: map[metadata.PartitionKey]struct{}{},
	}
}

func (l *leaderLink) put(p *Partition, at position) {
	l.asked[p.key()], l.unsent[p.key()] = ask{partition: p, position: at}, struct{}{}
}

func (l *leaderLink) forget(p *Partition) {
	// A partition that left and came back is another Partition with the same key.
	if l.asked[p.key()].partition == p {
		delete(l.asked, p.key())
		l.unsent[p.key()] = struct{}{}
	}
}

func (l *leaderLink) close() {
	if l.client != nil {
		l.client.Close()
	}
	l.client, l.sessionEpoch = nil, OpenSession
	clear(l.unsent)
}

// begin is called before the partitions of the next request are gathered.
func (l *leaderLink) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurried, l.giveUp = false, nil
}

// hurry says that a partition is missing from the request under way.
func (l *leaderLink) hurry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hurried && l.giveUp != nil {
		l.giveUp()
	}
	l.hurried = true
}

// fetch sends the next request. The response is valid until the next call.
func (l *leaderLink) fetch(ctx context.Context, wait time.Duration) (*kmsg.FetchResponse, error) {
	m, settings := l.manager, l.manager.replication()
	if address := m.Image().Broker(l.leader).AddressOn(m.listener); l.client == nil || address != l.address {
		l.close()
		l.address, l.client = address, wire.NewClient(wire.ClientConfig{
			Dial: m.dial, Address: address, ClientID: fmt.Sprintf("broker-%d-fetcher", m.nodeID),
			// One batch may exceed any limit, and a topic may admit the largest.
			MaxResponseBytes: math.MaxInt32, ReuseBuffer: true,
		})
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(settings.SocketTimeout+wait, func() { cancel(context.DeadlineExceeded) })
	defer deadline.Stop()
	patience := l.patience
	if len(l.asked) > cheapSession {
		patience += 2 * settings.FetchWait
	}
	l.mu.Lock()
	l.giveUp = func() { time.AfterFunc(patience, func() { cancel(errHurried) }) }
	if l.hurried {
		wait = 0
	}
	l.mu.Unlock()

	answer, err := l.client.Do(ctx, l.request(wait))
	response, _ := answer.(*kmsg.FetchResponse)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		// The old id stays, so that the leader drops that session for the new one.
		l.sessionEpoch = OpenSession
		if errors.Is(context.Cause(ctx), errHurried) {
			l.patience = min(2*l.patience, settings.SocketTimeout)
			return nil, errHurried
		}
		return nil, err
	}
	l.patience = firstPatience
	if l.sessionID = response.SessionID; l.sessionID == 0 {
		l.sessionEpoch = OpenSession
	} else {
		l.sessionEpoch = l.sessionEpoch%math.MaxInt32 + 1
	}
	return response, nil
}

func (l *leaderLink) request(wait time.Duration) *kmsg.FetchRequest {
	m, settings := l.manager, l.manager.replication()
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaState.ID, req.ReplicaState.Epoch = fetchVersion, m.nodeID, m.brokerEpoch
	req.SessionID, req.SessionEpoch = l.sessionID, l.sessionEpoch
	// Rounded up, or a wait for a held partition would end just before its time.
	req.MaxWaitMillis = int32(min((wait + time.Millisecond - 1).Milliseconds(), math.MaxInt32))
	req.MinBytes, req.MaxBytes = int32(settings.FetchMinBytes), int32(settings.FetchResponseMaxBytes)
	topics := map[metadata.ID]int{}
	add := func(key metadata.PartitionKey, at ask) {
		i, ok := topics[key.Topic]
		if !ok {
			i, topics[key.Topic] = len(req.Topics), len(req.Topics)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{TopicID: key.Topic})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.PartitionMaxBytes = key.Index, at.leaderEpoch, int32(settings.FetchMaxBytes)
		p.FetchOffset, p.LastFetchedEpoch, p.LogStartOffset = at.end, at.lastEpoch, at.partitionStart
		if at.compaction != (Compaction{}) {
			p.UnknownTags.Set(CompactionTag, at.compaction.Encode())
		}
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, p)
	}
	if l.sessionEpoch == OpenSession {
		clear(l.unsent)
		for key, at := range l.asked {
			add(key, at)
		}
	}
	for key := range l.unsent {
		if at, ok := l.asked[key]; ok {
			add(key, at)
		} else {
			req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{TopicID: key.Topic, Partitions: []int32{key.Index}})
		}
	}
	clear(l.unsent)
	return req
}
