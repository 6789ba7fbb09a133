package quorum

import (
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
