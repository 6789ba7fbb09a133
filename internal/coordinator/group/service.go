package group

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

// Topic holds the state of all groups.
const Topic = "__consumer_offsets"

// Service answers requests about the groups that this node coordinates. It is
// safe for concurrent use. A request must stay unchanged after a call, which may
// return before its shard has looked at it. Responses have no version set.
type Service struct {
	*coordinator.Runtime[*Shard]
	queues Queues
	jobs   sync.WaitGroup
}

// NewService returns a service that has no groups until the first Apply.
func NewService(replicas *replica.Manager, queues Queues, random io.Reader, logger *slog.Logger) *Service {
	v := &Service{queues: queues}
	newShard := func() *Shard {
		sh := NewShard()
		sh.RunJob = v.runJob
		return sh
	}
	v.Runtime = coordinator.New(coordinator.Config[*Shard]{
		Topic: Topic, Replicas: replicas, NewMachine: newShard, Random: random, Logger: logger,
		Writing: func(b *config.Broker) coordinator.Writing {
			return coordinator.Writing{Timeout: b.Groups.CommitTimeout, Codec: record.Codec(b.Groups.TopicCodec)}
		},
	})
	return v
}

// Close ends every shard, and the work that they have started. Changes must have stopped arriving.
func (v *Service) Close() {
	v.Runtime.Close()
	v.jobs.Wait()
}

// checkID refuses an id that no record could hold. Offsets alone may have the empty one, as old clients use it.
func checkID(id string, mayBeEmpty bool) error {
	if id == "" && !mayBeEmpty || len(id) > classic.MaxTextBytes {
		return kafkaerr.New(kerr.InvalidGroupID, "a group id must have 1 to %d bytes", classic.MaxTextBytes)
	}
	return nil
}

// withMembers is coordinator.Call for a request about a group's members.
func withMembers[T any](ctx context.Context, v *Service, id string, access coordinator.Access, decide func(*Shard, *coordinator.Step, coordinator.Reply[T])) (none T, err error) {
	if err := checkID(id, false); err != nil {
		return none, err
	}
	return coordinator.Call(ctx, v.Runtime, id, access, decide)
}

// describe answers for one group with what show gives, or with what refuse makes of an error.
func describe[T any](ctx context.Context, v *Service, id string, show func(*Shard, *coordinator.Step, string) T, refuse func(string, error) T) T {
	resp, err := withMembers(ctx, v, id, coordinator.Reads, func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[T]) {
		reply.Send(s, show(sh, s, id))
	})
	if err != nil {
		return refuse(id, err)
	}
	return resp
}

// ask is coordinator.Ask for a request that any group may be the subject of.
func ask[T any](ctx context.Context, v *Service, id string, access coordinator.Access, decide func(*Shard, *coordinator.Step) T) (none T, err error) {
	if err := checkID(id, true); err != nil {
		return none, err
	}
	return coordinator.Ask(ctx, v.Runtime, id, access, decide)
}

// Join may wait for a whole rebalance.
func (v *Service) Join(ctx context.Context, caller coordinator.Caller, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	resp, err := withMembers(ctx, v, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step, reply classic.JoinReply) { sh.Join(s, caller, req, reply) })
	if err != nil {
		return classic.RefusedJoin(req.MemberID, err)
	}
	return resp
}

// Sync may wait for the group's leader.
func (v *Service) Sync(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	resp, err := withMembers(ctx, v, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step, reply classic.SyncReply) { sh.Sync(s, req, reply) })
	if kafkaerr.Code(err) == kerr.CoordinatorLoadInProgress.Code {
		// Clients do not expect that code here, and the rebalance did not survive anyway.
		err = kerr.RebalanceInProgress
	}
	if err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: kafkaerr.Code(err)}
	}
	return resp
}

// Heartbeat succeeds during a load, after which every session begins anew.
func (v *Service) Heartbeat(ctx context.Context, req *kmsg.HeartbeatRequest) error {
	verdict, err := withMembers(ctx, v, req.Group, coordinator.Reads, func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[error]) {
		reply.Send(s, sh.Heartbeat(s, req))
	})
	if kafkaerr.Code(err) == kerr.CoordinatorLoadInProgress.Code {
		return nil
	}
	return cmp.Or(err, verdict)
}

