package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

func newStreamsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "streams",
		SuggestFor: []string{"stream", "streams-application-reset"},
		Short:      "Reset Streams applications",
		Example:    `  klamm streams reset wordcount --dry-run`,
	}
	flags := &groupFlags{}
	flags.register(cmd)
	cmd.AddCommand(newStreamsResetCommand(flags))
	return cmd
}

// streamsReset is one run of the command. An application's id is the name of its group.
type streamsReset struct {
	groupReset
	internal   []string
	force, yes bool
}

// streamsResetPlan is what a reset does.
type streamsResetPlan struct {
	Application string             `json:"application"`
	DryRun      bool               `json:"dry_run"`
	Members     []string           `json:"removed_members"`
	Offsets     []admin.OffsetMove `json:"offsets"`
	Deleted     []string           `json:"deleted_topics"`
	Kept        []keptTopic        `json:"kept_topics"`
}

func newStreamsResetCommand(flags *groupFlags) *cobra.Command {
	var r streamsReset
	cmd := &cobra.Command{
		Use:   "reset APP [TOPIC...]",
		Short: "Make a stopped application start again with no state",
		Long: `Make a stopped application start again with no state: move its offsets in the
named input topics, or in all that it has offsets in, and delete its changelog
and repartition topics. Output topics keep their records.

Delete the state directory of each instance before it starts again.
'klamm group reset --help' explains --to and --shift.`,
		Example: `  klamm streams reset wordcount --dry-run
  klamm streams reset wordcount
  klamm streams reset fraud payments --to 2h --yes`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return cmp.Or(distinctNames("application", "application id", args[:1]), topicArgs(cmd, args[1:]))
			}
			return distinctNames("application", "application id", args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// A script's unset variable must not cost every internal topic.
			if cmd.Flags().Changed("internal-topics") && len(r.internal) == 0 {
				return usagef("--internal-topics is empty")
			}
			if err := r.parse(cmd, args); err != nil {
				return err
			}
			return r.run(cmd, flags)
		},
	}
	r.register(cmd, "start")
	cmd.Flags().StringSliceVar(&r.internal, "internal-topics", nil, "delete only these internal topics, as `a,b,...`")
	cmd.Flags().BoolVar(&r.force, "force", false, "remove the members that killed instances left in the group")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "print what would be done and change nothing")
	cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "delete without asking")
	return cmd
}

// run connects twice, so that the time taken to answer does not count against --timeout.
func (r *streamsReset) run(cmd *cobra.Command, flags *groupFlags) error {
	notices, plan := cmd.ErrOrStderr(), streamsResetPlan{Application: r.Group, DryRun: r.dryRun, Members: []string{}, Offsets: []admin.OffsetMove{}}
	if err := flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error { return r.survey(ctx, c, &plan, notices) }); err != nil {
		return err
	}
	for _, kept := range plan.Kept {
		notef(notices, "Keeping topic %s, which seems to belong to %s; if it does not, name it in --internal-topics.", escape(kept.Topic), escape(kept.Application))
	}
	if r.dryRun {
		defer notef(notices, "Dry run: nothing was changed.")
		return plan.write(cmd.OutOrStdout(), false, flags.json)
	}
	if !r.yes && len(plan.Deleted) > 0 {
		if err := cmp.Or(plan.write(notices, false, false), confirm(cmd, "Reset "+escape(r.Group)+" and delete "+counted(len(plan.Deleted), "topic"))); err != nil {
			return err
		}
	}
	if err := flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error { return r.apply(ctx, c, &plan) }); err != nil {
		return err
	}
	defer notef(notices, "Delete the state directory of each instance before it starts again.")
	return plan.write(cmd.OutOrStdout(), true, flags.json)
}

