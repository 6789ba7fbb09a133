package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/courier"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// The pause between attempts doubles from the first to the last. A change of metadata cuts it short.
	firstPause, lastPause = 5 * time.Millisecond, time.Second
	// stuckAfter is how long markers may fail before the operator is told.
	stuckAfter = 30 * time.Second
)

// finish runs for as long as the machine lives. Its successor starts again from the log.
func (v *Service) finish(sh *Shard, s *coordinator.Step, d decision) {
	life := s.Life
	ask := func(access coordinator.Access, decide func(*coordinator.Step)) coordinator.Pending[struct{}] {
		return coordinator.Start(life, v.Runtime, d.id, access, func(current *Shard, s *coordinator.Step, reply coordinator.Reply[struct{}]) {
			if current == sh {
				decide(s)
			}
			reply.Send(s, struct{}{})
		})
	}
	s.Then(func(uncommitted error) {
		v.finishing.Go(func() {
			// The decision may yet commit, and then a read gets its answer.
			if uncommitted != nil && !v.retry(life, d, func() error { _, err := ask(coordinator.Reads, func(*coordinator.Step) {}).Wait(life); return err }) {
				return
			}
			if d.inherited {
				v.round.Add(1)
			}
			rest, completed := d.partitions, false
			if v.retry(life, d, func() (err error) { rest, err = v.mark(life, d, rest); return err }) {
				v.retry(life, d, func() error {
					_, err := ask(coordinator.Writes, func(s *coordinator.Step) {
						if !completed {
							completed = true
							sh.complete(s, d.id)
						}
					}).Wait(life)
					return err
				})
			}
		})
	})
}

// retry reports whether an attempt succeeded while life lasted.
func (v *Service) retry(life context.Context, d decision, attempt func() error) bool {
	warnAt := time.Now().Add(stuckAfter)
	for pause := firstPause; life.Err() == nil; pause = min(2*pause, lastPause) {
		changed := *v.changed.Load()
		err := attempt()
		if err == nil {
			return life.Err() == nil
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(10 * stuckAfter)
			v.cfg.Logger.Warn("a transaction is decided but cannot end yet, which holds back read_committed consumers", "id", d.id, "err", err)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-life.Done():
		}
	}
	return false
}

// mark makes one attempt at each partition, and returns those that still lack their marker.
func (v *Service) mark(ctx context.Context, d decision, partitions []Partition) (rest []Partition, failure error) {
	image, byLeader := v.cfg.Replicas.Image(), map[int32][]Partition{}
	for _, p := range partitions {
		if state := image.Topic(p.Topic).Partition(p.Index); state != nil {
			byLeader[state.Leader] = append(byLeader[state.Leader], p)
		}
	}
	own := byLeader[v.cfg.NodeID]
	delete(byLeader, v.cfg.NodeID)
	var chunks [][]Partition
	var calls []*courier.Part[kmsg.WriteTxnMarkersRequestMarker, error]
	for _, leader := range slices.Sorted(maps.Keys(byLeader)) {
		for chunk := range slices.Chunk(byLeader[leader], courier.MaxPartitions) {
			chunks, calls = append(chunks, chunk), append(calls, v.markers.Start(ctx, image, leader, courier.Size{Partitions: len(chunk)}, d.marker(image, chunk)))
		}
	}
	note := func(p Partition, err error) {
		if errors.Is(err, kerr.InvalidProducerEpoch) {
			// Either this coordinator is deposed and can complete nothing, or the marker has nothing left to end.
			v.cfg.Logger.Warn("a partition has seen a later epoch of a producer than its transaction's", "id", d.id, "topic", p.Topic, "partition", p.Index)
		} else if err != nil {
			rest, failure = append(rest, p), fmt.Errorf("partition %s-%d: %w", p.Topic, p.Index, err)
		}
	}
	if len(own) > 0 {
		for i, err := range v.markOwn(ctx, d, image, own) {
			note(own[i], err)
		}
	}
	for i, call := range calls {
		errs, err := call.Wait()
		for j, p := range chunks[i] {
			if err == nil {
				note(p, errs[j])
			} else {
				note(p, err)
			}
		}
	}
	return rest, failure
}

func (v *Service) markOwn(ctx context.Context, d decision, image *metadata.Image, partitions []Partition) []error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	round := v.round.Load()
	if err := ctx.Err(); err != nil { // After the round is read, as in sendMarkers.
		return slices.Repeat([]error{err}, len(partitions))
	}
	return awaitAll(v.startMarkers(ctx, d.marker(image, partitions), v.sender, round))
}
