package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/queue/source"
)

const (
	// maxLanes bounds the pairs of group and partition that are open on a node.
	maxLanes = 100_000
	// linger lets a partition store what its last session released, and spares a consumer that reconnects the load.
	linger = time.Minute
)

type laneKey struct {
	group string
	index int32
}

// A lane is one group on one leadership of a partition.
type lane struct {
	*delivery.Partition
	key   share.Key
	log   *source.Log
	topic string

	seats int
	// unused runs while there are no seats.
	unused  *time.Timer
	removed bool
}

// attachLocked gives a seat the lane of the partition's current leadership.
func (s *Service) attachLocked(group string, st *seat) error {
	if st.lane != nil && !st.lane.removed {
		return nil
	}
	st.lane = nil
	key := laneKey{group, st.key.Index}
	l := s.lanes[st.key.Topic][key]
	if l == nil {
		var err error
		if l, err = s.openLocked(group, st.key); err != nil {
			return err
		}
	}
	if l.seats++; l.unused != nil {
		l.unused.Stop()
		l.unused = nil
	}
	st.lane = l
	st.served.Store(false)
	return nil
}

func (s *Service) openLocked(group string, at metadata.PartitionKey) (*lane, error) {
	log, err := s.cfg.Reader.Open(at)
	if err != nil {
		return nil, err
	}
	if s.laneCount >= maxLanes {
		return nil, kafkaerr.New(kerr.UnknownServerError, "this broker serves %d pairs of share group and partition, which is its limit", maxLanes)
	}
	settings := &groupSettings{replicas: s.cfg.Replicas, group: group}
	l := &lane{key: share.Key{Group: group, Topic: at.Topic, Partition: at.Index}, log: log}
	l.topic, _ = log.Name()
	l.Partition = delivery.Open(delivery.Config{
		Key: l.key, Log: log, Store: s.cfg.Store, Letters: s.cfg.Letters, Settings: settings.get, Logger: s.cfg.Logger,
	})
	if s.lanes[at.Topic] == nil {
		s.lanes[at.Topic] = map[laneKey]*lane{}
	}
	s.lanes[at.Topic][laneKey{group, at.Index}] = l
	s.laneCount++
	s.countOpenedLocked(l)
	return l, nil
}

// detachLocked releases what a holder has in a seat's lane.
func (s *Service) detachLocked(st *seat, holder delivery.Holder) {
	l := st.lane
	if st.lane = nil; l == nil || l.removed {
		return
	}
	l.Release(holder)
	if l.seats--; l.seats == 0 {
		s.lingerLocked(l)
	}
}

func (s *Service) lingerLocked(l *lane) {
	var timer *time.Timer
	timer = time.AfterFunc(linger, func() {
		s.mu.Lock()
		due := l.unused == timer
		if due && l.Stats().Archiving > 0 { // Nobody else would write its dead letters.
			due = false
			timer.Reset(linger)
		}
		if due {
			s.removeLocked(l)
		}
		s.mu.Unlock()
		if due {
			l.Close()
		}
	})
	l.unused = timer
}

// removeLocked leaves it to the caller to close the lane, which may wait.
func (s *Service) removeLocked(l *lane) {
	if l.removed = true; l.unused != nil {
		l.unused.Stop()
		l.unused = nil
	}
	lanes := s.lanes[l.key.Topic]
	if delete(lanes, laneKey{l.key.Group, l.key.Partition}); len(lanes) == 0 {
		delete(s.lanes, l.key.Topic)
	}
	s.laneCount--
	s.countClosedLocked(l)
}

// Apply closes the partitions whose leadership or topic has gone. It comes after the replicas have the change.
func (s *Service) Apply(change metadata.Change) {
	var gone []*lane
	s.mu.Lock()
	for _, id := range change.Topics {
		for _, l := range s.lanes[id] {
			if _, err := l.log.Bounds(); err != nil {
				s.removeLocked(l)
				gone = append(gone, l)
			}
		}
	}
	s.mu.Unlock()
	for _, l := range gone {
		l.Close()
	}
}

// discard closes a lane that has failed for good, so that the next request opens another.
func (s *Service) discard(l *lane) {
	s.mu.Lock()
	first := !l.removed
	if first {
		s.removeLocked(l)
	}
	s.mu.Unlock()
	if first {
		l.Close()
	}
}

func (s *Service) lanesLocked() []*lane {
	all := make([]*lane, 0, s.laneCount)
	for _, lanes := range s.lanes {
		all = slices.AppendSeq(all, maps.Values(lanes))
	}
	return all
}
