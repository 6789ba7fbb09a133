package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

// quorum describes the quorum, waiting out an election.
func (c *cluster) quorum(ctx context.Context) (view *admin.Quorum, err error) {
	err = admin.Retry(ctx, func() error {
		view, err = admin.DescribeQuorum(ctx, c.client)
		return err
	})
	if errors.Is(err, kerr.NotLeaderForPartition) {
		err = admin.RefusalError{Code: kerr.NotController, Message: "the quorum has no leader"}
	}
	return view, c.explainControl(err)
}

func membersWithID(members []admin.QuorumMember, id int32) []admin.QuorumMember {
	return slices.DeleteFunc(slices.Clone(members), func(m admin.QuorumMember) bool { return m.ID != id })
}

func memberIDs(members []admin.QuorumMember) []int32 {
	ids := make([]int32, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}
