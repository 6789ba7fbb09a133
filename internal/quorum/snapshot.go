package quorum

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// The tail is what stays in memory of the entries before a snapshot, for nodes that are a little behind.
const (
	tailEntries = 1024
	tailBytes   = 8 << 20
)

// snapshots is the loop's part in making, serving and fetching them.
type snapshots struct {
	// latest is served to those who begin, and previous to those who had begun.
	latest, previous packed
	// waiting want one at least as new as what was applied when they asked.
	waiting []snapshotWaiter
	// due is set while the log has outgrown its limit.
	due bool
	// Each of these is under way once at a time.
	taking, fetching, installing bool
	// incoming has been given to raft, which has yet to say whether it takes it.
	incoming download
}

type snapshotWaiter struct {
	index uint64
	reply reply[packed]
}

// packed is a snapshot as it travels.
type packed struct {
	index      uint64
	data       []byte
	checksum   uint32
	generation uint64
}

type download struct {
	state  *pb.Snapshot
	packed packed
}

func pack(s *pb.Snapshot) (packed, error) {
	data, err := proto.Marshal(s)
	return packed{index: s.GetIndex(), generation: s.GetRoster().GetGeneration(), data: data, checksum: crc32.Checksum(data, castagnoli)}, err
}

func raftMetadata(s *pb.Snapshot) *raftpb.SnapshotMetadata {
	return &raftpb.SnapshotMetadata{Index: new(s.GetIndex()), Term: new(s.GetTerm()), ConfState: confState(s.GetRoster())}
}

func (s *snapshots) offer(p packed) {
	if p.index > s.latest.index {
		s.previous, s.latest = s.latest, p
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(w snapshotWaiter) bool {
		if w.index <= s.latest.index {
			w.reply.send(s.latest)
		}
		return w.index <= s.latest.index
	})
}

func (d *driver) takeSnapshot() {
	if d.snapshots.taking || d.applied <= d.snapshots.latest.index {
		return
	}
	d.snapshots.taking = true
	d.applying.push(func() error {
		s, err := d.applier.snapshot()
		if err != nil {
			return err
		}
		p, err := pack(s)
		if err != nil {
			return err
		}
		d.post(func() error { return d.trim(s, p) })
		return nil
	})
}

// trim drops the entries that a new snapshot covers, from the disk and but for the tail from memory.
func (d *driver) trim(s *pb.Snapshot, p packed) error {
	d.writer.jobs.push(write{compact: s, done: func() {
		d.post(func() error {
			if d.snapshots.taking, d.snapshots.due = false, false; len(d.snapshots.waiting) > 0 {
				d.takeSnapshot()
			}
			return nil
		})
	}})
	if p.index <= d.snapshots.latest.index {
		return nil // The leader's snapshot has overtaken it.
	}
	d.snapshots.offer(p)
	if _, err := d.storage.CreateSnapshot(p.index, confState(s.GetRoster()), nil); err != nil {
		return err
	}
	first, _ := d.storage.FirstIndex() // It cannot fail.
	entries, err := d.storage.Entries(first, p.index+1, math.MaxUint64)
	if err != nil {
		return err
	}
	size := 0
	for _, e := range slices.Backward(entries) {
		if size += len(e.GetData()); size > tailBytes || p.index-e.GetIndex() >= tailEntries {
			return d.storage.Compact(e.GetIndex())
		}
	}
	return nil
}