// members fails if there are any that the reset may not remove. The group need not exist, since an idle one expires.
func (r *streamsReset) members(ctx context.Context, c *cluster) ([]admin.Member, error) {
	view := c.Groups(ctx, r.Group)[0]
	if _, missing := errors.AsType[admin.MissingGroupError](view.Err); missing {
		// A group of a protocol that this command cannot describe is still listed.
		listed, err := c.ListGroups(ctx)
		if g, ok := listed[r.Group]; ok && g.State != "Empty" && g.State != "Dead" && !r.dryRun {
			return nil, admin.LiveGroupError("reset", r.Group)
		}
		return nil, err
	} else if view.Err != nil {
		return nil, view.Err
	}
	if len(view.Members) > 0 && !r.force && !r.dryRun {
		return nil, fmt.Errorf("%w; --force removes those that were killed", admin.LiveGroupError("reset", r.Group))
	}
	return view.Members, nil
}

func (r *streamsReset) survey(ctx context.Context, c *cluster, plan *streamsResetPlan, notices io.Writer) error {
	members, err := r.members(ctx, c)
	if err != nil {
		return err
	}
	if r.force {
		plan.Members = groupMemberIDs(members)
	} else if len(members) > 0 {
		notef(notices, "The application has %s, which must stop before a reset.", counted(len(members), "member"))
	}
	found, err := c.applicationTopics(ctx, r.Group, r.Topics)
	if err != nil {
		return err
	}
	if len(r.internal) > 0 {
		if err := found.restrict(r.Group, r.internal); err != nil {
			return err
		}
	}
	plan.Deleted, plan.Kept = found.internal, found.kept
	if r.Topics = found.inputs; len(r.Topics) > 0 {
		plan.Offsets, err = r.plan(ctx, c, notices)
	} else if len(plan.Deleted)+len(members) == 0 {
		err = fmt.Errorf("application %q has no offsets and no internal topics; 'klamm group list' shows the ids in use", r.Group)
	}
	return err
}

// apply deletes last, since the commit fails if an instance has joined meanwhile.
func (r *streamsReset) apply(ctx context.Context, c *cluster, plan *streamsResetPlan) error {
	members, err := r.members(ctx, c)
	if plan.Members = groupMemberIDs(members); err == nil && len(members) > 0 {
		err = c.removeMembers(ctx, r.Group, members)
	}
	if err == nil && len(plan.Offsets) > 0 {
		err = c.ApplyReset(ctx, r.Group, r.Queue, plan.Offsets)
	}
	if err != nil || len(plan.Deleted) == 0 {
		return err
	}
	verdicts, err := deleteTopics(ctx, c, plan.Deleted...)
	if err = cmp.Or(err, errors.Join(verdicts...)); err != nil {
		return fmt.Errorf("%w; the reset is incomplete, so repeat it before the application starts", err)
	}
	return nil
}

func groupMemberIDs(members []admin.Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.Member
	}
	slices.Sort(ids)
	return ids
}

func (c *cluster) removeMembers(ctx context.Context, group string, members []admin.Member) error {
	if members[0].Protocol == admin.StreamsGroup {
		return c.removeStreamsMembers(ctx, group, members)
	}
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = group
	for _, m := range members {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: m.Member, InstanceID: m.Instance, Reason: new("the application is being reset")})
	}
	return c.RetryCoordinator(ctx, func() error {
		response, err := request.RequestWith(ctx, c.client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
			for _, m := range response.Members {
				if m.ErrorCode != kerr.UnknownMemberID.Code { // It has left by itself.
					err = cmp.Or(err, kerr.ErrorForCode(m.ErrorCode))
				}
			}
		}
		return c.GroupError("remove the members of", group, err, "")
	})
}

func (p streamsResetPlan) write(w io.Writer, done, asJSON bool) error {
	if asJSON {
		return writeJSON(w, p)
	}
	if len(p.Offsets) > 0 {
		if err := writeOffsetMoves(w, p.Offsets, false); err != nil {
			return err
		}
	}
	removed, deleted := "Would remove", "Would delete"
	if done {
		removed, deleted = "Removed", "Deleted"
	}
	var text strings.Builder
	for _, member := range p.Members {
		fmt.Fprintf(&text, "%s member %s.\n", removed, escape(member))
	}
	for _, topic := range p.Deleted {
		fmt.Fprintf(&text, "%s topic %s.\n", deleted, escape(topic))
	}
	_, err := io.WriteString(w, text.String())
	return err
}