// Leave returns an error for each member, or one for them all.
func (v *Service) Leave(ctx context.Context, id string, leavers []kmsg.LeaveGroupRequestMember) ([]error, error) {
	return withMembers(ctx, v, id, coordinator.Writes, func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[[]error]) {
		reply.Send(s, sh.Leave(s, id, leavers))
	})
}

// ConsumerHeartbeat answers a ConsumerGroupHeartbeat. sees may be called on another goroutine, even after the return.
func (v *Service) ConsumerHeartbeat(ctx context.Context, caller coordinator.Caller, sees consumer.Sight, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	resp, err := coordinator.Ask(ctx, v.Runtime, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step) *kmsg.ConsumerGroupHeartbeatResponse {
		return sh.ConsumerHeartbeat(s, caller, sees, req)
	})
	if err != nil {
		return consumer.Refused(err)
	}
	return resp
}

// DescribeConsumers answers for one group of a ConsumerGroupDescribe.
func (v *Service) DescribeConsumers(ctx context.Context, id string) kmsg.ConsumerGroupDescribeResponseGroup {
	return describe(ctx, v, id, (*Shard).DescribeConsumers, undescribedConsumers)
}

// StartCommit returns once a commit has its place among the group's writes. wait
// answers once the offsets have committed, and may be called once or never.
func (v *Service) StartCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) (wait func() *kmsg.OffsetCommitResponse) {
	var pending coordinator.Pending[*kmsg.OffsetCommitResponse]
	if err := checkID(req.Group, true); err != nil {
		pending = coordinator.Refused[*kmsg.OffsetCommitResponse](err)
	} else {
		pending = coordinator.Start(ctx, v.Runtime, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[*kmsg.OffsetCommitResponse]) {
			reply.Send(s, sh.Commit(s, req))
		})
	}
	return func() *kmsg.OffsetCommitResponse {
		resp, err := pending.Wait(ctx)
		if err != nil {
			return refusedCommit(req, err)
		}
		return resp
	}
}

// Fetch answers for one group of an OffsetFetch of some version.
func (v *Service) Fetch(ctx context.Context, req *kmsg.OffsetFetchRequestGroup, version int16, stable bool) kmsg.OffsetFetchResponseGroup {
	access := coordinator.Reads
	if stable {
		access = coordinator.Writes // A shard that cannot commit cannot confirm either, and a stale offset would repeat a transaction.
	}
	resp, err := ask(ctx, v, req.Group, access, func(sh *Shard, s *coordinator.Step) kmsg.OffsetFetchResponseGroup {
		s.Confirm()
		return sh.Fetch(s, req, version, stable)
	})
	if err != nil {
		return kmsg.OffsetFetchResponseGroup{Group: req.Group, ErrorCode: kafkaerr.Code(err)}
	}
	return resp
}

// DeleteOffsets answers an OffsetDelete.
func (v *Service) DeleteOffsets(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	resp, err := withMembers(ctx, v, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[*kmsg.OffsetDeleteResponse]) {
		reply.Send(s, sh.DeleteOffsets(s, req))
	})
	if err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kafkaerr.Code(err)}
	}
	return resp
}

// List fails while any shard is loading, since its groups would be missing.
func (v *Service) List(ctx context.Context, req *kmsg.ListGroupsRequest) ([]kmsg.ListGroupsResponseGroup, error) {
	lists, err := coordinator.AskAll(ctx, v.Runtime, func(sh *Shard, _ *coordinator.Step) []kmsg.ListGroupsResponseGroup {
		return sh.List(req.StatesFilter, req.TypesFilter)
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(lists...), nil
}

// Describe answers for one group of a DescribeGroups of some version.
func (v *Service) Describe(ctx context.Context, id string, version int16) kmsg.DescribeGroupsResponseGroup {
	resp, err := ask(ctx, v, id, coordinator.Reads, func(sh *Shard, _ *coordinator.Step) kmsg.DescribeGroupsResponseGroup { return sh.Describe(id, version) })
	if err != nil {
		return undescribed(id, err)
	}
	return resp
}

// Delete removes an empty group with its offsets, or with its share state.
func (v *Service) Delete(ctx context.Context, id string) error {
	job, err := v.change(ctx, id, func(sh *Shard, s *coordinator.Step) share.Turn { return sh.StartDelete(s, id) })
	if err != nil {
		return err
	}
	return job.Err()
}
