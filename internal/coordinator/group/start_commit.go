package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// StartCommit is Commit in two halves. It returns once the commit has its place
// among the group's writes, so one started later cannot overtake it. wait may be
// called once, or never.
func (v *Service) StartCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) (wait func() *kmsg.OffsetCommitResponse) {
	placed, answer := make(chan struct{}, 2), make(chan *kmsg.OffsetCommitResponse, 1)
	go func() {
		resp, err := ask(ctx, v, req.Group, coordinator.Writes, func(sh *Shard, s *coordinator.Step) *kmsg.OffsetCommitResponse {
			placed <- struct{}{}
			return sh.Commit(s, req)
		})
		if err != nil {
			resp = answerCommit(req, func(*kmsg.OffsetCommitRequestTopic, *kmsg.OffsetCommitRequestTopicPartition) error { return err })
		}
		placed <- struct{}{} // A refused commit has no place to wait for.
		answer <- resp
	}()
	<-placed
	return func() *kmsg.OffsetCommitResponse { return <-answer }
}
