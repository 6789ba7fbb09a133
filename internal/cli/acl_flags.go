package cli

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// clusterResource is the only name that the cluster has in ACLs.
const clusterResource = "kafka-cluster"

// aclFlags describe ACLs to add, or to look for.
type aclFlags struct {
	principals, hosts, operations           []string
	topics, groups, txnIDs, tokenIDs, users []string
	cluster, prefixed, allow, deny          bool
	producer, consumer                      bool
}

func (f *aclFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	// Not slices, since a certificate's name has commas.
	flags.StringArrayVar(&f.principals, "principal", nil, "a `user`, as alice or User:alice; '*' is everyone")
	flags.StringSliceVar(&f.hosts, "host", nil, "the client's IP `addresses`")
	flags.StringSliceVar(&f.operations, "operation", nil, "`operations` such as read, write, create, describe or all")
	flags.StringSliceVarP(&f.topics, "topic", "t", nil, "these `topics`; '*' is every topic")
	flags.StringArrayVarP(&f.groups, "group", "g", nil, "this `group`")
	flags.StringArrayVar(&f.txnIDs, "transactional-id", nil, "this transactional `id`")
	flags.StringArrayVar(&f.tokenIDs, "delegation-token", nil, "the delegation token with this `id`")
	flags.StringArrayVar(&f.users, "user-principal", nil, "the delegation tokens of this `user`")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster itself")
	flags.BoolVar(&f.prefixed, "prefixed", false, "the names of the resources are prefixes")
	flags.BoolVar(&f.deny, "deny", false, "ACLs that forbid, which beat those that allow")
}

func (f *aclFlags) registerFilter(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.allow, "allow", false, "ACLs that allow")
}

func (f *aclFlags) registerRoles(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.producer, "producer", false, "write, describe and create on --topic; write and describe on --transactional-id")
	cmd.Flags().BoolVar(&f.consumer, "consumer", false, "read and describe on --topic; read on --group")
}

// check refuses empty values above all, which as filters would match everything.
func (f *aclFlags) check(cmd *cobra.Command) error {
	for flag, values := range map[string][]string{
		"principal": f.principals, "host": f.hosts, "operation": f.operations, "topic": f.topics, "group": f.groups,
		"transactional-id": f.txnIDs, "delegation-token": f.tokenIDs, "user-principal": f.users,
	} {
		if cmd.Flags().Changed(flag) && (len(values) == 0 || slices.Contains(values, "")) {
			return usagef("--%s is empty", flag)
		}
	}
	return cmp.Or(exclusive(cmd, "allow", "deny"), exclusive(cmd, "operation", "producer", "consumer"), exclusive(cmd, "deny", "producer", "consumer"),
		needs(cmd, "topic", "producer", "consumer"), needs(cmd, "group", "consumer"))
}

