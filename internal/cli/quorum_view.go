package cli

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/metadata"
)

// quorumView is the metadata quorum as its leader sees it.
type quorumView struct {
	Leader    int32          `json:"leader"`
	Term      int32          `json:"term"`
	Committed int64          `json:"committed"`
	Voters    []quorumMember `json:"voters"`
	Observers []quorumMember `json:"observers"`
}

type quorumMember struct {
	ID          int32  `json:"id"`
	DirectoryID string `json:"directory_id"`
	Address     string `json:"address"`
	// Lag counts entries. It and SilentMillis are nil until the leader has heard from the member.
	Lag          *int64 `json:"lag"`
	SilentMillis *int64 `json:"silent_ms"`

	directory metadata.ID
	listeners []kmsg.DescribeQuorumResponseNodeListener
}

// maxSilence is several times the period at which healthy members fetch.
const maxSilence = 3 * time.Second

func (m quorumMember) silent() bool {
	return m.SilentMillis == nil || *m.SilentMillis > maxSilence.Milliseconds()
}

func describeQuorum(ctx context.Context, broker kmsg.Requestor) (*quorumView, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: metadata.LogName, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	if err := admin.Refused(resp.ErrorCode, resp.ErrorMessage); err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, errors.New("the broker did not describe exactly one quorum")
	}
	p := resp.Topics[0].Partitions[0]
	if err := admin.Refused(p.ErrorCode, p.ErrorMessage); err != nil {
		return nil, err
	}
	// Times are on the leader's clock, which its own entry gives.
	var end, now int64
	for _, state := range slices.Concat(p.CurrentVoters, p.Observers) {
		end, now = max(end, state.LogEndOffset), max(now, state.LastFetchTimestamp)
	}
	members := func(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) []quorumMember {
		members := make([]quorumMember, len(states))
		for i, state := range states {
			members[i] = newQuorumMember(state, resp.Nodes, end, now)
		}
		slices.SortStableFunc(members, func(a, b quorumMember) int { return cmp.Compare(a.ID, b.ID) })
		return members
	}
	return &quorumView{p.LeaderID, p.LeaderEpoch, p.HighWatermark, members(p.CurrentVoters), members(p.Observers)}, nil
}

func newQuorumMember(state kmsg.DescribeQuorumResponseTopicPartitionReplicaState, nodes []kmsg.DescribeQuorumResponseNode, end, now int64) quorumMember {
	m := quorumMember{ID: state.ReplicaID, directory: state.ReplicaDirectoryID}
	if m.directory != (metadata.ID{}) {
		m.DirectoryID = m.directory.String()
	}
	if state.LastFetchTimestamp > 0 {
		m.Lag, m.SilentMillis = new(end-max(state.LogEndOffset, 0)), new(now-state.LastFetchTimestamp)
	}
	for _, n := range nodes {
		if n.NodeID == m.ID && len(n.Listeners) > 0 {
			m.listeners, m.Address = n.Listeners, net.JoinHostPort(n.Listeners[0].Host, strconv.Itoa(int(n.Listeners[0].Port)))
		}
	}
	return m
}

// quorum describes the quorum, waiting out an election.
func (c *cluster) quorum(ctx context.Context) (view *quorumView, err error) {
	err = admin.Retry(ctx, func() error {
		view, err = describeQuorum(ctx, c.client)
		return err
	})
	if errors.Is(err, kerr.NotLeaderForPartition) {
		err = admin.Refusal{Code: kerr.NotController, Message: "the quorum has no leader"}
	}
	return view, c.explainControl(err)
}

func membersWithID(members []quorumMember, id int32) []quorumMember {
	return slices.DeleteFunc(slices.Clone(members), func(m quorumMember) bool { return m.ID != id })
}

func memberIDs(members []quorumMember) []int32 {
	ids := make([]int32, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}
