package quorum

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/raft/v3"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// Serve is the receiving side of Conn.Call. It may wait for up to a minute. It
// fails if the request cannot be read or the quorum has ended.
func (q *Quorum) Serve(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) > maxRequestBytes {
		return nil, fmt.Errorf("a quorum request of %d bytes is over the limit of %d", len(request), maxRequestBytes)
	}
	req, resp := new(pb.Request), new(pb.Response)
	if err := proto.Unmarshal(request, req); err != nil {
		return nil, fmt.Errorf("reading a quorum request: %w", err)
	}
	ctx, cancel := q.bind(ctx)
	defer cancel()
	err := q.admit(req)
	if err == nil {
		err = q.answer(ctx, req, resp)
	}
	if ended := q.Err(); ended != nil {
		return nil, ended
	}
	if err != nil {
		resp = &pb.Response{Refusal: pb.Refusal_OTHER, Reason: strings.ToValidUTF8(err.Error(), "?")}
		for code, known := range refusals {
			if errors.Is(err, known) {
				resp.Refusal = code
			}
		}
	}
	v := q.board.read()
	resp.ClusterId, resp.Generation, resp.Applied = q.cfg.ClusterID, v.roster.GetGeneration(), v.applied
	if v.roster != nil {
		resp.ClusterId = v.roster.GetClusterId()
	}
	resp.LeaderId, resp.LeaderAddress, resp.Term = v.leader.NodeID, v.leader.Address, v.leader.Term
	if resp.GetSelf() != nil {
		resp.Roster = v.roster
	}
	return proto.Marshal(resp)
}

// admit refuses strangers. Only a node without a log may be unsure of its cluster.
func (q *Quorum) admit(req *pb.Request) error {
	clusterID, generation := q.identity()
	unsure := req.GetGeneration() == 0 && req.GetDeliver() == nil
	switch {
	case !q.cfg.Controller:
		return fmt.Errorf("node %d is not a controller", q.cfg.Self.NodeID)
	case req.GetProbe() != nil:
		return nil
	case generation == 0:
		return fmt.Errorf("controller %d has no metadata log yet", q.cfg.Self.NodeID)
	case req.GetClusterId() != clusterID && (!unsure || req.GetClusterId() != ""):
		return fmt.Errorf("%w: the caller is of cluster %.64q and controller %d of %q", errStranger, req.GetClusterId(), q.cfg.Self.NodeID, clusterID)
	case req.GetGeneration() != generation && !unsure:
		return fmt.Errorf("%w: a forced recovery or a new founding lies between them", errStranger)
	}
	return nil
}

func (q *Quorum) answer(ctx context.Context, req *pb.Request, resp *pb.Response) (err error) {
	if probe := req.GetProbe(); probe != nil {
		resp.Self, resp.MayFound = q.self, q.cfg.MayFound
		q.park(ctx, probe.GetWaitMs(), func(v view) bool {
			return v.leader.NodeID != q.cfg.Self.NodeID || v.leader.Term != probe.GetWhileLeading()
		})
		return nil
	}
	d := q.driver.Load()
	if d == nil {
		return ErrNotLeader
	}
	switch kind := req.GetKind().(type) {
	case *pb.Request_Deliver:
		return d.receive(ctx, kind.Deliver)
	case *pb.Request_Fetch:
		return q.answerFetch(ctx, d, kind.Fetch, resp)
	case *pb.Request_FetchSnapshot:
		return d.answerSnapshot(ctx, kind.FetchSnapshot, resp)
	case *pb.Request_ReadIndex:
		resp.Index, err = d.readIndex(ctx)
		return err
	case *pb.Request_Join:
		return q.change(ctx, func(d *driver) (*pb.Roster, error) { return d.decideJoin(kind.Join) })
	case *pb.Request_Demote:
		var directory [16]byte
		copy(directory[:], kind.Demote.GetDirectoryId())
		return q.demote(ctx, kind.Demote.GetNodeId(), directory)
	}
	return errors.New("this release does not know the request")
}

// park waits for a view, but no longer than the caller asked.
func (q *Quorum) park(ctx context.Context, waitMS uint32, ready func(view) bool) view {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(waitMS)*time.Millisecond, maxWait))
	defer cancel()
	v, _ := q.board.await(ctx, ready) // The end of the wait is an answer too.
	return v
}

func (q *Quorum) answerFetch(ctx context.Context, d *driver, req *pb.Fetch, resp *pb.Response) error {
	after := req.GetAfter()
	if v := q.board.read(); req.GetObserver() != nil {
		q.observers.note(req.GetObserver(), after, v.applied)
	}
	v := q.park(ctx, req.GetWaitMs(), func(v view) bool {
		return v.applied > after || v.leader.NodeID != req.GetLeaderId() || v.leader.Term != req.GetTerm()
	})
	if v.applied <= after {
		return nil
	}
	entries, err := d.storage.Entries(after+1, v.applied+1, uint64(min(req.GetMaxBytes(), maxChunkBytes)))
	if errors.Is(err, raft.ErrCompacted) {
		resp.NeedsSnapshot = true
		return nil
	}
	for _, e := range entries {
		data, err := proto.Marshal(e)
		if err != nil {
			return err
		}
		resp.Entries = append(resp.Entries, data)
	}
	return err
}
