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
	resp.ErrorCode, resp.ErrorMessage = c.explain(c.changeVoter(req.ClusterID, req.VoterID, req.VoterDirectoryID, func() error {
		return c.Quorum.AddVoter(ctx, req.VoterID, req.VoterDirectoryID)
	}))
	if resp.ErrorCode == 0 {
		c.Logger.Info("added a voter", "node", req.VoterID)
	}
}

func handleRemoveRaftVoter(ctx context.Context, c *call, req *kmsg.RemoveRaftVoterRequest, resp *kmsg.RemoveRaftVoterResponse) {
	resp.ErrorCode, resp.ErrorMessage = c.explain(c.changeVoter(req.ClusterID, req.VoterID, req.VoterDirectoryID, func() error {
		return c.Quorum.RemoveVoter(ctx, req.VoterID, req.VoterDirectoryID)
	}))
	if resp.ErrorCode == 0 {
		c.Logger.Info("removed a voter", "node", req.VoterID)
	}
}

func (c *call) changeVoter(clusterID *string, id int32, directory [16]byte, change func() error) error {
	return c.actOnQuorum(func() error {
		switch ours := c.Feed.Image().ClusterID; {
		case clusterID != nil && *clusterID != ours:
			return kafkaerr.New(kerr.InconsistentClusterID, "this is cluster %s, not %q", ours, *clusterID)
		case id < 0 || directory == [16]byte{}:
			return kafkaerr.New(kerr.InvalidRequest, "a voter needs a node id and a directory id")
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
	case is(quorum.ErrNotLeader), is(quorum.ErrLeadershipLost):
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
