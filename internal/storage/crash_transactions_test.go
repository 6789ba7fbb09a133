package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

// txnModel drives one log at random, and keeps every batch that it has held since it was last emptied.
type txnModel struct {
	*node
	rng     *rand.Rand
	history []record.Batch
	// forgetful is set once the log has had to replay itself after its start moved.
	forgetful bool
}

func TestTransactionsMatchAReplay(t *testing.T) {
	for seed := range uint64(18) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, seed, func(n *node) {
				m := &txnModel{node: n, rng: rand.New(rand.NewPCG(seed, 0))}
				n.topic.SegmentBytes, n.topic.IndexIntervalBytes = []int64{600, 4000, 1 << 20}[seed%3], 300
				n.topic.RetentionBytes = 2 * n.topic.SegmentBytes
				n.start()
				steps := []func(){m.commit, m.commit, m.truncate, m.restart, m.spoilFile, m.repair, m.sync, m.checkpoint}
				if seed%2 == 1 {
					steps = append(steps, m.moveStart, m.retain)
				}
				for range 100 {
					switch dice := m.rng.IntN(100); {
					case dice == 0:
						m.reset()
					case dice == 1:
						m.write(600)
					case dice < 45:
						m.write(m.rng.IntN(25))
					default:
						steps[m.rng.IntN(len(steps))]()
					}
					pass(0)
					m.verify()
				}
			})
		})
	}
}

func (m *txnModel) between(low, high int64) int64 { return low + m.rng.Int64N(high-low+1) }

func (m *txnModel) write(count int) {
	for range count {
		// The higher producers write seldom, so their transactions span segments.
		id, v2 := m.rng.Int64N(1+m.rng.Int64N(1+m.rng.Int64N(6))), m.rng.IntN(2) == 0
		m.log.mu.Lock()
		epoch, sequence, coordinator := max(m.log.producerEpoch(id), 0), int32(0), m.log.producers[id].coordinatorEpoch()
		if p := m.log.producers[id]; p != nil {
			sequence = p.nextSequence
		}
		m.log.mu.Unlock()
		switch dice := m.rng.IntN(10); {
		case dice == 0:
			m.put(plain(), func(b record.Batch) (Appended, error) { return m.log.Append(b, time.Now()) })
		case dice < 6:
			b := build(&record.Producer{ID: id, Epoch: epoch, BaseSequence: sequence, Transactional: true}, 0, make([]int64, 1+m.rng.IntN(3))...)
			m.put(b, func(b record.Batch) (Appended, error) {
				return m.log.AppendTransactional(b, m.guard(id, epoch), v2, time.Now())
			})
		default:
			if v2 {
				epoch++
			}
			marker := record.Marker{ProducerID: id, Epoch: epoch, Commit: dice == 6, CoordinatorEpoch: coordinator + m.rng.Int32N(2)}
			m.put(marker.Batch(time.Now().UnixMilli()), func(record.Batch) (Appended, error) { return m.log.AppendMarker(marker, v2, time.Now()) })
		}
	}
}

// put appends a batch as a leader or as a follower.
func (m *txnModel) put(b record.Batch, lead func(record.Batch) (Appended, error)) {
	b.SetBaseOffset(m.log.Offsets().End)
	b.SetLeaderEpoch(m.epoch)
	var err error
	if m.rng.IntN(2) == 0 {
		m.log.BeginEpoch(m.epoch)
		_, err = lead(b)
	} else {
		_, err = m.log.AppendReplicated(b, m.epoch, time.Now())
	}
	must(m.t, err)
	m.history = append(m.history, b)
}

// follow drops the batches that the log no longer has at its end.
func (m *txnModel) follow() {
	offsets := m.log.Offsets()
	m.history = slices.DeleteFunc(m.history, func(b record.Batch) bool { return b.BaseOffset() >= offsets.End })
}

func (m *txnModel) mayForget() { m.forgetful = m.forgetful || m.log.Offsets().Start > 0 }

// pick returns a batch that the log holds, or nil.
func (m *txnModel) pick() record.Batch {
	start := m.log.Offsets().Start
	held := slices.DeleteFunc(slices.Clone(m.history), func(b record.Batch) bool { return b.BaseOffset() < start })
	if len(held) == 0 {
		return nil
	}
	return held[len(held)-1-m.rng.IntN(1+m.rng.IntN(len(held)))]
}

func (m *txnModel) commit() {
	m.log.SaveHighWatermark(m.between(m.log.SavedHighWatermark(), m.log.Offsets().End))
	if m.rng.IntN(3) == 0 {
		pass(m.broker.Replication.CheckpointInterval)
	}
}

func (m *txnModel) truncate() {
	b := m.pick()
	if b == nil {
		return
	}
	m.mayForget()
	crashes := m.rng.IntN(3) == 0
	if crashes {
		m.sim.CutPowerAfter(m.rng.IntN(15))
	}
	if err := m.log.Truncate(b.LastOffset()); crashes {
		m.cutPower()
		m.start()
	} else {
		must(m.t, err)
	}
	m.follow()
}

func (m *txnModel) restart() {
	endings[m.rng.IntN(len(endings))].end(m.node)
	m.start()
	m.follow()
}

// spoilFile damages or removes the checkpoint or an index, while no process runs.
func (m *txnModel) spoilFile() {
	if len(m.history) == 0 {
		return
	}
	m.mayForget()
	m.sync()
	m.kill()
	if names := m.names(m.file(""), []string{checkpointName, abortsSuffix, abortsSuffix}[m.rng.IntN(3)]); len(names) > 0 {
		path := m.file(names[m.rng.IntN(len(names))])
		if size := len(m.contents(path)); size == 0 || m.rng.IntN(2) == 0 {
			must(m.t, m.mount().Remove(path))
		} else {
			must(m.t, m.sim.FlipBit(path, m.headerBytes+m.rng.Int64N(int64(size)), 1))
		}
	}
	m.start()
}

// repair damages a batch, perhaps has recovery meet it, and cuts it off.
func (m *txnModel) repair() {
	b := m.pick()
	if b == nil {
		return
	}
	m.mayForget()
	m.sync()
	base, pos := m.log.segments[m.log.segmentIndex(b.BaseOffset())].base, b.Size()-1
	for _, before := range m.history {
		if base <= before.BaseOffset() && before.BaseOffset() < b.BaseOffset() {
			pos += before.Size()
		}
	}
	m.stop()
	must(m.t, m.sim.FlipBit(m.segment(base), m.headerBytes+int64(pos), 1))
	if m.rng.IntN(2) == 0 {
		must(m.t, m.mount().RemoveAll(m.file(checkpointName)))
	}
	m.start()
	_, _ = readOne(m.log, b.BaseOffset()) // This finds the damage if recovery has not.
	must(m.t, m.log.CutDamage())
	equal(m.t, "end after the repair", m.log.Offsets().End, b.BaseOffset())
	m.follow()
}

func (m *txnModel) moveStart() {
	if b := m.pick(); b != nil && m.rng.IntN(2) == 0 {
		must(m.t, m.log.MoveStart(b.NextOffset()))
	}
}

func (m *txnModel) retain() {
	hw := m.log.SavedHighWatermark()
	stable := m.log.LastStable(hw)
	m.log.ApplyRetention(hw, time.Now())
	if start := m.log.Offsets().Start; start > stable {
		m.t.Fatalf("retention moved the start to %d, past the last stable offset %d", start, stable)
	}
}

func (m *txnModel) reset() {
	must(m.t, m.log.Reset(m.log.Offsets().End+m.rng.Int64N(3)))
	m.history, m.forgetful = nil, false
}
