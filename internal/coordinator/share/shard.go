package share

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// noEpoch is the leader epoch until a Read has registered one.
const noEpoch = -1

// Op is one of Kafka's five requests about share state.
type Op int8

// Each has the method of Client of its name.
const (
	Initialize Op = iota
	Read
	Write
	Delete
	Summarize
	opCount
)

// Request is an Op's argument for one share partition. Each Op uses the fields that its Kafka request has, and Delete also StateEpoch.
type Request struct {
	Key Key
	Update
}

// Result is the answer to a Request. Read sets Ranges, and both it and Summarize set Summary.
type Result struct {
	Summary
	Ranges []Range
	Err    error
}

// Failed returns the result of a request that has failed.
func Failed(err error) Result { return Result{Summary: Summary{-1, -1, -1, -1}, Err: err} }

func refuse(code *kerr.Error, format string, args ...any) Result {
	return Failed(kafkaerr.New(code, format, args...))
}

// shard is the state of one partition of the topic.
type shard struct {
	entries map[Key]*entry
	// next is the offset of the log's next record. It may be too low, which only makes for less pruning.
	next int64
	upkeep
}

// entry is a share partition's last snapshot, with the updates since then merged in.
type entry struct {
	Stored
	snapshotOffset int64
	updates        int
}

func newShard() *shard { return &shard{entries: map[Key]*entry{}} }

// Apply implements coordinator.Machine.
func (sh *shard) Apply(r coordinator.Record) error {
	// Only a replayed record has its offset. The rest follow it, since the shard is the log's only writer.
	offset := max(sh.next, r.Offset)
	sh.next = offset + 1
	st, known, err := Decode(r)
	if err != nil || !known {
		return err
	}
	switch e := sh.entries[st.Key]; {
	case st.Snapshot && st.Deleted:
		delete(sh.entries, st.Key)
	case st.Snapshot:
		st.Ranges = merge(nil, disjoint(st.Ranges), st.Start)
		sh.entries[st.Key] = &entry{Stored: st, snapshotOffset: offset}
	case e != nil && !st.Deleted: // An update whose snapshot has been pruned is followed by a later one.
		e.State, e.LeaderEpoch = e.merged(st.Start, st.Ranges), max(e.LeaderEpoch, st.LeaderEpoch)
		e.updates++
	}
	return nil
}

func (sh *shard) decide(s *coordinator.Step, op Op, req Request) Result {
	// A step that appends nothing could otherwise be that of a coordinator that has been replaced.
	s.Confirm()
	key, e := req.Key, sh.entries[req.Key]
	switch {
	case key.Group == "" || len(key.Group) > math.MaxInt16:
		return refuse(kerr.InvalidRequest, "a group's id must have 1 to %d bytes", math.MaxInt16)
	case key.Partition < 0:
		return refuse(kerr.InvalidRequest, "the partition %d is negative", key.Partition)
	case !s.Image.Has(key.Topic, key.Partition):
		return refuse(kerr.UnknownTopicOrPartition, "topic %s has no partition %d, or does not exist", key.Topic, key.Partition)
	case op == Initialize:
		return sh.initialize(s, e, req)
	case op == Delete:
		return sh.bury(s, e, req)
	case op == Read:
		return sh.read(s, e, req)
	case op == Write:
		return sh.write(s, e, req)
	case e == nil:
		return Result{Summary: Summary{Start: -1, Settled: -1}}
	case e.isGrave():
		return Result{Summary: Summary{StateEpoch: e.StateEpoch, Start: -1, Settled: -1}}
	default:
		return Result{Summary: e.summary()}
	}
}

func (e *entry) summary() Summary { return Summary{e.StateEpoch, e.LeaderEpoch, e.Start, e.settled()} }

