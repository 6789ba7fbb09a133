package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
)

// balancing is a command that shows a plan, and then has the controller carry it out.
type balancing struct {
	*adminFlags
	dryRun, yes, detach bool
	rateText            string
}

func (b *balancing) declare(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&b.dryRun, "dry-run", false, "print the plan and change nothing")
	f.BoolVarP(&b.yes, "yes", "y", false, "go ahead without asking")
	f.BoolVar(&b.detach, "detach", false, "return once the job has begun")
	f.StringVar(&b.rateText, "throttle", "", "limit each broker's copying to this `rate` a second, such as 50MB, in place of klamm.balance.max.bytes.per.second")
}

func newRebalanceCommand(flags *adminFlags) *cobra.Command {
	b := &balancing{adminFlags: flags}
	cmd := &cobra.Command{
		Use:        "rebalance",
		SuggestFor: []string{"balance"},
		Short:      "Even the brokers' bytes, replicas and leaders",
		Long: `Show a plan that evens the brokers' bytes, replicas and leaders and spreads each
partition over the racks, and carry it out. Clients carry on meanwhile.

The controller does the moving, so ending this command stops nothing; 'cancel'
does. Run it again with --throttle to change the rate of a job that is running.`,
		Example: `  klamm cluster rebalance --dry-run
  klamm cluster rebalance --throttle 50MB
  klamm cluster rebalance status --wait`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return b.run(cmd, controller.BalanceOrder{Action: controller.BalanceRebalance}, "rebalance")
		},
	}
	b.declare(cmd)
	cmd.AddCommand(newRebalanceStatusCommand(flags), newRebalanceCancelCommand(flags))
	return cmd
}

func newDrainCommand(flags *adminFlags) *cobra.Command {
	b := &balancing{adminFlags: flags}
	var undo bool
	cmd := &cobra.Command{
		Use:        "drain BROKER",
		SuggestFor: []string{"decommission", "undrain"},
		Short:      "Empty a broker, and keep new replicas off it",
		Long: `Move every replica off a broker, running or not, and keep new ones off it until
--undo or 'klamm cluster unregister'. The controller does the moving, so ending
this command stops nothing; 'klamm cluster rebalance cancel' does.`,
		Example: `  klamm cluster drain 4
  klamm cluster drain 4 --undo`,
		Args: nodeIDArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, _ := parseNodeID(args[0]) // Checked already.
			if err := exclusive(cmd, "undo", "dry-run", "throttle", "detach"); err != nil {
				return err
			}
			if !undo {
				return b.run(cmd, controller.BalanceOrder{Action: controller.BalanceDrain, Broker: id}, fmt.Sprint("drain broker ", id))
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				r, err := c.order(ctx, controller.BalanceOrder{Action: controller.BalanceUndrain, Broker: id}, "undo the drain")
				if err != nil {
					return err
				}
				return flags.report(cmd, r, "Broker %d takes replicas again; 'klamm cluster rebalance' gives it its share.", id)
			})
		},
	}
	b.declare(cmd)
	cmd.Flags().BoolVar(&undo, "undo", false, "let the broker have replicas again")
	return cmd
}

func newRebalanceCancelCommand(flags *adminFlags) *cobra.Command {
	return &cobra.Command{
		Use:        "cancel",
		SuggestFor: []string{"stop"},
		Short:      "End a rebalance or a drain, and take back the moves under way",
		Example:    `  klamm cluster rebalance cancel`,
		Args:       noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				r, err := c.order(ctx, statusOrder, "cancel")
				if err != nil {
					return err
				}
				if r.State != controller.JobRunning {
					return flags.report(cmd, r, "No job is running.")
				}
				if r, err = c.order(ctx, controller.BalanceOrder{Action: controller.BalanceCancel}, "cancel"); err != nil {
					return err
				}
				if r.Auto {
					notef(cmd.ErrOrStderr(), "Warning: with klamm.balance=auto, the controller may begin another job.")
				}
				if len(r.Drained) > 0 {
					notef(cmd.ErrOrStderr(), "Still drained: %s; 'klamm cluster drain ID --undo' lets a broker have replicas again.", brokersCell(r.Drained))
				}
				return flags.report(cmd, r, "Canceled, after moving %s.", counted(int(r.Moved), "partition"))
			})
		},
	}
}

var statusOrder = controller.BalanceOrder{Action: controller.BalanceStatus}

// order gives the active controller one order, under the time limit.
func (c *cluster) order(ctx context.Context, o controller.BalanceOrder, action string) (r controller.BalanceReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	resp, err := c.contact.Request(ctx, link.BalanceRequest(o, timeoutMillis(ctx)))
	if err != nil && ctx.Err() == nil {
		// The first broker may have stopped while a job is followed.
		resp, err = c.client.Request(ctx, link.BalanceRequest(o, timeoutMillis(ctx)))
	}
	if err == nil {
		r, err = link.BalanceReportIn(resp, admin.Refused)
	}
	needed := "DESCRIBE"
	if o.Changes() {
		needed = "ALTER"
	}
	if errors.Is(err, link.ErrNoBalancing) {
		return r, fmt.Errorf("cannot %s: %w; 'klamm partition reassign' works on Kafka and on earlier releases", action, err)
	}
	return r, c.adminError(action, needed, err)
}

func (b *balancing) run(cmd *cobra.Command, o controller.BalanceOrder, action string) (err error) {
	if err := exclusive(cmd, "dry-run", "detach"); err != nil {
		return err
	}
	if cmd.Flags().Changed("throttle") {
		if o.Throttle, err = parseRate(b.rateText); err != nil {
			return err
		}
	}
	ctx, out, notices := cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	c, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	o.DryRun = b.dryRun || !b.yes
	r, err := c.order(ctx, o, action)
	if err != nil {
		return err
	}
	plan := cmp.Or(r.Plan, &controller.BalancePlan{})
	for _, warning := range plan.Warnings {
		notef(notices, "Warning: %s.", warning)
	}
	// With --json, the question still needs its plan.
	if shown := out; !b.json || !b.yes && !b.dryRun {
		if b.json {
			shown = notices
		}
		if err := writePlan(shown, plan); err != nil {
			return err
		}
	}
	idle := o.Action == controller.BalanceRebalance && plan.Partitions == 0 && r.State != controller.JobRunning
	if o.DryRun && !b.dryRun && !idle {
		if err := confirm(cmd, "Go ahead"); err != nil {
			return err
		}
		o.DryRun = false
		if r, err = c.order(ctx, o, action); err != nil {
			return err
		}
	}
	switch {
	case o.DryRun:
	case b.detach:
		notef(notices, "The job has begun; %s.", jobAdvice)
	default:
		if r, err = followJob(ctx, c, notices); err != nil {
			return err
		}
	}
	if r.Plan = plan; b.json {
		return writeJSON(out, r)
	}
	return nil
}
