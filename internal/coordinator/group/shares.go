package group

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

func (sh *Shard) newShare(id string) *share.Group { return share.New(id, sh.RunJob) }

// withShare lets a request change a share group, which it may create. Unlike the other protocols, this takes over no group that has offsets.
func (sh *Shard) withShare(s *coordinator.Step, id string, creates bool, change func(*share.Group)) error {
	p, err := find[*share.Group](sh, id, "share")
	if g := sh.groups[id]; err != nil && (!creates || g != nil && !g.isVacant()) {
		return err
	}
	sh.with(s, id, func(g *group) {
		if p == nil {
			p = become(s, g, sh.newShare(id))
		}
		if change(p); !p.Exists() {
			g.protocols = nil
		}
	})
	return nil
}

// ShareHeartbeat takes a heartbeat that has passed share.CheckHeartbeat.
func (sh *Shard) ShareHeartbeat(s *coordinator.Step, caller coordinator.Caller, req *kmsg.ShareGroupHeartbeatRequest) (answer share.Answer) {
	if err := sh.withShare(s, req.GroupID, req.MemberEpoch == share.JoinEpoch, func(p *share.Group) { answer = p.Beat(s, caller, req) }); err != nil {
		return share.Refused(err)
	}
	return answer
}

// DescribeShare shows a share group. Any other is not found.
func (sh *Shard) DescribeShare(s *coordinator.Step, id string) kmsg.ShareGroupDescribeResponseGroup {
	p, err := find[*share.Group](sh, id, "share")
	if err != nil {
		return undescribedShare(id, err)
	}
	return p.Describe(s)
}

func undescribedShare(id string, err error) kmsg.ShareGroupDescribeResponseGroup {
	out := kmsg.NewShareGroupDescribeResponseGroup()
	out.GroupID, out.ErrorCode, out.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return out
}

// AlterShareOffsets starts a reset, and creates the group if need be.
func (sh *Shard) AlterShareOffsets(s *coordinator.Step, req *kmsg.AlterShareGroupOffsetsRequest) (turn share.Turn, answers []kmsg.AlterShareGroupOffsetsResponseTopic) {
	if err := sh.withShare(s, req.GroupID, true, func(p *share.Group) { turn, answers = p.AlterOffsets(s, req.Topics) }); err != nil {
		turn.Err = err
	}
	return turn, answers
}

// DeleteShareOffsets starts the deletion of some topics' state.
func (sh *Shard) DeleteShareOffsets(s *coordinator.Step, req *kmsg.DeleteShareGroupOffsetsRequest) (turn share.Turn, answers []kmsg.DeleteShareGroupOffsetsResponseTopic) {
	if err := sh.withShare(s, req.GroupID, false, func(p *share.Group) { turn, answers = p.DeleteOffsets(s, req.Topics) }); err != nil {
		turn.Err = err
	}
	return turn, answers
}

// StartDelete is Delete for any group. One with share state goes when the job that drops that is finished.
func (sh *Shard) StartDelete(s *coordinator.Step, id string) share.Turn {
	if p, ok := as[*share.Group](sh.groups[id]); ok {
		if turn := p.Delete(s); turn != (share.Turn{}) {
			return turn
		}
	}
	return share.Turn{Err: sh.Delete(s, id)}
}

// FinishJob takes the results of a job that has run. It may be repeated.
func (sh *Shard) FinishJob(s *coordinator.Step, job *share.Job) {
	g := sh.groups[job.Group]
	if p, ok := as[*share.Group](g); ok && (!p.Finish(s, job) || !sh.erase(s, g)) {
		sh.settle(s, g)
	}
}