func (sh *shard) initialize(s *coordinator.Step, e *entry, req Request) Result {
	fresh := Stored{Key: req.Key, Snapshot: true, LeaderEpoch: noEpoch, State: State{StateEpoch: req.StateEpoch, Start: req.Start}}
	fresh.CreatedAt, fresh.WrittenAt = s.Now.UnixMilli(), s.Now.UnixMilli()
	switch {
	case req.Start < -1:
		return refuse(kerr.InvalidRequest, "the start offset %d is below -1", req.Start)
	case e == nil:
	case req.StateEpoch != noEpoch && req.StateEpoch < e.StateEpoch:
		return fencedState(e, req)
	case req.StateEpoch == e.StateEpoch && req.StateEpoch != noEpoch && !e.isGrave():
		// A late copy must not make a running queue start again, and so skip or repeat records.
		return Result{}
	default:
		fresh.SnapshotEpoch, fresh.StateEpoch = e.SnapshotEpoch+1, max(e.StateEpoch, req.StateEpoch)
	}
	sh.store(s, &fresh)
	return Result{}
}

func (sh *shard) read(s *coordinator.Step, e *entry, req Request) Result {
	switch {
	case e == nil || e.isGrave():
		return refuse(kerr.InvalidRequest, "share partition %s has not been initialized", req.Key)
	case req.LeaderEpoch == noEpoch:
	case req.LeaderEpoch < e.LeaderEpoch:
		return fencedLeader(e, req)
	case req.LeaderEpoch > e.LeaderEpoch:
		sh.update(s, e, Update{LeaderEpoch: req.LeaderEpoch, Start: e.Start})
		e = sh.entries[req.Key]
	}
	return Result{Summary: e.summary(), Ranges: slices.Clone(e.Ranges)}
}

func (sh *shard) write(s *coordinator.Step, e *entry, req Request) Result {
	switch err := checkRanges(req.Ranges); {
	case err != nil:
		return refuse(kerr.InvalidRequest, "share partition %s: %w", req.Key, err)
	case e == nil || e.isGrave():
		return refuse(kerr.FencedStateEpoch, "share partition %s has been deleted, or never was initialized", req.Key)
	case req.LeaderEpoch < e.LeaderEpoch:
		return fencedLeader(e, req)
	case req.StateEpoch != e.StateEpoch:
		return fencedState(e, req)
	case req.LeaderEpoch != e.LeaderEpoch || e.LeaderEpoch == noEpoch:
		return fencedLeader(e, req)
	case len(req.Ranges) == 0 && req.Start <= e.Start:
		return Result{}
	}
	// Each end of a new range adds at most one, so most writes need not be merged twice.
	if len(e.Ranges)+2*len(req.Ranges) > maxRanges {
		if err := checkRanges(e.merged(req.Start, req.Ranges).Ranges); err != nil {
			return refuse(kerr.InvalidRequest, "share partition %s would be too large: %w", req.Key, err)
		}
	}
	sh.update(s, e, req.Update)
	return Result{}
}

func fencedState(e *entry, req Request) Result {
	return refuse(kerr.FencedStateEpoch, "share partition %s has the state epoch %d, not %d", req.Key, e.StateEpoch, req.StateEpoch)
}

func fencedLeader(e *entry, req Request) Result {
	return refuse(kerr.FencedLeaderEpoch, "share partition %s was last read at the leader epoch %d, not %d", req.Key, e.LeaderEpoch, req.LeaderEpoch)
}

func (sh *shard) update(s *coordinator.Step, e *entry, u Update) {
	if e.updates >= s.Settings.Broker().Shares.UpdatesPerSnapshot {
		next := e.Stored
		next.State, next.LeaderEpoch, next.CreatedAt = e.merged(u.Start, u.Ranges), u.LeaderEpoch, s.Now.UnixMilli()
		sh.snapshot(s, next)
		return
	}
	sh.store(s, &Stored{Key: e.Key, SnapshotEpoch: e.SnapshotEpoch, LeaderEpoch: u.LeaderEpoch, State: State{Start: max(e.Start, u.Start), Ranges: u.Ranges}})
}

func (sh *shard) snapshot(s *coordinator.Step, next Stored) {
	next.SnapshotEpoch, next.WrittenAt = next.SnapshotEpoch+1, s.Now.UnixMilli()
	sh.store(s, &next)
}

func (sh *shard) remove(s *coordinator.Step, e *entry) {
	sh.store(s, &Stored{Key: e.Key, Snapshot: true, Deleted: true})
}

func (sh *shard) store(s *coordinator.Step, st *Stored) {
	s.Write(st.encode())
	sh.plan(s)
}
