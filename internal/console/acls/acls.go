// Package acls is the console's pages for listing, adding and deleting ACLs.
package acls

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

//go:embed *.html
var files embed.FS

var listPage = web.NewPage[listView](files, "list.html")

// Routes adds the pages to a site.
func Routes(site *web.Site) {
	site.Get("/acls", list)
	site.Get("/acls/new", showForm)
	site.Post("/acls/new", create)
	site.Post("/acls/delete", remove)
}

// rule is one ACL.
type rule struct {
	Principal, Host string
	Permission      kmsg.ACLPermissionType
	Operation       kmsg.ACLOperation
	Kind            kmsg.ACLResourceType
	Pattern         kmsg.ACLResourcePatternType
	Name            string
}

// Denies reports whether the rule denies.
func (a rule) Denies() bool { return a.Permission == kmsg.ACLPermissionTypeDeny }

// Prefixed reports whether Name is the start of names.
func (a rule) Prefixed() bool { return a.Pattern == kmsg.ACLResourcePatternTypePrefixed }

func (a rule) String() string {
	return fmt.Sprintf("%s %s %s on %s %s (%s) from host %s", a.Permission, a.Principal, a.Operation, a.Kind, a.Name, a.Pattern, a.Host)
}

// DeleteAddress names the rule in a query, since a form's fields would not keep line breaks as they are.
func (a rule) DeleteAddress() string {
	return "/acls/delete?" + url.Values{
		"principal": {a.Principal}, "host": {a.Host}, "permission": {a.Permission.String()}, "operation": {a.Operation.String()},
		"kind": {a.Kind.String()}, "pattern": {a.Pattern.String()}, "name": {a.Name},
	}.Encode()
}

// parseRules returns a rule for each operation in fields. It refuses the values that only filters may have.
func parseRules(fields url.Values) ([]rule, error) {
	if err := web.CheckNames(fields); err != nil {
		return nil, err
	}
	a := rule{Principal: fields.Get("principal"), Host: fields.Get("host"), Name: fields.Get("name")}
	// What does not parse is UNKNOWN, which is refused below.
	a.Permission, _ = kmsg.ParseACLPermissionType(fields.Get("permission"))
	a.Kind, _ = kmsg.ParseACLResourceType(fields.Get("kind"))
	a.Pattern, _ = kmsg.ParseACLResourcePatternType(fields.Get("pattern"))
	switch {
	case a.Principal == "" || a.Host == "":
		return nil, web.Invalid("Give a principal, such as User:alice, and a host, or * for all.")
	case a.Permission != kmsg.ACLPermissionTypeAllow && !a.Denies():
		return nil, web.Invalid("The permission must be ALLOW or DENY.")
	case a.Kind <= kmsg.ACLResourceTypeAny:
		return nil, web.Invalid("Choose a type of resource.")
	case a.Pattern != kmsg.ACLResourcePatternTypeLiteral && !a.Prefixed():
		return nil, web.Invalid("The pattern must be LITERAL or PREFIXED.")
	case a.Name == "":
		return nil, web.Invalid("Give the resource's name, or * for all.")
	case len(fields["operation"]) == 0:
		return nil, web.Invalid("Choose at least one operation.")
	}
	var rules []rule
	for _, name := range fields["operation"] {
		if a.Operation, _ = kmsg.ParseACLOperation(name); a.Operation <= kmsg.ACLOperationAny {
			return nil, web.Invalid("There is no operation %.40q.", name)
		}
		if !slices.Contains(rules, a) {
			rules = append(rules, a)
		}
	}
	return rules, nil
}

// replyError prefers the broker's own words, which name the cause.
func replyError(code int16, message *string, right string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil {
		err = kafkaerr.New(kerr.TypedErrorForCode(code), "%s", *message)
	}
	return web.Needs(err, "%s on the cluster", right)
}

type listView struct {
	// Disabled is set if the brokers have no authorizer.
	Disabled bool
	MayAlter bool
	List     web.List[rule]
}

func list(r *web.Request) error {
	req := kmsg.NewPtrDescribeACLsRequest()
	req.ResourceType, req.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	resp, err := req.RequestWith(r.Context(), r.Client)
	if err == nil {
		err = replyError(resp.ErrorCode, resp.ErrorMessage, "DESCRIBE")
	}
	if errors.Is(err, kerr.SecurityDisabled) {
		return listPage.Render(r, "ACLs", listView{Disabled: true})
	} else if err != nil {
		return err
	}
	var rules []rule
	for _, on := range resp.Resources {
		for _, a := range on.ACLs {
			rules = append(rules, rule{
				Principal: a.Principal, Host: a.Host, Permission: a.PermissionType, Operation: a.Operation,
				Kind: on.ResourceType, Pattern: on.ResourcePatternType, Name: on.ResourceName,
			})
		}
	}
	slices.SortFunc(rules, func(a, b rule) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	})
	mayAlter, err := r.MayOnCluster(kmsg.ACLOperationAlter)
	if err != nil {
		return err
	}
	return listPage.Render(r, "ACLs", listView{MayAlter: mayAlter, List: web.Paginate(r, rules, rule.String)})
}
