package acls

import (
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web"
)

const (
	formTitle = "Add ACLs"
	// clusterName is the only name that the cluster has in ACLs.
	clusterName = "kafka-cluster"
)

var formPage = web.NewPage[form](files, "new.html")

// form holds what has been typed so far.
type form struct{ url.Values }

// Holds reports whether a field has a value.
func (f form) Holds(field, value string) bool { return slices.Contains(f.Values[field], value) }

// Kinds returns the types of resource.
func (form) Kinds() []string {
	return []string{"TOPIC", "GROUP", "CLUSTER", "TRANSACTIONAL_ID", "DELEGATION_TOKEN", "USER"}
}

// Operations returns those that an ACL can name.
func (form) Operations() []string {
	return []string{
		"READ", "WRITE", "DESCRIBE", "CREATE", "DELETE", "ALTER", "DESCRIBE_CONFIGS", "ALTER_CONFIGS",
		"CLUSTER_ACTION", "IDEMPOTENT_WRITE", "CREATE_TOKENS", "DESCRIBE_TOKENS", "ALL",
	}
}

func showForm(r *web.Request) error {
	return formPage.Render(r, formTitle, form{url.Values{"host": {"*"}}})
}

func create(r *web.Request) error {
	fields := r.PostForm
	for _, typed := range []string{"principal", "host"} {
		fields.Set(typed, strings.TrimSpace(fields.Get(typed)))
	}
	if fields.Get("kind") == kmsg.ACLResourceTypeCluster.String() && fields.Get("name") == "" {
		fields.Set("name", clusterName)
	}
	rules, err := parseRules(fields)
	if err == nil {
		err = add(r, rules)
	}
	if err != nil {
		return formPage.Refuse(r, formTitle, form{fields}, err)
	}
	return r.Redirect("/acls?q="+url.QueryEscape(rules[0].Principal), "Added "+web.Counted(int64(len(rules)), "ACL")+".")
}

func add(r *web.Request, rules []rule) error {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, a := range rules {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	resp, err := req.RequestWith(r.Context(), r.Client)
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		if err := replyError(result.ErrorCode, result.ErrorMessage, "ALTER"); err != nil {
			return err
		}
	}
	return nil
}

func remove(r *web.Request) error {
	rules, err := parseRules(r.URL.Query())
	if err != nil {
		return err
	} else if len(rules) > 1 {
		return web.Invalid("ACLs are deleted one at a time.")
	}
	a, warning := rules[0], "Clients that rely on it are refused from their next request on."
	if a.Denies() {
		warning = "Whatever other ACLs allow is then no longer denied."
	}
	question := web.Confirmation{Title: "Delete this ACL?", Warning: warning, Details: []string{a.String()}, Button: "Delete ACL", Cancel: "/acls"}
	if confirmed, err := r.Confirm(question); !confirmed {
		return err
	}
	req := kmsg.NewPtrDeleteACLsRequest()
	req.Filters = []kmsg.DeleteACLsRequestFilter{{
		ResourceType: a.Kind, ResourceName: &a.Name, ResourcePatternType: a.Pattern,
		Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
	}}
	resp, err := req.RequestWith(r.Context(), r.Client)
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		if err := replyError(result.ErrorCode, result.ErrorMessage, "ALTER"); err != nil {
			return err
		}
		for _, match := range result.MatchingACLs {
			if err := replyError(match.ErrorCode, match.ErrorMessage, "ALTER"); err != nil {
				return err
			}
		}
		if len(result.MatchingACLs) == 0 {
			return web.NotFound("There is no such ACL. Someone may have deleted it already.")
		}
	}
	return r.Redirect("/acls", "Deleted the ACL "+a.String()+".")
}
