package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// clientQuota is the limits of one entity, under Kafka's keys.
type clientQuota struct {
	Entity quotaEntity        `json:"entity"`
	Limits map[string]float64 `json:"limits"`
}

const quotaEntityHelp = `WHO is user=NAME, client-id=NAME, both of them, or ip=ADDRESS. default-user,
default-client-id and default-ip stand for each one that has no quota of its own.`

func newQuotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "quota",
		SuggestFor: []string{"quotas", "limit", "throttle"},
		Short:      "List, set and delete limits on users, client ids and IP addresses",
		Example: `  klamm quota set user=alice --produce 1MB
  klamm quota list
  klamm quota delete user=alice`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newQuotaListCommand(flags), newQuotaSetCommand(flags), newQuotaDeleteCommand(flags))
	return cmd
}

func quotaArgs(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("say whom the quota is for, as in user=alice, client-id=billing, ip=10.0.0.7 or default-user")
	}
	return nil
}

func newQuotaListCommand(flags *adminFlags) *cobra.Command {
	return &cobra.Command{
		Use:        "list [WHO...]",
		SuggestFor: []string{"ls", "describe"},
		Short:      "List quotas",
		Long:       "List all quotas, or those that name WHO.\n\n" + quotaEntityHelp,
		Example: `  klamm quota list
  klamm quota list user=alice --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			entity, err := parseQuotaEntity(args)
			if err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				quotas, err := c.quotas(ctx, entity)
				if err != nil {
					return err
				}
				return writeQuotas(cmd.OutOrStdout(), quotas, flags.json)
			})
		},
	}
}

// quotas lists those whose entity has all the parts of this one.
func (c *cluster) quotas(ctx context.Context, entity quotaEntity) (quotas []clientQuota, err error) {
	var filter []kadm.DescribeClientQuotaComponent
	for _, part := range entity.components() {
		match := kmsg.QuotasMatchTypeExact
		if part.Name == nil {
			match = kmsg.QuotasMatchTypeDefault
		}
		filter = append(filter, kadm.DescribeClientQuotaComponent{Type: part.Type, MatchName: part.Name, MatchType: match})
	}
	described, err := c.admin.DescribeClientQuotas(ctx, false, filter)
	for _, d := range described {
		q := clientQuota{quotaEntity{}, map[string]float64{}}
		for _, part := range d.Entity {
			q.Entity[part.Type] = part.Name
		}
		for _, v := range d.Values {
			q.Limits[v.Key] = v.Value
		}
		quotas = append(quotas, q)
	}
	slices.SortFunc(quotas, func(a, b clientQuota) int { return cmp.Compare(a.Entity.String(), b.Entity.String()) })
	return quotas, c.adminError("list the quotas", "DESCRIBE_CONFIGS", err)
}

func writeQuotas(w io.Writer, quotas []clientQuota, asJSON bool) error {
	if asJSON {
		return writeJSON(w, orEmpty(quotas))
	}
	headers := []string{"WHO"}
	for _, l := range quotaLimits() {
		headers = append(headers, strings.ToUpper(l.flag))
	}
	t := newTable(headers...)
	for _, q := range quotas {
		cells := []string{q.Entity.String()}
		for _, l := range quotaLimits() {
			cell := ""
			if value, set := q.Limits[l.key]; set {
				cell = l.format(value)
			}
			cells = append(cells, cell)
		}
		t.row(cells...)
	}
	return t.write(w)
}

func newQuotaSetCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "set WHO...",
		SuggestFor: []string{"add", "create", "alter"},
		Short:      "Set limits",
		Long:       "Set limits, and keep those that are not named. Each broker applies them by itself.\n\n" + quotaEntityHelp,
		Example: `  klamm quota set user=alice --produce 1MB --consume 5MB
  klamm quota set default-user client-id=backfill --request-time 50
  klamm quota set default-ip --connections 20`,
		Args: quotaArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			entity, err := parseQuotaEntity(args)
			if err != nil {
				return err
			}
			_, byIP := entity["ip"]
			q := clientQuota{entity, map[string]float64{}}
			var ops []kadm.AlterClientQuotaOp
			var said []string
			for _, l := range quotaLimits() {
				if !cmd.Flags().Changed(l.flag) {
					continue
				}
				if byIP != (l.key == connectionRateKey) {
					return usagef("--%s does not suit %s: IP addresses take only --connections, and nothing else takes that", l.flag, entity)
				}
				if q.Limits[l.key], err = l.parse(cmd.Flag(l.flag).Value.String()); err != nil {
					return err
				}
				ops, said = append(ops, kadm.AlterClientQuotaOp{Key: l.key, Value: q.Limits[l.key]}), append(said, l.flag+" "+l.format(q.Limits[l.key]))
			}
			if len(ops) == 0 {
				return usagef("give a limit with --produce, --consume, --request-time, --mutations or --connections")
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				if err := c.alterQuota(ctx, entity, ops); err != nil {
					return err
				}
				return flags.report(cmd, q, "Limited %s to %s.", entity, strings.Join(said, ", "))
			})
		},
	}
	for _, l := range quotaLimits() {
		cmd.Flags().String(l.flag, "", l.usage)
	}
	return cmd
}

func (c *cluster) alterQuota(ctx context.Context, entity quotaEntity, ops []kadm.AlterClientQuotaOp) error {
	results, err := c.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: entity.components(), Ops: ops}})
	if len(results) == 1 {
		err = admin.WithMessage(results[0].Err, results[0].ErrMessage)
	} else {
		err = admin.Unanswered(err)
	}
	return c.adminError("change the quota of "+entity.String(), "ALTER_CONFIGS", err)
}

func newQuotaDeleteCommand(flags *adminFlags) *cobra.Command {
	var ifExists bool
	cmd := &cobra.Command{
		Use:        "delete WHO...",
		SuggestFor: []string{"rm", "remove", "unset"},
		Short:      "Delete limits",
		Long:       "Delete all limits of WHO, or only those that are named.\n\n" + quotaEntityHelp,
		Example: `  klamm quota delete user=alice
  klamm quota delete default-user --consume`,
		Args: quotaArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			entity, err := parseQuotaEntity(args)
			if err != nil {
				return err
			}
			var keys []string
			for _, l := range quotaLimits() {
				if named, _ := cmd.Flags().GetBool(l.flag); named {
					keys = append(keys, l.key)
				}
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				quotas, err := c.quotas(ctx, entity)
				if err != nil {
					return err
				}
				deleted := clientQuota{entity, map[string]float64{}}
				var ops []kadm.AlterClientQuotaOp
				for _, q := range quotas {
					for key, value := range q.Limits {
						if len(q.Entity) == len(entity) && admits(keys, key) {
							deleted.Limits[key], ops = value, append(ops, kadm.AlterClientQuotaOp{Key: key, Remove: true})
						}
					}
				}
				if len(ops) > 0 {
					err = c.alterQuota(ctx, entity, ops)
				} else if !ifExists {
					err = fmt.Errorf("%s has no such limit; 'klamm quota list' shows those that exist", entity)
				}
				if err != nil {
					return err
				}
				return flags.report(cmd, deleted, "Deleted %s of %s.", counted(len(ops), "limit"), entity)
			})
		},
	}
	for _, l := range quotaLimits() {
		cmd.Flags().Bool(l.flag, false, "the limit "+l.key)
	}
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed even if there is nothing to delete")
	return cmd
}
