package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

// firstBackoff is short because the commonest error, a leader that has yet to
// hear that it leads, passes in a moment. It doubles up to replica.fetch.backoff.ms.
const firstBackoff = 5 * time.Millisecond

// lane names one of the num.replica.fetchers that copy from a leader.
type lane struct {
	leader int32
	index  uint32
}

// fetcher copies partitions from one leader, one request at a time.
type fetcher struct {
	manager *Manager
	// changed holds the partitions that have come, gone or changed epoch.
	changed *workList
	link    *leaderLink

	// The rest belongs to the fetcher's goroutine.
	// due holds the partitions to look at before the next request.
	due []*Partition
	// held holds those that are left out until a time.
	held map[*Partition]time.Time
	// backoffs holds the last pause of each partition whose last fetch failed.
	backoffs map[*Partition]time.Duration
}

// fetcherFor runs on the goroutine that applies changes.
func (m *Manager) fetcherFor(leader int32, key metadata.PartitionKey) *fetcher {
	spread := binary.BigEndian.Uint32(key.Topic[:]) + uint32(key.Index)
	at := lane{leader: leader, index: spread % uint32(max(m.replication().Fetchers, 1))}
	f := m.fetchers[at]
	if f == nil {
		f = &fetcher{
			manager: m, changed: newWorkList(), link: newLeaderLink(m, leader),
			held: map[*Partition]time.Time{}, backoffs: map[*Partition]time.Duration{},
		}
		m.fetchers[at] = f
		m.spawn(f.run)
	}
	return f
}

// invite has a partition fetched soon, even if the request under way is waiting for others.
func (f *fetcher) invite(p *Partition) {
	f.changed.add(p)
	f.link.hurry()
}

func (f *fetcher) run(ctx context.Context) {
	defer f.link.close()
	for backoff := time.Duration(0); ctx.Err() == nil; {
		f.link.begin()
		wait := f.prepare(time.Now())
		if len(f.link.asked) == 0 {
			f.idle(ctx, wait)
			continue
		}
		response, err := f.link.fetch(ctx, wait)
		switch {
		case err == nil:
			backoff = 0
			f.absorb(response, time.Now())
		case !errors.Is(err, errHurried):
			backoff = f.nextBackoff(backoff)
			f.manager.logger.Debug("could not fetch from a leader", "broker", f.link.leader, "err", err)
			f.sleep(ctx, backoff)
		}
	}
}

func (f *fetcher) nextBackoff(last time.Duration) time.Duration {
	return min(max(2*last, firstBackoff), max(f.manager.replication().FetchBackoff, firstBackoff))
}

// idle waits with nothing to fetch.
func (f *fetcher) idle(ctx context.Context, wait time.Duration) {
	if len(f.held) == 0 {
		f.link.close()
		wait = math.MaxInt64
	}
	f.sleep(ctx, wait)
}

func (f *fetcher) sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-f.changed.wake:
	case <-ctx.Done():
	}
}

// prepare brings the next request up to date, and returns how long it may wait at the leader.
func (f *fetcher) prepare(now time.Time) (wait time.Duration) {
	for _, p := range f.changed.take(math.MaxInt) {
		delete(f.held, p)
		delete(f.backoffs, p)
		f.due = append(f.due, p)
	}
	for p, until := range f.held {
		if !until.After(now) {
			delete(f.held, p)
			f.due = append(f.due, p)
		}
	}
	for _, p := range f.due {
		f.ask(p, now)
	}
	clear(f.due)
	f.due = f.due[:0]
	wait = f.manager.replication().FetchWait
	for _, until := range f.held {
		wait = min(wait, until.Sub(now))
	}
	return wait
}

func (f *fetcher) ask(p *Partition, now time.Time) {
	m := f.manager
	at, unsynced, ok := p.wanted(f)
	if !ok {
		f.link.forget(p)
		return
	}
	if delay := at.brake.delay(now); delay > 0 {
		f.hold(p, now.Add(min(delay, m.replication().FetchBackoff)))
		return
	}
	// The syncs of one reply were all requested before this waits for the first.
	if unsynced {
		if err := p.log.Sync(); err != nil {
			f.failed(p, err, now)
			return
		}
	}
	f.link.put(p, at)
}

func (f *fetcher) hold(p *Partition, until time.Time) {
	f.held[p] = until
	f.link.forget(p)
}

func (f *fetcher) absorb(response *kmsg.FetchResponse, now time.Time) {
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			asked, ok := f.link.asked[metadata.PartitionKey{Topic: topic.TopicID, Index: answer.Partition}]
			if !ok {
				continue
			}
			asked.brake.charge(len(answer.RecordBatches))
			moved, err := asked.partition.absorb(f, asked.position, answer, now)
			if err != nil {
				f.failed(asked.partition, err, now)
				continue
			}
			delete(f.backoffs, asked.partition)
			if moved {
				f.due = append(f.due, asked.partition)
			}
		}
	}
}

func (f *fetcher) failed(p *Partition, err error, now time.Time) {
	last := f.backoffs[p]
	f.backoffs[p] = f.nextBackoff(last)
	f.hold(p, now.Add(f.backoffs[p]))
	// An error that outlasts the short pauses is worth one line.
	if lasting := f.backoffs[p] == f.nextBackoff(f.backoffs[p]) && f.backoffs[p] != last; lasting && !isRaceWithMetadata(err) {
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			err = errors.New("the leader refuses this broker, and its log names the principal to list in super.users")
		}
		f.manager.logger.Warn("a replica cannot copy from its leader, and keeps trying", "partition", p.id, "leader", f.link.leader, "err", err)
	}
}

func isRaceWithMetadata(err error) bool {
	for _, race := range []error{errOutdated, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.NotLeaderForPartition, kerr.UnknownTopicID} {
		if errors.Is(err, race) {
			return true
		}
	}
	return false
}
