package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

func newACLAddCommand(flags *adminFlags) *cobra.Command {
	var f aclFlags
	cmd := &cobra.Command{
		Use:        "add",
		SuggestFor: []string{"create", "grant", "allow", "set"},
		Short:      "Allow or deny operations on resources",
		Long: `Add an ACL for each combination of the principals, hosts, resources and operations.
It allows, unless --deny is given, and holds for every host, unless --host is.
Adding an ACL that exists changes nothing.`,
		Example: `  klamm acl add --principal alice --producer --topic orders
  klamm acl add --principal bob --consumer --topic billing. --group billing. --prefixed
  klamm acl add --principal ops --cluster --operation describe,alter
  klamm acl add --principal '*' --host 10.0.0.7 --topic '*' --operation all --deny`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rules, err := f.additions(cmd)
			if err != nil {
				return err
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				added, err := c.addACLs(ctx, rules)
				if len(added) == 0 {
					return err
				}
				return cmp.Or(err, writeACLs(cmd.OutOrStdout(), "Added "+counted(len(added), "ACL")+":", added, flags.json))
			})
		},
	}
	f.register(cmd)
	f.registerRoles(cmd)
	return cmd
}

// addACLs returns those that were added, beside the error if that is not all.
func (c *cluster) addACLs(ctx context.Context, rules []aclRule) (added []aclRule, err error) {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, r := range rules {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: r.Kind, ResourceName: r.Name, ResourcePatternType: r.Pattern,
			Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.Permission,
		})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil && len(resp.Results) != len(rules) {
		err = fmt.Errorf("the broker answered for %d of %d", len(resp.Results), len(rules))
	}
	if err != nil {
		return nil, c.aclError("add the ACLs", "ALTER", err)
	}
	for i, result := range resp.Results {
		if refusal := admin.Refused(result.ErrorCode, result.ErrorMessage); refusal == nil {
			added = append(added, rules[i])
		} else if err == nil {
			err = c.aclError("add the ACL "+rules[i].String(), "ALTER", refusal)
		}
	}
	return added, err
}

func newACLDeleteCommand(flags *adminFlags) *cobra.Command {
	var (
		f                     aclFlags
		all, yes, dry, absent bool
	)
	cmd := &cobra.Command{
		Use:        "delete",
		SuggestFor: []string{"rm", "remove", "revoke"},
		Short:      "Delete the ACLs that match",
		Long: `Show the ACLs that match all of the flags, ask, and delete exactly those. The flags
that added ACLs also delete them. A resource's name matches only ACLs on that very
name, or with --prefixed on that very prefix.`,
		Example: `  klamm acl delete --principal alice --producer --topic orders
  klamm acl delete --principal bob --dry-run
  klamm acl delete --topic billing. --prefixed --yes`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filters, err := f.filters(cmd, kmsg.ACLResourcePatternTypeLiteral)
			if err != nil {
				return err
			}
			if everything := filters[0] == everyACL(kmsg.ACLResourceTypeAny); everything != all {
				return usagef("either say which ACLs to delete, as with --principal or --topic, or give --all")
			}
			var doomed []aclRule
			err = flags.use(cmd.Context(), func(ctx context.Context, c *cluster) (err error) {
				doomed, err = c.acls(ctx, filters...)
				return err
			})
			switch {
			case err != nil:
				return err
			case len(doomed) == 0 && !absent && !dry:
				return errors.New("no ACL matches; 'klamm acl list' shows those that exist")
			case dry, len(doomed) == 0:
				return writeACLs(cmd.OutOrStdout(), counted(len(doomed), "ACL")+" would be deleted:", doomed, flags.json)
			case !yes:
				if err := cmp.Or(writeACLs(cmd.ErrOrStderr(), "", doomed, false), confirm(cmd, "Delete "+counted(len(doomed), "ACL"))); err != nil {
					return err
				}
			}
			// Connected anew, so that the time to answer does not count against --timeout.
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				deleted, err := c.deleteACLs(ctx, doomed)
				if err != nil && len(deleted) == 0 {
					return err
				}
				return cmp.Or(err, writeACLs(cmd.OutOrStdout(), "Deleted "+counted(len(deleted), "ACL")+":", deleted, flags.json))
			})
		},
	}
	f.register(cmd)
	f.registerFilter(cmd)
	f.registerRoles(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every ACL of the cluster")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	cmd.Flags().BoolVar(&dry, "dry-run", false, "only show what matches")
	cmd.Flags().BoolVar(&absent, "if-exists", false, "succeed even if nothing matches")
	return cmd
}

// deleteACLs sends each rule as a filter of its own, so that none goes that was
// added after the user was asked.
func (c *cluster) deleteACLs(ctx context.Context, rules []aclRule) (deleted []aclRule, err error) {
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, r := range rules {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: r.Kind, ResourceName: &r.Name, ResourcePatternType: r.Pattern,
			Principal: &r.Principal, Host: &r.Host, Operation: r.Operation, PermissionType: r.Permission,
		})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, c.aclError("delete the ACLs", "ALTER", err)
	}
	for _, result := range resp.Results {
		err = cmp.Or(err, admin.Refused(result.ErrorCode, result.ErrorMessage))
		for _, m := range result.MatchingACLs {
			if err = cmp.Or(err, admin.Refused(m.ErrorCode, m.ErrorMessage)); m.ErrorCode == 0 {
				deleted = append(deleted, aclRule{m.ResourceType, m.ResourceName, m.ResourcePatternType, m.Principal, m.Host, m.Operation, m.PermissionType})
			}
		}
	}
	return distinctACLs(deleted), c.aclError("delete the ACLs", "ALTER", err)
}
