package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/quorum"
)

var (
	addRaftVoterLayout    = layout{text(), fixed(24), structs(text(), text(), fixed(2)), fixed(1).from(1)}
	removeRaftVoterLayout = layout{text(), fixed(20)}
)

// The request's listeners go unused: a controller states its own when it joins as an observer.
func handleAddRaftVoter(ctx context.Context, c *call, req *kmsg.AddRaftVoterRequest, resp *kmsg.AddRaftVoterResponse) {
	resp.ErrorCode, resp.ErrorMessage = c.explain(c.changeVoter(req.ClusterID, req.VoterID, func() error {
		return c.Quorum.AddVoter(ctx, req.VoterID, req.VoterDirectoryID)
	}))
	if resp.ErrorCode == 0 {
		c.Logger.Info("added a voter", "node", req.VoterID)
	}
}

func handleRemoveRaftVoter(ctx context.Context, c *call, req *kmsg.RemoveRaftVoterRequest, resp *kmsg.RemoveRaftVoterResponse) {
	resp.ErrorCode, resp.ErrorMessage = c.explain(c.changeVoter(req.ClusterID, req.VoterID, func() error {
		if c.forwarded && c.removesItself(req) {
			// The broker turns to the successor as soon as there is one. If this
			// node asked it too, the broker could find the voter gone already.
			c.Quorum.Resign(ctx)
			return c.notController()
		}
		return c.Quorum.RemoveVoter(ctx, req.VoterID, req.VoterDirectoryID)
	}))
	if resp.ErrorCode == 0 {
		c.Logger.Info("removed a voter", "node", req.VoterID)
	}
}

// removesItself reports whether the request names this node, and another voter could lead.
func (c *call) removesItself(req *kmsg.RemoveRaftVoterRequest) bool {
	var named, others bool
	for _, m := range c.Quorum.Members() {
		switch {
		case !m.Voter:
		case m.NodeID != c.nodeID:
			others = true
		case req.VoterID == m.NodeID && (req.VoterDirectoryID == m.DirectoryID || req.VoterDirectoryID == [16]byte{}):
			named = true
		}
	}
	return named && others
}

func (c *call) changeVoter(clusterID *string, id int32, change func() error) error {
	return c.actOnQuorum(func() error {
		switch ours := c.Feed.Image().ClusterID; {
		case clusterID != nil && *clusterID != ours:
			return kafkaerr.New(kerr.InconsistentClusterID, "this is cluster %s, not %q", ours, *clusterID)
		case id < 0:
			return kafkaerr.New(kerr.InvalidRequest, "a voter cannot have the node id %d", id)
		}
		return change()
	})
}

// actOnQuorum is act for work whose errors are the quorum's.
func (c *call) actOnQuorum(work func() error) error {
	return c.act(func() error {
		err := work()
		if _, coded := errors.AsType[*kerr.Error](err); coded || err == nil {
			return err
		}
		return kafkaerr.New(quorumCode(err), "%w", err)
	})
}

func quorumCode(err error) *kerr.Error {
	switch is := func(target error) bool { return errors.Is(err, target) }; {
	case is(quorum.ErrNotLeader), is(quorum.ErrLeadershipLost), is(quorum.ErrClosed):
		return kerr.NotController
	case is(quorum.ErrDuplicateVoter):
		return kerr.DuplicateVoter
	case is(quorum.ErrVoterNotFound):
		return kerr.VoterNotFound
	case is(quorum.ErrIsVoter), is(quorum.ErrLastVoter):
		return kerr.InvalidRequest
	case is(quorum.ErrUnknownMember), is(quorum.ErrNotCaughtUp), is(quorum.ErrChangeUnderWay), is(context.DeadlineExceeded), is(context.Canceled):
		return kerr.RequestTimedOut
	}
	return kerr.KafkaStorageError
}