func (d *driver) answerSnapshot(ctx context.Context, req *pb.FetchSnapshot, resp *pb.Response) error {
	p, err := ask(ctx, d, func(r reply[packed]) {
		s, index := &d.snapshots, req.GetIndex()
		if req.GetOffset() == 0 && s.latest.generation != d.roster.GetGeneration() {
			index = max(index, d.applied) // Whoever began before a forced recovery would be refused the rest.
		}
		switch {
		case index == s.latest.index || req.GetOffset() == 0 && index < s.latest.index:
			r.send(s.latest)
		case index == s.previous.index:
			r.send(s.previous)
		case req.GetOffset() == 0 && index <= d.applied && len(s.waiting) < maxObservers:
			s.waiting = append(s.waiting, snapshotWaiter{index, r})
			d.takeSnapshot()
		default:
			r.fail(fmt.Errorf("controller %d has no snapshot at entry %d", d.q.cfg.Self.NodeID, index))
		}
	})
	if err != nil {
		return err
	}
	rest := p.data[min(req.GetOffset(), uint64(len(p.data))):]
	resp.Chunk = rest[:min(len(rest), int(min(req.GetMaxBytes(), maxChunkBytes)))]
	resp.Index, resp.Size, resp.Checksum = p.index, uint64(len(p.data)), p.checksum
	return nil
}

// downloadSnapshot fetches a snapshot at or after an index, chunk by chunk.
func downloadSnapshot(ctx context.Context, call caller, atLeast uint64, chunkBytes int) (download, error) {
	p := packed{index: atLeast}
	for more := true; more; {
		req := &pb.FetchSnapshot{Index: p.index, Offset: uint64(len(p.data)), MaxBytes: uint32(chunkBytes)}
		resp, err := call(ctx, &pb.Request{Kind: &pb.Request_FetchSnapshot{FetchSnapshot: req}})
		if err != nil {
			return download{}, err
		}
		if len(resp.GetChunk()) == 0 || resp.GetSize() > maxSnapshotBytes {
			return download{}, fmt.Errorf("a metadata snapshot of %d bytes is cut short or over the limit of %d", resp.GetSize(), maxSnapshotBytes)
		}
		p = packed{index: resp.GetIndex(), data: append(p.data, resp.GetChunk()...), checksum: resp.GetChecksum()}
		more = uint64(len(p.data)) < resp.GetSize()
	}
	s := new(pb.Snapshot)
	if crc32.Checksum(p.data, castagnoli) != p.checksum || proto.Unmarshal(p.data, s) != nil ||
		s.GetIndex() != p.index || p.index < max(atLeast, 1) || p.index >= maxCount || s.GetTerm() == 0 || s.GetTerm() >= maxCount {
		return download{}, errors.New("a metadata snapshot arrived damaged")
	}
	p.generation = s.GetRoster().GetGeneration()
	return download{s, p}, checkRoster(s.GetRoster())
}

// fetchSnapshot gets what the leader has announced, and gives it to raft as if the message had held it.
func (d *driver) fetchSnapshot(m *raftpb.Message) {
	if d.snapshots.fetching || m.GetFrom() != d.election.lead || d.snapshots.installing {
		return
	}
	d.snapshots.fetching = true
	_, address := d.locate(m.GetFrom())
	q := d.q
	q.spawn(func() error {
		got, err := downloadSnapshot(q.ctx, q.at(address, q.cfg.RequestTimeout), m.GetSnapshot().GetMetadata().GetIndex(), q.cfg.SnapshotChunkBytes)
		d.post(func() error {
			d.snapshots.fetching = false
			if err != nil || got.state.GetTerm() > m.GetTerm() {
				q.cfg.Logger.Debug("could not fetch the leader's metadata snapshot", "err", err)
				return nil
			}
			d.snapshots.incoming = got
			m.Snapshot = &raftpb.Snapshot{Metadata: raftMetadata(got.state)}
			return d.node.Step(m)
		})
		return nil
	})
}

// installed puts the leader's snapshot to use, now that it is on disk.
func (d *driver) installed(s *raftpb.Snapshot, got download) error {
	d.q.cfg.Logger.Info("installed the leader's metadata snapshot", "index", got.packed.index, "bytes", len(got.packed.data))
	d.snapshots.installing = false
	d.snapshots.offer(got.packed)
	d.applying.push(func() error {
		if err := d.applier.restore(got.state); err != nil {
			return err
		}
		d.post(func() error {
			d.applied, d.appliedTerm = got.state.GetIndex(), got.state.GetTerm()
			return nil
		})
		return nil
	})
	return d.storage.ApplySnapshot(s)
}
