package replica

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

// maxSenders bounds the coordinating processes whose rounds one leadership
// remembers. Past it, the one heard from longest ago is forgotten.
const maxSenders = 1024

// Guard is how a leader stood for one producer before its coordinator was asked.
// It holds only for that leadership.
type Guard struct {
	// Open is set if the producer has a transaction open here at this epoch, so nobody need ask.
	Open bool
	// CoordinatorEpoch is that of the producer's last marker, or -1.
	CoordinatorEpoch int32

	log         storage.Guard
	leaderEpoch int32
}

// Ending is a request to write a marker.
type Ending struct {
	record.Marker
	// V2 asks for the rules of KIP-890.
	V2 bool
	// LeaderEpoch is AnyEpoch from a tool.
	LeaderEpoch int32
	// Sender is unique to a coordinating process, and 0 from a tool. Its Round rises
	// whenever it has given up on a call. A leader refuses a round lower than one
	// that it has taken from that sender, so that a marker which was delayed and sent
	// again cannot end the producer's next transaction.
	Sender, Round int64
}

// Guard comes before a coordinator is asked whether a producer may write.
func (p *Partition) Guard(producerID int64, epoch int16) (Guard, error) {
	return p.guardAt(AnyEpoch, producerID, epoch)
}

func (p *Partition) guardAt(leaderEpoch int32, producerID int64, epoch int16) (Guard, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(leaderEpoch); err != nil {
		return Guard{}, err
	}
	g, err := p.log.Guard(producerID, epoch)
	return Guard{Open: g.Open, CoordinatorEpoch: g.CoordinatorEpoch, log: g, leaderEpoch: p.state.LeaderEpoch}, err
}

// checkGuard is for a leader, and needs p.mu.
func (p *Partition) checkGuard(g Guard) error {
	if g.leaderEpoch != p.state.LeaderEpoch {
		return kafkaerr.New(kerr.NotLeaderForPartition, "partition %s changed its leader epoch while the transaction was checked", p.id)
	}
	return nil
}

// AppendTransactional is Append for a batch of a transaction. It is refused if a
// marker of its producer has been written since g was taken.
func (p *Partition) AppendTransactional(b record.Batch, g Guard, v2, commit bool, now time.Time) (Write, error) {
	return p.appendTransactionalAt(AnyEpoch, b, g, v2, commit, now)
}

func (p *Partition) appendTransactionalAt(leaderEpoch int32, b record.Batch, g Guard, v2, commit bool, now time.Time) (Write, error) {
	if err := p.log.AllowTransactions(); err != nil {
		p.Postpone(b, now)
		return Write{}, p.writeFault(err)
	}
	return p.appendAt(leaderEpoch, p.guarded(g, v2), b, commit, now)
}

func (p *Partition) guarded(g Guard, v2 bool) appender {
	return func(log *storage.Log, b record.Batch, now time.Time) (storage.Appended, error) {
		if err := p.checkGuard(g); err != nil {
			p.Postpone(b, now)
			return storage.Appended{}, err
		}
		return log.AppendTransactional(b, g.log, v2, now)
	}
}

// AppendMarker ends a producer's transaction. The Write waits for the marker to commit.
func (p *Partition) AppendMarker(e Ending, now time.Time) (Write, error) {
	return p.appendMarkerAt(AnyEpoch, e, now)
}

func (p *Partition) appendMarkerAt(leaderEpoch int32, e Ending, now time.Time) (Write, error) {
	if err := p.log.AllowTransactions(); err != nil {
		return Write{}, p.writeFault(err)
	}
	p.lockForAppend()
	defer p.mu.Unlock()
	if err := p.checkEnding(leaderEpoch, e); err != nil {
		return Write{}, err
	}
	if err := p.checkMinISR(); err != nil {
		return Write{}, err
	}
	done, err := p.log.AppendMarker(e.Marker, e.V2, now)
	if err != nil {
		return Write{}, p.writeFault(err)
	}
	p.leader.rounds.note(e)
	p.marked = true
	return p.written(done, true, now)
}

// checkEnding needs p.mu.
func (p *Partition) checkEnding(leaderEpoch int32, e Ending) error {
	if err := p.checkLeader(leaderEpoch); err != nil {
		return err
	}
	if err := p.checkEpoch(e.LeaderEpoch); err != nil {
		return err
	}
	if p.leader.rounds.isStale(e) {
		return kafkaerr.New(kerr.RequestTimedOut, "the marker of producer %d reached partition %s after its sender had given up on it", e.ProducerID, p.id)
	}
	return nil
}

// rounds holds the highest round taken from each sender, the one heard from last at the end.
type rounds []round

type round struct{ sender, number int64 }

func (rs rounds) isStale(e Ending) bool {
	return slices.ContainsFunc(rs, func(r round) bool { return r.sender == e.Sender && r.number > e.Round })
}

// note takes an ending that is not stale.
func (rs *rounds) note(e Ending) {
	if e.Sender == 0 {
		return
	}
	*rs = slices.DeleteFunc(*rs, func(r round) bool { return r.sender == e.Sender })
	*rs = append(slices.Delete(*rs, 0, max(len(*rs)+1-maxSenders, 0)), round{e.Sender, e.Round})
}
