package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/sleep"
)

const jobAdvice = "'klamm cluster rebalance status --wait' follows it, and 'klamm cluster rebalance cancel' ends it"

func newRebalanceStatusCommand(flags *adminFlags) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show how far a rebalance or a drain has come",
		Example: `  klamm cluster rebalance status --wait`,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := flags.connect(cmd.Context())
			if err != nil {
				return err
			}
			defer c.close()
			r, err := c.order(cmd.Context(), statusOrder, "show the job")
			if err == nil && wait && r.State == controller.JobRunning {
				r, err = followJob(cmd.Context(), c, cmd.ErrOrStderr())
			}
			switch {
			case err != nil:
				return err
			case flags.json:
				return writeJSON(cmd.OutOrStdout(), r)
			}
			return writeJob(cmd.OutOrStdout(), r)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the job has ended")
	return cmd
}

func writePlan(w io.Writer, plan *controller.BalancePlan) error {
	change := func(before, after string) string {
		if before == after {
			return before
		}
		return before + " -> " + after
	}
	t := newTable("BROKER", "RACK", "SIZE", "REPLICAS", "LEADERS")
	for _, b := range plan.Brokers {
		t.row(fmt.Sprint(b.ID), b.Rack, change(admin.Bytes(b.Before.Bytes), admin.Bytes(b.After.Bytes)),
			change(strconv.Itoa(b.Before.Replicas), strconv.Itoa(b.After.Replicas)), change(strconv.Itoa(b.Before.Leaders), strconv.Itoa(b.After.Leaders)))
	}
	t.dropIfEmpty("RACK")
	if err := t.write(w); err != nil {
		return err
	}
	summary := "No partition needs to move."
	if plan.Partitions > 0 {
		summary = fmt.Sprintf("The plan changes %s, and copies %s.", counted(plan.Partitions, "partition"), admin.Bytes(plan.Bytes))
	}
	_, err := fmt.Fprintf(w, "\n%s\n", summary)
	return err
}

func writeJob(w io.Writer, r controller.BalanceReport) error {
	text := "No job has run.\n"
	if r.State != controller.JobNone {
		text = fmt.Sprintf("The latest job is %s: %s.\n", r.State, jobSummary(r))
	}
	if r.State == controller.JobRunning {
		text += fmt.Sprintf("Each broker copies up to %s a second.\n", admin.Bytes(r.Throttle))
	}
	if r.Waiting != "" {
		text += fmt.Sprintf("It is waiting: %s.\n", escape(r.Waiting))
	}
	if len(r.Drained) > 0 {
		text += fmt.Sprintf("Drained: %s.\n", brokersCell(r.Drained))
	}
	if r.Auto {
		text += "klamm.balance is auto.\n"
	}
	if _, err := io.WriteString(w, text); err != nil || len(r.Moving) == 0 {
		return err
	}
	t := newTable("TOPIC", "PARTITION", "FROM", "TO", "SIZE")
	for _, m := range r.Moving {
		t.row(m.Topic, fmt.Sprint(m.Partition), brokersCell(m.From), brokersCell(m.To), admin.Bytes(m.Bytes))
	}
	notef(w, "")
	return t.write(w)
}

func jobSummary(r controller.BalanceReport) string {
	text := fmt.Sprintf("%s moved (%s)", counted(int(r.Moved), "partition"), admin.Bytes(r.MovedBytes))
	if r.Left > 0 {
		text += fmt.Sprintf(", %d left (%s)", r.Left, admin.Bytes(r.LeftBytes))
	}
	if r.GivenUp > 0 {
		text += fmt.Sprintf(", %s given up", counted(int(r.GivenUp), "move"))
	}
	return text
}

// followJob waits for the job to end, and fails if it was canceled.
func followJob(ctx context.Context, c *cluster, notices io.Writer) (r controller.BalanceReport, err error) {
	bar := newProgress(notices)
	defer bar.clear()
	var waiting string
	for wait := firstMovePause; ; wait = min(wait*3/2, lastMovePause) {
		if !sleep.For(ctx, wait) {
			return r, interruptedError{"; the job goes on: " + jobAdvice}
		}
		switch r, err = c.order(ctx, statusOrder, "follow the job"); {
		case ctx.Err() != nil:
			continue
		case err != nil:
			return r, fmt.Errorf("%w; the job goes on: %s", err, jobAdvice)
		case r.State == controller.JobCanceled:
			return r, errors.New("the job was canceled, with " + jobSummary(r))
		case r.State != controller.JobRunning:
			bar.clear()
			notef(notices, "Finished: %s.", jobSummary(r))
			c.Spread(ctx)
			return r, nil
		case r.Waiting != waiting && r.Waiting != "":
			bar.clear()
			notef(notices, "Waiting: %s.", r.Waiting)
		}
		waiting = r.Waiting
		// Each partition counts for a byte, so that empty ones show too.
		done := float64(r.MovedBytes + r.Moved)
		bar.show(done/max(done+float64(r.LeftBytes)+float64(r.Left), 1), jobSummary(r))
	}
}
