package group

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// joinPatience bounds a join's wait for the share coordinator, and endPatience a description's wait for the partitions' leaders.
	joinPatience, endPatience = time.Second, 5 * time.Second
	// reportPause is the wait before a job's results are offered again to a shard that cannot commit.
	reportPause = 500 * time.Millisecond
)

// Queues is what share groups need from beyond their shards.
type Queues struct {
	Store share.Store
	Ends  EndFinder
}

func (v *Service) runJob(job *share.Job) {
	v.jobs.Go(func() {
		for job.Run(v.queues.Store); job.Life.Err() == nil; {
			_, err := coordinator.Ask(job.Life, v.Runtime, job.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step) struct{} {
				sh.FinishJob(s, job)
				return struct{}{}
			})
			if err == nil {
				return
			}
			select {
			case <-time.After(reportPause):
			case <-job.Life.Done():
			}
		}
	})
}

// ShareHeartbeat answers a ShareGroupHeartbeat. A join waits briefly for its partitions' state, so that its answer can assign them.
func (v *Service) ShareHeartbeat(ctx context.Context, caller coordinator.Caller, req *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	if err := share.CheckHeartbeat(req); err != nil {
		return share.Refused(err).ShareGroupHeartbeatResponse
	}
	for deadline := time.Now().Add(joinPatience); ; {
		answer, err := coordinator.Ask(ctx, v.Runtime, req.GroupID, coordinator.Writes, func(sh *Shard, s *coordinator.Step) share.Answer {
			return sh.ShareHeartbeat(s, caller, req)
		})
		if err != nil {
			answer = share.Refused(err)
		}
		if answer.Await == nil || !endsBy(ctx, answer.Await, deadline) {
			return answer.ShareGroupHeartbeatResponse
		}
	}
}

func endsBy(ctx context.Context, job *share.Job, deadline time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return ctx.Err() == nil && job.Wait(ctx) == nil
}

// DescribeShare answers for one group of a ShareGroupDescribe.
func (v *Service) DescribeShare(ctx context.Context, id string) kmsg.ShareGroupDescribeResponseGroup {
	return describe(ctx, v, id, (*Shard).DescribeShare, undescribedShare)
}

// change waits for the turn of an admin's change, and then for its job, if it has one.
func (v *Service) change(ctx context.Context, id string, decide func(*Shard, *coordinator.Step) share.Turn) (*share.Job, error) {
	for {
		turn, err := ask(ctx, v, id, coordinator.Writes, decide)
		job := cmp.Or(turn.Behind, turn.Job)
		if err = cmp.Or(err, turn.Err); err == nil && job != nil {
			err = job.Wait(ctx)
		}
		if err != nil || turn.Behind == nil {
			return turn.Job, err
		}
	}
}

// changeOffsets is change for a request with an answer for each topic, to which complete adds the results of the job.
func changeOffsets[T any](ctx context.Context, v *Service, id string, decide func(*Shard, *coordinator.Step) (share.Turn, []T), complete func(*share.Job, []T)) ([]T, error) {
	if err := checkID(id, false); err != nil {
		return nil, err
	}
	var answers []T // After an error the shard may still be writing it.
	job, err := v.change(ctx, id, func(sh *Shard, s *coordinator.Step) (turn share.Turn) {
		turn, answers = decide(sh, s)
		return turn
	})
	if err != nil {
		return nil, err
	}
	if job != nil {
		complete(job, answers)
	}
	return answers, nil
}

// AlterShareOffsets answers for the topics of an AlterShareGroupOffsets, or refuses them all.
func (v *Service) AlterShareOffsets(ctx context.Context, req *kmsg.AlterShareGroupOffsetsRequest) ([]kmsg.AlterShareGroupOffsetsResponseTopic, error) {
	return changeOffsets(ctx, v, req.GroupID, func(sh *Shard, s *coordinator.Step) (share.Turn, []kmsg.AlterShareGroupOffsetsResponseTopic) {
		return sh.AlterShareOffsets(s, req)
	}, (*share.Job).AnswerReset)
}

// DeleteShareOffsets answers for the topics of a DeleteShareGroupOffsets, or refuses them all.
func (v *Service) DeleteShareOffsets(ctx context.Context, req *kmsg.DeleteShareGroupOffsetsRequest) ([]kmsg.DeleteShareGroupOffsetsResponseTopic, error) {
	return changeOffsets(ctx, v, req.GroupID, func(sh *Shard, s *coordinator.Step) (share.Turn, []kmsg.DeleteShareGroupOffsetsResponseTopic) {
		return sh.DeleteShareOffsets(s, req)
	}, (*share.Job).AnswerDeletion)
}

// DescribeShareOffsets answers for one group of a DescribeShareGroupOffsets. With nil topics it shows all that have state.
func (v *Service) DescribeShareOffsets(ctx context.Context, image *metadata.Image, req kmsg.DescribeShareGroupOffsetsRequestGroup) kmsg.DescribeShareGroupOffsetsResponseGroup {
	out, topics, err := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: req.GroupID}, req.Topics, checkID(req.GroupID, false)
	if err == nil && topics == nil {
		topics, err = ask(ctx, v, req.GroupID, coordinator.Reads, func(sh *Shard, s *coordinator.Step) []kmsg.DescribeShareGroupOffsetsRequestGroupTopic {
			if p, ok := as[*share.Group](sh.groups[req.GroupID]); ok {
				return p.Initialized(s.Image)
			}
			return nil
		})
	}
	if err != nil {
		out.ErrorCode, out.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
		return out
	}
	progress := share.ReadProgress(ctx, v.queues.Store, image, req.GroupID, topics)
	ctx, cancel := context.WithTimeout(ctx, endPatience)
	defer cancel()
	out.Topics = progress.Show(v.queues.Ends(ctx, progress.Started))
	return out
}
