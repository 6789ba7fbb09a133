package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// StreamsHeartbeat answers a StreamsGroupHeartbeat. It checks a topology before that can hold up a shard.
func (v *Service) StreamsHeartbeat(ctx context.Context, caller coordinator.Caller, req *kmsg.StreamsGroupHeartbeatRequest) streams.Answer {
	if err := streams.CheckHeartbeat(req); err != nil {
		return streams.Refused(err)
	}
	answer, err := coordinator.Ask(ctx, v.Runtime, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step) streams.Answer {
		return sh.StreamsHeartbeat(s, caller, req)
	})
	if err != nil {
		return streams.Refused(err)
	}
	return answer
}

// DescribeStreams answers for one group of a StreamsGroupDescribe.
func (v *Service) DescribeStreams(ctx context.Context, id string) kmsg.StreamsGroupDescribeResponseGroup {
	return describe(ctx, v, id, (*Shard).DescribeStreams, undescribedStreams)
}

// StreamsHeartbeat takes a heartbeat that has passed streams.CheckHeartbeat. A join makes a streams group of any free one.
func (sh *Shard) StreamsHeartbeat(s *coordinator.Step, caller coordinator.Caller, req *kmsg.StreamsGroupHeartbeatRequest) (answer streams.Answer) {
	if g := sh.groups[req.Group]; req.MemberEpoch != streams.JoinEpoch || g != nil && !g.isFree() {
		if _, err := find[*streams.Group](sh, req.Group, "streams"); err != nil {
			return streams.Refused(err)
		}
	}
	sh.with(s, req.Group, func(g *group) {
		p, ok := as[*streams.Group](g)
		if !ok {
			p = become(s, g, streams.New(g.id))
		}
		answer = p.Beat(s, caller, req)
	})
	return answer
}

// DescribeStreams shows a streams group. Any other is not found.
func (sh *Shard) DescribeStreams(s *coordinator.Step, id string) kmsg.StreamsGroupDescribeResponseGroup {
	p, err := find[*streams.Group](sh, id, "streams")
	if err != nil {
		return undescribedStreams(id, err)
	}
	return p.Describe(s)
}

func undescribedStreams(id string, err error) kmsg.StreamsGroupDescribeResponseGroup {
	out := kmsg.NewStreamsGroupDescribeResponseGroup()
	out.Group, out.ErrorCode, out.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return out
}
