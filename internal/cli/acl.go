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

// aclRule is one ACL. As a filter, its empty strings and ANY values match everything.
type aclRule struct {
	Kind       kmsg.ACLResourceType        `json:"resource_type"`
	Name       string                      `json:"resource_name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern_type"`
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
}

// everyACL is the filter that matches all ACLs on one kind of resource.
func everyACL(kind kmsg.ACLResourceType) aclRule {
	return aclRule{Kind: kind, Pattern: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny}
}

func (r aclRule) String() string {
	return fmt.Sprintf("%s %s to %s on %s %q", r.Permission, r.Operation, r.Principal, r.Kind, r.Name)
}

// distinctACLs puts the rules in order, each once.
func distinctACLs(rules []aclRule) []aclRule {
	slices.SortFunc(rules, func(a, b aclRule) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Principal, b.Principal),
			cmp.Compare(a.Host, b.Host), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Operation, b.Operation))
	})
	return slices.Compact(rules)
}

func newACLCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "acl",
		SuggestFor: []string{"acls", "permission", "grant"},
		Short:      "List, add and delete the rules of who may do what",
		Example: `  klamm acl add --principal alice --producer --topic orders
  klamm acl list --topic orders
  klamm acl delete --principal alice`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newACLListCommand(flags), newACLAddCommand(flags), newACLDeleteCommand(flags))
	return cmd
}

func newACLListCommand(flags *adminFlags) *cobra.Command {
	var f aclFlags
	cmd := &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls", "describe"},
		Short:      "List ACLs",
		Long: `List the ACLs that match all of the flags. Naming a resource shows every ACL that
applies to it, also through a prefix or "*".`,
		Example: `  klamm acl list
  klamm acl list --topic orders
  klamm acl list --principal alice --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filters, err := f.filters(cmd, kmsg.ACLResourcePatternTypeMatch)
			if err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				rules, err := c.acls(ctx, filters...)
				if err != nil {
					return err
				}
				return writeACLs(cmd.OutOrStdout(), "", rules, flags.json)
			})
		},
	}
	f.register(cmd)
	f.registerFilter(cmd)
	return cmd
}

// acls returns the ACLs that match any of the filters.
func (c *cluster) acls(ctx context.Context, filters ...aclRule) ([]aclRule, error) {
	var rules []aclRule
	for _, f := range filters {
		req := kmsg.NewPtrDescribeACLsRequest()
		req.ResourceType, req.ResourceName, req.ResourcePatternType = f.Kind, unlessEmpty(f.Name), f.Pattern
		req.Principal, req.Host, req.Operation, req.PermissionType = unlessEmpty(f.Principal), unlessEmpty(f.Host), f.Operation, f.Permission
		resp, err := req.RequestWith(ctx, c.client)
		if err == nil {
			err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
		}
		if err != nil {
			return nil, c.aclError("list the ACLs", "DESCRIBE", err)
		}
		for _, r := range resp.Resources {
			for _, a := range r.ACLs {
				rules = append(rules, aclRule{r.ResourceType, r.ResourceName, r.ResourcePatternType, a.Principal, a.Host, a.Operation, a.PermissionType})
			}
		}
	}
	return distinctACLs(rules), nil
}

func (c *cluster) aclError(action, needed string, err error) error {
	if errors.Is(err, kerr.SecurityDisabled) {
		err = admin.RefusalError{Code: kerr.SecurityDisabled, Message: "the cluster has no authorizer, and allows everything; " +
			"set authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer on every node"}
	}
	return c.adminError(action, needed, err)
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func writeACLs(w io.Writer, title string, rules []aclRule, asJSON bool) error {
	if asJSON {
		return writeJSON(w, orEmpty(rules))
	}
	t := newTable("RESOURCE", "NAME", "PATTERN", "PRINCIPAL", "HOST", "PERMISSION", "OPERATION")
	t.title = title
	for _, r := range rules {
		t.row(aclWord(r.Kind), r.Name, aclWord(r.Pattern), r.Principal, r.Host, aclWord(r.Permission), aclWord(r.Operation))
	}
	return t.write(w)
}

// aclWord spells one of the protocol's constants as the flags do.
func aclWord[T fmt.Stringer](constant T) string {
	return strings.ReplaceAll(strings.ToLower(constant.String()), "_", "-")
}
