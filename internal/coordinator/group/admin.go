package group

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// List returns the groups in one of some states and of one of some types. An empty filter admits all.
func (sh *Shard) List(states, types []string) (listed []kmsg.ListGroupsResponseGroup) {
	admits := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(want string) bool { return strings.EqualFold(strings.TrimSpace(want), value) })
	}
	for _, id := range sh.ids() {
		if p := sh.groups[id].protocol(); admits(states, p.State()) && admits(types, p.Type()) {
			listed = append(listed, kmsg.ListGroupsResponseGroup{Group: id, ProtocolType: p.ProtocolType(), GroupState: p.State(), GroupType: p.Type()})
		}
	}
	return listed
}

// Describe shows a classic group. Any other is dead, and from version 6 not found.
func (sh *Shard) Describe(id string, version int16) kmsg.DescribeGroupsResponseGroup {
	c, err := find[*classic.Group](sh, id, "classic")
	switch {
	case err == nil:
		return c.Describe()
	case version < 6:
		err = nil
	}
	out := undescribed(id, err)
	out.State = "Dead"
	return out
}

func undescribed(id string, err error) kmsg.DescribeGroupsResponseGroup {
	out := kmsg.NewDescribeGroupsResponseGroup()
	out.Group, out.ErrorCode, out.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return out
}

// errUnfinished has the code on which clients ask the same coordinator again.
var errUnfinished = kafkaerr.New(kerr.CoordinatorLoadInProgress, "there are more offsets than one request deletes: send it again for the rest")

// Delete removes an empty group with its offsets. The state of a share group must have gone before.
func (sh *Shard) Delete(s *coordinator.Step, id string) error {
	switch g := sh.groups[id]; {
	case g == nil:
		return kerr.GroupIDNotFound
	case !g.protocol().IsEmpty():
		return kerr.NonEmptyGroup
	case !sh.erase(s, g):
		return errUnfinished
	}
	return nil
}
