package acls_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
)

func TestWithoutAnAuthorizerThePageSaysHowToGetOne(t *testing.T) {
	webtest.Start(t).Browser(t).Get("/acls").OK().Has("no authorizer", "authorizer.class.name").Lacks("Add ACLs")
}

func TestACLs(t *testing.T) {
	c := webtest.StartSecured(t)
	const name = `<b>"a"&x=1</b>`

	t.Run("are added, filtered and deleted", func(t *testing.T) {
		b := c.LogIn(t, "admin")
		form := b.Get("/acls").OK().Has("No ACLs yet").Follow("Add ACLs")
		form.Submit("Add ACLs", "principal", " User:carol ", "kind", "GROUP", "name", name, "pattern", "PREFIXED", "operation", "READ", "operation", "DELETE").
			OK().Has("Added 2 ACLs.", "User:carol Allow READ GROUP "+name+" prefix *")
		form.Submit("Add ACLs", "principal", "User:dave", "permission", "DENY", "kind", "CLUSTER", "operation", "ALL").OK().Has("User:dave Deny ALL CLUSTER kafka-cluster")
		found := b.Get("/acls").Lacks("Added").Submit("Filter", "q", "CAROL read").Has("1 of 3").Lacks("dave", "DELETE")
		question := found.Submit("Delete").OK().Has("Delete this ACL?", name)
		b.Get("/acls").Has("3 in all")
		question.Submit("Delete ACL").OK().Has("Deleted the ACL", "2 in all", "carol Allow DELETE").Lacks("Allow READ")
		question.Submit("Delete ACL").Is(http.StatusNotFound)
	})
	t.Run("bad input keeps the form", func(t *testing.T) {
		b := c.LogIn(t, "admin")
		refused := b.Get("/acls/new").Submit("Add ACLs", "principal", "User:erin", "name", "t").Is(http.StatusBadRequest).Has("at least one operation")
		refused.Submit("Add ACLs", "principal", "erin", "operation", "READ").Is(http.StatusBadRequest).Has("erin")
		long := strings.Repeat("x", 1<<15)
		for _, page := range []*webtest.Page{refused.Submit("Add ACLs", "name", long, "operation", "READ"), b.Get("/groups/" + long), b.Get("/connectors?topic=" + long)} {
			page.Is(http.StatusBadRequest).Has("at most 32,767 bytes")
		}
		refused.Submit("Add ACLs", "operation", "READ").OK().Has("User:erin Allow READ TOPIC t")
		b.Post("/acls/delete?principal=User:erin&host=*&permission=ALLOW&kind=TOPIC&pattern=LITERAL&name=t&operation=ANY", "confirmed", "yes").Is(http.StatusBadRequest)
	})
	t.Run("need rights on the cluster", func(t *testing.T) {
		b := c.LogIn(t, "bob")
		b.Get("/acls").Is(http.StatusForbidden).Has("DESCRIBE on the cluster", "User:bob")
		c.Allow(t, "bob", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, "kafka-cluster")
		b.Get("/acls/new").Submit("Add ACLs", "principal", "User:bob", "name", "*", "operation", "ALL").Is(http.StatusForbidden).Has("ALTER on the cluster")
		b.Post("/acls/delete?principal=User:bob&host=*&permission=ALLOW&kind=CLUSTER&pattern=LITERAL&name=kafka-cluster&operation=DESCRIBE", "confirmed", "yes").
			Is(http.StatusForbidden)
		b.Get("/acls?q=bob").OK().Has("User:bob Allow DESCRIBE").Lacks("Add ACLs", "Delete", "ALL TOPIC")
	})
}
