package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/sleep"
)

type unregistered struct {
	ID    int32    `json:"id"`
	Roles []string `json:"roles"`
}

func newClusterUnregisterCommand(flags *adminFlags) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:        "unregister NODE",
		SuggestFor: []string{"remove", "delete"},
		Short:      "Make the cluster forget a node that is gone for good",
		Long: `Make the cluster forget a broker, a controller or a node that is both. First:

  1. Move a broker's replicas away:    klamm cluster drain NODE
  2. Take a controller's vote away:    klamm quorum remove NODE
  3. Stop the node.`,
		Example: `  klamm cluster unregister 4`,
		Args:    nodeIDArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, _ := parseNodeID(args[0]) // Checked already.
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				roles, err := unregister(ctx, c, id, force)
				if err != nil {
					return err
				}
				return flags.report(cmd, unregistered{id, roles}, "Unregistered %s %d.", strings.Join(roles, " and "), id)
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "unregister a node that still runs or still has replicas")
	return cmd
}

// unregister returns the roles in which the cluster knew the node.
func unregister(ctx context.Context, c *cluster, id int32, force bool) (roles []string, err error) {
	r, err := admin.DescribeRoster(ctx, c.contact)
	if err != nil {
		return nil, c.Explain(err)
	}
	q, err := c.quorum(ctx)
	if err != nil {
		return nil, err
	}
	broker, isBroker := r.Find(id)
	votes := slices.Contains(memberIDs(q.Voters), id)
	var faults []error
	if isBroker && !force {
		if faults, err = reasonsToKeep(ctx, c, broker); err != nil {
			return nil, err
		}
	}
	// A node may give up its broker role and stay a controller.
	if votes && (!isBroker || len(faults) > 0) {
		faults = append(faults, fmt.Errorf("node %[1]d is a voter; 'klamm quorum remove %[1]d' takes its vote away", id))
	}
	if !isBroker && !votes && !force && stillFollows(ctx, c, q, id) {
		faults = append(faults, fmt.Errorf("node %d is running, and would register again at once; stop it first", id))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}

	if isBroker {
		if err := unregisterBroker(ctx, c, id); err != nil {
			return nil, fmt.Errorf("cannot unregister broker %d: %w", id, c.explainControl(err))
		}
		roles = append(roles, roleBroker)
	}
	// Only the attempt tells whether a node that does not vote is a controller.
	if votes || isBroker && c.Lacks(ctx, kmsg.UnregisterController) {
		return roles, nil
	}
	req := kmsg.NewPtrUnregisterControllerRequest()
	req.ControllerID = id
	resp, err := req.RequestWith(ctx, c.contact)
	if err == nil {
		err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
	}
	switch unknown := errors.Is(err, kerr.ControllerIDNotRegistered); {
	case err == nil:
		return append(roles, roleController), nil
	case unknown && isBroker:
		return roles, nil
	case unknown:
		return nil, fmt.Errorf("no broker or controller has the id %d; 'klamm cluster status' lists them", id)
	}
	return nil, fmt.Errorf("cannot unregister controller %d: %w", id, c.explainControl(err))
}

// stillFollows reports whether an observer goes on fetching the metadata log.
func stillFollows(ctx context.Context, c *cluster, q *admin.Quorum, id int32) bool {
	const window = time.Second // A node that runs fetches more often.
	heard := func(q *admin.Quorum) bool {
		return slices.ContainsFunc(membersWithID(q.Observers, id), func(m admin.QuorumMember) bool {
			return m.SilentMillis != nil && *m.SilentMillis < window.Milliseconds()
		})
	}
	// It may have stopped a moment ago.
	if !heard(q) || !sleep.For(ctx, window) {
		return false
	}
	q, err := c.quorum(ctx)
	return err == nil && heard(q)
}

func reasonsToKeep(ctx context.Context, c *cluster, broker admin.Registration) (reasons []error, err error) {
	placements, err := describePlacements(ctx, c.contact, nil)
	if err != nil {
		return nil, c.Explain(err)
	}
	held := 0
	for _, p := range placements {
		if slices.Contains(p.Replicas, broker.ID) {
			held++
		}
	}
	if held > 0 {
		reasons = append(reasons, fmt.Errorf("broker %[1]d still has %[2]s; move them with 'klamm cluster drain %[1]d', or use --force",
			broker.ID, counted(held, "replica")))
	}
	if !broker.Fenced {
		reasons = append(reasons, fmt.Errorf("broker %d is running; stop it first, or use --force", broker.ID))
	}
	return reasons, nil
}

func unregisterBroker(ctx context.Context, c *cluster, id int32) error {
	req := kmsg.NewPtrUnregisterBrokerRequest()
	req.BrokerID = id
	resp, err := req.RequestWith(ctx, c.contact)
	if err != nil {
		return err
	}
	return admin.Refused(resp.ErrorCode, resp.ErrorMessage)
}
