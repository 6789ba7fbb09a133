package quorum

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

const (
	// maxQueuedMessages wait for one peer. Raft sends again what is dropped beyond them.
	maxQueuedMessages = 1024
	maxAddressBytes   = 512
)

// peers is how the loop reaches other controllers.
type peers struct {
	links map[uint64]*link
	// heard is what senders have said of themselves, which may be newer than the roster.
	heard map[uint64]Peer
	// complained is when a bad message was last logged.
	complained time.Time
}

// link is the goroutine that sends to one peer.
type link struct {
	address  string
	messages chan *raftpb.Message
	stop     context.CancelFunc
}

// locate returns the node id, or -1, and the address that go with a raft id.
func (d *driver) locate(id uint64) (nodeID int32, address string) {
	m := byRaftID(d.roster, id)
	if id == d.id {
		m = d.q.self
	}
	peer, heard := d.peers.heard[id]
	switch {
	case m != nil:
		peer.NodeID = m.GetNodeId()
	case !heard:
		return -1, ""
	}
	if address = cmp.Or(d.q.cfg.seedAddress(peer.NodeID), peer.Address); address == "" {
		address = storedAddress(m)
	}
	return peer.NodeID, address
}

func (d *driver) send(m *raftpb.Message) {
	to := m.GetTo()
	if m.GetType() == raftpb.MsgSnap {
		// This only tells the follower to fetch a snapshot. Raft repeats it until the follower has one.
		d.post(func() error { d.node.ReportSnapshot(to, raft.SnapshotFailure); return nil })
	}
	if m.GetType() == raftpb.MsgHeartbeat && d.reign != nil {
		d.reign.readRound = max(d.reign.readRound, readRound(m))
	}
	_, address := d.locate(to)
	l := d.peers.links[to]
	if l == nil || l.address != address {
		d.dropLink(to)
		if address == "" {
			return
		}
		ctx, stop := context.WithCancel(d.q.ctx)
		l = &link{address: address, messages: make(chan *raftpb.Message, maxQueuedMessages), stop: stop}
		d.peers.links[to] = l
		d.q.spawn(func() error { return d.runLink(ctx, l, to) })
	}
	select {
	case l.messages <- m:
	default:
	}
}

func (d *driver) dropLink(id uint64) {
	if l := d.peers.links[id]; l != nil {
		l.stop()
		delete(d.peers.links, id)
	}
}

// dropFormerPeers forgets all but members. One that writes again is remembered again.
func (d *driver) dropFormerPeers() {
	former := func(id uint64) bool { return byRaftID(d.roster, id) == nil && id != d.election.lead }
	for id := range d.peers.links {
		if former(id) {
			d.dropLink(id)
		}
	}
	for id := range d.peers.heard {
		if former(id) {
			delete(d.peers.heard, id)
		}
	}
	if d.reign != nil {
		for id := range d.reign.followers {
			if former(id) {
				delete(d.reign.followers, id)
			}
		}
	}
}

func (d *driver) runLink(ctx context.Context, l *link, to uint64) error {
	call := d.q.at(l.address, d.q.cfg.RequestTimeout)
	for {
		batch := &pb.Deliver{From: d.id, To: to, NodeId: d.q.cfg.Self.NodeID, Address: storedAddress(d.q.self)}
		for size := 0; len(batch.Messages) == 0 || size < maxAppendBytes && len(batch.Messages) < maxQueuedMessages && len(l.messages) > 0; {
			select {
			case m := <-l.messages:
				data, err := proto.Marshal(m)
				if err != nil {
					return err
				}
				batch.Messages, size = append(batch.Messages, data), size+len(data)
			case <-ctx.Done():
				return nil
			}
		}
		if _, err := call(ctx, &pb.Request{Kind: &pb.Request_Deliver{Deliver: batch}}); err != nil {
			for len(l.messages) > 0 {
				<-l.messages
			}
			d.post(func() error { d.node.ReportUnreachable(to); return nil })
			pause(ctx, min(d.q.cfg.RetryBackoff, d.q.cfg.ElectionTimeout/electionTicks))
		}
	}
}