// resources returns a rule for each named resource, with only that filled in.
func (f *aclFlags) resources(pattern kmsg.ACLResourcePatternType) (rules []aclRule) {
	if f.prefixed {
		pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	add := func(kind kmsg.ACLResourceType, names []string) {
		for _, name := range names {
			rules = append(rules, aclRule{Kind: kind, Name: name, Pattern: pattern})
		}
	}
	add(kmsg.ACLResourceTypeTopic, f.topics)
	add(kmsg.ACLResourceTypeGroup, f.groups)
	add(kmsg.ACLResourceTypeTransactionalId, f.txnIDs)
	add(kmsg.ACLResourceTypeDelegationToken, f.tokenIDs)
	add(kmsg.ACLResourceTypeUser, principals(f.users))
	if f.cluster {
		if f.prefixed {
			pattern = kmsg.ACLResourcePatternTypeLiteral
		}
		add(kmsg.ACLResourceTypeCluster, []string{clusterResource})
	}
	return rules
}

// principals takes a name without a type for a user's.
func principals(names []string) []string {
	full := slices.Clone(names)
	for i, name := range names {
		if !strings.Contains(name, ":") {
			full[i] = "User:" + name
		}
	}
	return full
}

// aclOperations lists the operations that mean something on a kind of resource, but for "all".
func aclOperations(kind kmsg.ACLResourceType) []string {
	return strings.Fields(map[kmsg.ACLResourceType]string{
		kmsg.ACLResourceTypeTopic:           "read write create delete alter describe describe-configs alter-configs",
		kmsg.ACLResourceTypeGroup:           "read delete describe describe-configs alter-configs",
		kmsg.ACLResourceTypeCluster:         "create alter describe cluster-action describe-configs alter-configs idempotent-write",
		kmsg.ACLResourceTypeTransactionalId: "write describe",
		kmsg.ACLResourceTypeDelegationToken: "describe",
		kmsg.ACLResourceTypeUser:            "create-tokens describe-tokens",
	}[kind])
}

// operationsOn returns what the flags say of one kind of resource: ANY if nothing.
func (f *aclFlags) operationsOn(kind kmsg.ACLResourceType) ([]kmsg.ACLOperation, error) {
	names := slices.Clone(f.operations)
	if f.producer {
		names = append(names, map[kmsg.ACLResourceType][]string{
			kmsg.ACLResourceTypeTopic: {"write", "describe", "create"}, kmsg.ACLResourceTypeTransactionalId: {"write", "describe"},
		}[kind]...)
	}
	if f.consumer {
		names = append(names, map[kmsg.ACLResourceType][]string{
			kmsg.ACLResourceTypeTopic: {"read", "describe"}, kmsg.ACLResourceTypeGroup: {"read"},
		}[kind]...)
	}
	if len(names) == 0 {
		if f.producer || f.consumer {
			return nil, usagef("the role grants nothing on a %s; name that in another command, with --operation", aclWord(kind))
		}
		return []kmsg.ACLOperation{kmsg.ACLOperationAny}, nil
	}
	operations := make([]kmsg.ACLOperation, len(names))
	for i, name := range names {
		var err error
		if operations[i], err = kmsg.ParseACLOperation(name); err != nil || operations[i] == kmsg.ACLOperationAny {
			return nil, usagef("--operation takes all, read, write, create, delete, alter, describe, describe-configs, alter-configs, "+
				"cluster-action, idempotent-write, create-tokens or describe-tokens, not %q", name)
		}
	}
	return operations, nil
}

// combine gives every resource each principal, host and operation.
func (f *aclFlags) combine(resources []aclRule, who, hosts []string, permission kmsg.ACLPermissionType) (rules []aclRule, err error) {
	for _, r := range resources {
		operations, err := f.operationsOn(r.Kind)
		if err != nil {
			return nil, err
		}
		for _, principal := range who {
			for _, host := range hosts {
				for _, operation := range operations {
					rules = append(rules, aclRule{r.Kind, r.Name, r.Pattern, principal, host, operation, permission})
				}
			}
		}
	}
	return distinctACLs(rules), nil
}

// filters takes what is not given to match anything. Names are read as pattern says, unless --prefixed.
func (f *aclFlags) filters(cmd *cobra.Command, pattern kmsg.ACLResourcePatternType) ([]aclRule, error) {
	if err := f.check(cmd); err != nil {
		return nil, err
	}
	resources := f.resources(pattern)
	if len(resources) == 0 {
		resources = []aclRule{everyACL(kmsg.ACLResourceTypeAny)}
		if f.prefixed {
			resources[0].Pattern = kmsg.ACLResourcePatternTypePrefixed
		}
	}
	permission := kmsg.ACLPermissionTypeAny
	switch {
	case f.deny:
		permission = kmsg.ACLPermissionTypeDeny
	case f.allow, f.producer, f.consumer:
		permission = kmsg.ACLPermissionTypeAllow
	}
	return f.combine(resources, orOne(principals(f.principals), ""), orOne(f.hosts, ""), permission)
}

// additions refuses ACLs that a cluster would store but never apply.
func (f *aclFlags) additions(cmd *cobra.Command) ([]aclRule, error) {
	resources := f.resources(kmsg.ACLResourcePatternTypeLiteral)
	switch err := f.check(cmd); {
	case err != nil:
		return nil, err
	case len(f.principals) == 0:
		return nil, usagef("name whom the ACL is for with --principal")
	case len(resources) == 0:
		return nil, usagef("name a resource with --topic, --group, --transactional-id, --cluster, --delegation-token or --user-principal")
	case len(f.operations) == 0 && !f.producer && !f.consumer:
		return nil, usagef("say what is allowed or denied with --operation, --producer or --consumer")
	}
	for _, host := range f.hosts {
		_, notAddress := netip.ParseAddr(host)
		if _, notRange := netip.ParsePrefix(host); host != "*" && notAddress != nil && notRange != nil {
			return nil, usagef("--host takes an IP address or '*', not %q: brokers do not look up names", host)
		}
	}
	permission := kmsg.ACLPermissionTypeAllow
	if f.deny {
		permission = kmsg.ACLPermissionTypeDeny
	}
	rules, err := f.combine(resources, principals(f.principals), orOne(f.hosts, "*"), permission)
	for _, r := range rules {
		if known := aclOperations(r.Kind); r.Operation != kmsg.ACLOperationAll && !slices.Contains(known, aclWord(r.Operation)) {
			return nil, usagef("a %s has no operation %s, only %s and all", aclWord(r.Kind), aclWord(r.Operation), strings.Join(known, ", "))
		}
		if r.Kind == kmsg.ACLResourceTypeTopic && strings.Contains(r.Name, "*") && (r.Name != "*" || f.prefixed) {
			return nil, usagef("%q would match no topic: '*' works only alone, and --prefixed takes a prefix without it", r.Name)
		}
	}
	return rules, err
}

func orOne(values []string, fallback string) []string {
	if len(values) == 0 {
		return []string{fallback}
	}
	return values
}
