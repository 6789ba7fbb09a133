package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// queueMember is a member of a share group that makes one request at a time.
// The client library's own asks every fetch for the same number of records, and
// may have one in flight when it closes. Each record that it took and we did not
// print would lose a delivery.
type queueMember struct {
	cluster *cluster
	queue   string
	topics  []string
	id      string

	epoch    int32
	nextBeat time.Time
	assigned []kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition
	// details is nil when the leaders must be looked up again.
	details  kadm.TopicDetails
	sessions map[int32]*shareSession
}

func newQueueMember(c *cluster, queue string, topics []string) *queueMember {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return &queueMember{cluster: c, queue: queue, topics: topics, id: base64.RawURLEncoding.EncodeToString(id[:]), sessions: map[int32]*shareSession{}}
}

// heartbeat joins, or stays, if that is due.
func (m *queueMember) heartbeat(ctx context.Context) error {
	if time.Now().Before(m.nextBeat) && len(m.assigned) > 0 {
		return nil
	}
	req := &kmsg.ShareGroupHeartbeatRequest{GroupID: m.queue, MemberID: m.id, MemberEpoch: m.epoch, SubscribedTopicNames: m.topics}
	var resp *kmsg.ShareGroupHeartbeatResponse
	err := m.cluster.RetryCoordinator(ctx, func() (err error) {
		if resp, err = req.RequestWith(ctx, m.cluster.client); err != nil {
			return m.cluster.GroupError("join", m.queue, err, "")
		}
		return m.cluster.GroupError("join", m.queue, kerr.ErrorForCode(resp.ErrorCode), admin.TextOf(resp.ErrorMessage))
	})
	if err != nil {
		m.epoch = 0 // Joining again is always allowed, and repeats the assignment.
		return judgeQueueError(err)
	}
	m.epoch, m.nextBeat = resp.MemberEpoch, time.Now().Add(time.Duration(resp.HeartbeatIntervalMillis)*time.Millisecond)
	if resp.Assignment != nil {
		m.assigned, m.details = resp.Assignment.TopicPartitions, nil
	}
	return nil
}

// route returns a session for each leader of assigned partitions, even beside a setback.
func (m *queueMember) route(ctx context.Context) (leaders []*shareSession, setback error) {
	ctx, cancel := context.WithTimeout(ctx, m.cluster.timeout)
	defer cancel()
	if err := m.heartbeat(ctx); err != nil {
		return nil, err
	}
	if m.details == nil {
		details, err := m.cluster.Topics(ctx, m.topics...)
		if err != nil {
			return nil, judgeQueueError(err)
		}
		m.details = details
	}
	wanted := map[int32][]sharePartition{}
	for _, topic := range m.details {
		i := slices.IndexFunc(m.assigned, func(a kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition) bool { return a.TopicID == topic.ID })
		if i < 0 {
			continue
		}
		for _, partition := range m.assigned[i].Partitions {
			tp := admin.TopicPartition{Topic: topic.Topic, Partition: partition}
			if p, known := topic.Partitions[partition]; known && p.Leader >= 0 {
				wanted[p.Leader] = append(wanted[p.Leader], sharePartition{tp, topic.ID})
			} else {
				setback = queueSetbackError{fmt.Errorf("%s has no leader", tp)}
			}
		}
	}
	if setback == nil && len(wanted) == 0 {
		setback = queueSetbackError{fmt.Errorf("queue %q has assigned no partition to this member", m.queue)}
	}
	if setback != nil {
		m.details = nil
	}
	for _, leader := range slices.Sorted(maps.Keys(wanted)) {
		s := cmp.Or(m.sessions[leader], &shareSession{leader: leader})
		m.sessions[leader], s.wanted = s, wanted[leader]
		leaders = append(leaders, s)
	}
	return leaders, setback
}

// leave closes the sessions, which releases what they hold, and leaves the
// group. Where that fails, the end of the connection or of the session does the same.
func (m *queueMember) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), admin.ReachTimeout)
	defer cancel()
	for _, s := range m.sessions {
		if s.epoch > 0 {
			req := &kmsg.ShareAcknowledgeRequest{GroupID: &m.queue, MemberID: &m.id, ShareSessionEpoch: -1}
			_, _ = req.RequestWith(ctx, m.cluster.client.Broker(int(s.leader)))
		}
	}
	_, _ = (&kmsg.ShareGroupHeartbeatRequest{GroupID: m.queue, MemberID: m.id, MemberEpoch: -1}).RequestWith(ctx, m.cluster.client)
}

// queueSetbackError is a failure that another try may not meet.
type queueSetbackError struct{ error }

// judgeQueueError marks err as a setback, unless it is a refusal that will stay.
func judgeQueueError(err error) error {
	code, coded := errors.AsType[*kerr.Error](err)
	_, noGroup := errors.AsType[admin.MissingGroupError](err)
	_, noTopic := errors.AsType[admin.MissingTopicError](err)
	switch {
	case noGroup, noTopic, errors.Is(err, context.Canceled), errors.Is(err, kerr.CorruptMessage):
		return err
	case !coded, code.Retriable, slices.Contains([]*kerr.Error{
		kerr.UnknownMemberID, kerr.FencedMemberEpoch, kerr.FencedStateEpoch, kerr.FencedLeaderEpoch,
		kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch, kerr.ShareSessionLimitReached,
	}, code):
		return queueSetbackError{err}
	default:
		return err
	}
}