// receive returns once the loop has taken the messages, so that a sender cannot run ahead of it.
func (d *driver) receive(ctx context.Context, batch *pb.Deliver) error {
	from := batch.GetFrom()
	switch {
	case batch.GetTo() != d.id:
		return fmt.Errorf("the messages are for another directory than that of controller %d", d.q.cfg.Self.NodeID)
	case from == raft.None || from == d.id || from >= maxCount || batch.GetNodeId() < 0 ||
		len(batch.GetAddress()) > maxAddressBytes || len(batch.GetMessages()) > maxQueuedMessages:
		return errors.New("the sender or the number of raft messages is out of range")
	}
	messages := make([]*raftpb.Message, len(batch.GetMessages()))
	for i, data := range batch.GetMessages() {
		m := new(raftpb.Message)
		if err := (proto.UnmarshalOptions{RecursionLimit: 8}).Unmarshal(data, m); err != nil {
			return err
		}
		if err := checkMessage(m, batch); err != nil {
			return err
		}
		messages[i] = m
	}
	d.post(func() error {
		if len(d.peers.heard) >= 2*maxMembers {
			d.dropFormerPeers()
		}
		d.peers.heard[from] = Peer{NodeID: batch.GetNodeId(), Address: batch.GetAddress()}
		return nil
	})
	for _, m := range messages {
		d.post(func() error { d.step(m); return nil })
	}
	_, err := ask(ctx, d, func(r reply[bool]) { r.send(true) })
	return err
}

// checkMessage refuses what no voter sends, whatever its state.
func checkMessage(m *raftpb.Message, batch *pb.Deliver) error {
	sound := m.GetFrom() == batch.GetFrom() && m.GetTo() == batch.GetTo() &&
		m.GetTerm() != 0 && m.GetTerm() < maxCount && m.GetIndex() < maxCount && m.GetRejectHint() < maxCount
	switch m.GetType() {
	case raftpb.MsgApp:
		if err := checkEntries(m.GetEntries(), m.GetIndex(), m.GetLogTerm()); err != nil {
			return err
		}
		n := len(m.GetEntries())
		sound = sound && (n == 0 || m.GetEntries()[n-1].GetTerm() <= m.GetTerm())
	case raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp:
		sound = sound && (len(m.GetContext()) == 0 || len(m.GetContext()) == 8)
	case raftpb.MsgAppResp, raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgPreVote, raftpb.MsgPreVoteResp, raftpb.MsgSnap, raftpb.MsgTimeoutNow:
	default:
		sound = false
	}
	if !sound {
		return fmt.Errorf("a raft message of type %s is malformed", m.GetType())
	}
	return nil
}

// readRound returns the reads that a heartbeat, or its answer, confirms.
func readRound(m *raftpb.Message) uint64 {
	if len(m.GetContext()) != 8 {
		return 0
	}
	return binary.LittleEndian.Uint64(m.GetContext())
}

// step gives raft a peer's message, unless it refers to something that this node never had.
func (d *driver) step(m *raftpb.Message) {
	kind, ofReign := m.GetType(), d.reign != nil && m.GetTerm() == d.reign.term
	switch {
	case kind == raftpb.MsgHeartbeat && m.GetCommit() > d.last && m.GetTerm() >= d.election.term:
		if time.Since(d.peers.complained) > maxWait {
			d.peers.complained = time.Now()
			d.q.cfg.Logger.Error("the metadata log lacks entries that it once had, as after a restore from a backup; empty this node's directories to have it join anew",
				"last", d.last, "committed", m.GetCommit())
		}
		return
	case ofReign && kind == raftpb.MsgAppResp && m.GetIndex() > d.last,
		ofReign && kind == raftpb.MsgHeartbeatResp && readRound(m) > d.reign.readRound:
		return
	case kind == raftpb.MsgSnap:
		d.fetchSnapshot(m)
	default:
		_ = d.node.Step(m) // It fails for an answer from a former member.
	}
	if m.GetFrom() == d.election.lead && (kind == raftpb.MsgHeartbeat || kind == raftpb.MsgApp) {
		d.election.silentTicks = 0
	}
	if ofReign && (kind == raftpb.MsgAppResp || kind == raftpb.MsgHeartbeatResp) {
		d.noteFollower(m.GetFrom())
	}
}
