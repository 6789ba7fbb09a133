package quorum

import (
	"cmp"
	"context"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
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
			sleep.For(ctx, min(d.q.cfg.RetryBackoff, d.q.cfg.ElectionTimeout/electionTicks))
		}
	}
}
