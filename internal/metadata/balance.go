package metadata

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// BalanceJob is the controller's latest job of moving replicas. It holds the aim and
// the moves under way. The rest of the plan is made anew by each active controller.
type BalanceJob struct {
	// ID is zero if there has been no job.
	ID            uint64
	Ended, Halted bool
	// Every job empties the brokers that are leaving. With Drain it lasts until
	// they are empty, and with Even it evens the others. Auto says that nobody asked for it.
	Drain, Even, Auto bool
	// Throttle is in bytes a second. Zero stands for klamm.balance.max.bytes.per.second.
	Throttle int64
	// Dead lists the brokers whose unusable replicas are rebuilt elsewhere.
	Dead  []int32
	Moves []BalanceMove
	// The counts are of the moves that have ended.
	Moved, MovedBytes, GivenUp int64
}

// BalanceMove is a reassignment that a job began.
type BalanceMove struct {
	Partition PartitionKey
	From, To  []int32
	Bytes     int64
}

// Running reports whether there is a job, and it has not ended.
func (j *BalanceJob) Running() bool { return j.ID != 0 && !j.Ended }

// Copies reports whether the job is giving a broker a replica of a partition.
func (j *BalanceJob) Copies(key PartitionKey, to int32) bool {
	return slices.ContainsFunc(j.Moves, func(m BalanceMove) bool {
		return m.Partition == key && slices.Contains(m.To, to) && !slices.Contains(m.From, to)
	})
}

// IsDrained reports whether new replicas are kept off a broker.
func (m *Image) IsDrained(broker int32) bool { return m.drained[broker] }

// TakesReplicas reports whether a broker is registered, and neither cordoned nor drained.
func (m *Image) TakesReplicas(broker int32) bool {
	return m.brokers[broker] != nil && !m.brokers[broker].Cordoned && !m.drained[broker]
}

// Drained returns the drained brokers in order.
func (m *Image) Drained() []int32 { return slices.Sorted(maps.Keys(m.drained)) }

// BalanceJobRecord replaces the job.
func BalanceJobRecord(j BalanceJob) *Record {
	r := &metapb.BalanceJob{
		Id: j.ID, Ended: j.Ended, Halted: j.Halted, Drain: j.Drain, Even: j.Even, Auto: j.Auto, Throttle: j.Throttle, Dead: j.Dead,
		Moved: j.Moved, MovedBytes: j.MovedBytes, GivenUp: j.GivenUp,
	}
	for _, m := range j.Moves {
		r.Moves = append(r.Moves, &metapb.BalanceMove{TopicId: m.Partition.Topic[:], Index: m.Partition.Index, From: m.From, To: m.To, Size: m.Bytes})
	}
	return &Record{Kind: &metapb.Record_BalanceJob{BalanceJob: r}}
}

// DrainedBrokerRecord keeps new replicas off a broker, or lets them on again.
func DrainedBrokerRecord(id int32, drained bool) *Record {
	return &Record{Kind: &metapb.Record_DrainedBroker{DrainedBroker: &metapb.DrainedBroker{Id: id, Drained: drained}}}
}

func (e *editor) balanceJob(r *metapb.BalanceJob) error {
	j := BalanceJob{
		ID: r.GetId(), Ended: r.GetEnded(), Halted: r.GetHalted(), Drain: r.GetDrain(), Even: r.GetEven(), Auto: r.GetAuto(),
		Throttle: r.GetThrottle(), Dead: r.GetDead(), Moved: r.GetMoved(), MovedBytes: r.GetMovedBytes(), GivenUp: r.GetGivenUp(),
	}
	for _, m := range r.GetMoves() {
		topic, err := idFromBytes(m.GetTopicId())
		if err != nil {
			return err
		}
		j.Moves = append(j.Moves, BalanceMove{Partition: PartitionKey{topic, m.GetIndex()}, From: m.GetFrom(), To: m.GetTo(), Bytes: m.GetSize()})
	}
	e.Image.Balance = j
	return nil
}

func (e *editor) setDrained(id int32, drained bool) {
	if e.Image.drained[id] == drained {
		return
	}
	if e.Image.drained = with(e.Image.drained, id, true); !drained {
		delete(e.Image.drained, id)
	}
}

func (m *Image) appendBalance(records []*Record) []*Record {
	for _, id := range m.Drained() {
		records = append(records, DrainedBrokerRecord(id, true))
	}
	if m.Balance.ID != 0 {
		records = append(records, BalanceJobRecord(m.Balance))
	}
	return records
}
