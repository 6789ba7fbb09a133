package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataLog = "__cluster_metadata"
	// maxSilence is several times the period at which healthy members fetch.
	maxSilence = 3 * time.Second
)

// NoControllerProblem says what it means that no broker can describe the quorum.
const NoControllerProblem = "there is no active controller, so leaders cannot change; more than half of the voters must run and reach each other"

// Quorum is the metadata quorum as its leader sees it.
type Quorum struct {
	Leader    int32          `json:"leader"`
	Term      int32          `json:"term"`
	Committed int64          `json:"committed"`
	Voters    []QuorumMember `json:"voters"`
	Observers []QuorumMember `json:"observers"`
}

// Problems names the voters that are silent.
func (q *Quorum) Problems() (problems []string) {
	for _, m := range q.Voters {
		if m.SilentMillis == nil {
			problems = append(problems, fmt.Sprintf("voter %d has not been heard from in this term", m.ID))
		} else if m.Silent() {
			problems = append(problems, fmt.Sprintf("voter %d has been silent for %s", m.ID, m.silence()))
		}
	}
	return problems
}

// QuorumRow is a member in words.
type QuorumRow struct {
	QuorumMember
	// Role is leader, voter or observer. Heard is empty for the leader.
	Role, Heard string
}

// Rows lists the voters, and then the observers.
func (q *Quorum) Rows() (rows []QuorumRow) {
	for i, m := range slices.Concat(q.Voters, q.Observers) {
		row := QuorumRow{m, "voter", "never"}
		if m.SilentMillis != nil {
			row.Heard = m.silence().String() + " ago"
		}
		if i >= len(q.Voters) {
			row.Role = "observer"
		} else if m.ID == q.Leader && !m.Silent() {
			row.Role, row.Heard = "leader", ""
		}
		rows = append(rows, row)
	}
	return rows
}

// QuorumMember is a node that votes on the metadata log, or follows it.
type QuorumMember struct {
	ID          int32  `json:"id"`
	DirectoryID string `json:"directory_id"`
	Address     string `json:"address"`
	// Lag counts entries. It and SilentMillis are nil until the leader has heard from the member.
	Lag          *int64 `json:"lag"`
	SilentMillis *int64 `json:"silent_ms"`

	Directory [16]byte                                  `json:"-"`
	Listeners []kmsg.DescribeQuorumResponseNodeListener `json:"-"`
}

// Silent reports whether the leader has missed the member for longer than is healthy.
func (m QuorumMember) Silent() bool {
	return m.SilentMillis == nil || *m.SilentMillis > maxSilence.Milliseconds()
}

func (m QuorumMember) silence() time.Duration {
	d := time.Duration(*m.SilentMillis) * time.Millisecond
	if d >= time.Second {
		return d.Round(time.Second)
	}
	return d
}

// DescribeQuorum asks once. A broker may hold the request, and all that follow it
// on its connection, while it waits for a controller.
func DescribeQuorum(ctx context.Context, broker kmsg.Requestor) (*Quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: metadataLog, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	if err := Refused(resp.ErrorCode, resp.ErrorMessage); err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, errors.New("the broker did not describe exactly one quorum")
	}
	p := resp.Topics[0].Partitions[0]
	if err := Refused(p.ErrorCode, p.ErrorMessage); err != nil {
		return nil, err
	}
	// Times are on the leader's clock, which its own entry gives.
	var end, now int64
	for _, state := range slices.Concat(p.CurrentVoters, p.Observers) {
		end, now = max(end, state.LogEndOffset), max(now, state.LastFetchTimestamp)
	}
	members := func(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) []QuorumMember {
		members := make([]QuorumMember, len(states))
		for i, state := range states {
			members[i] = newQuorumMember(state, resp.Nodes, end, now)
		}
		slices.SortStableFunc(members, func(a, b QuorumMember) int { return cmp.Compare(a.ID, b.ID) })
		return members
	}
	return &Quorum{p.LeaderID, p.LeaderEpoch, p.HighWatermark, members(p.CurrentVoters), members(p.Observers)}, nil
}

func newQuorumMember(state kmsg.DescribeQuorumResponseTopicPartitionReplicaState, nodes []kmsg.DescribeQuorumResponseNode, end, now int64) QuorumMember {
	m := QuorumMember{ID: state.ReplicaID, Directory: state.ReplicaDirectoryID}
	if m.Directory != [16]byte{} {
		m.DirectoryID = base64.RawURLEncoding.EncodeToString(m.Directory[:])
	}
	if state.LastFetchTimestamp > 0 {
		m.Lag, m.SilentMillis = new(end-max(state.LogEndOffset, 0)), new(now-state.LastFetchTimestamp)
	}
	for _, n := range nodes {
		if n.NodeID == m.ID && len(n.Listeners) > 0 {
			m.Listeners, m.Address = n.Listeners, net.JoinHostPort(n.Listeners[0].Host, strconv.Itoa(int(n.Listeners[0].Port)))
		}
	}
	return m
}
