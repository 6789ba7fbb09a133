// Package webtest runs a node with a console in a test, and uses its pages as a browser without JavaScript would.
//
//	c := webtest.Start(t)
//	b := c.Browser(t)
//	b.Get("/topics/new").Submit("Create topic", "name", "orders").OK().Has("orders")
package webtest

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/sim/testnode"
)

// Console is a running node with a console.
type Console struct {
	Node *testnode.Node
	// URL has no slash at its end.
	URL string
	// Client and Admin may do everything.
	Client *kgo.Client
	Admin  *kadm.Client
}

// Start runs a node on loopback that lets everyone in. Settings have the form key=value.
func Start(tb testing.TB, settings ...string) *Console {
	tb.Helper()
	own := []string{"klamm.http.listener=127.0.0.1:0", "klamm.durability=replicated", "group.initial.rebalance.delay.ms=0"}
	for _, prefix := range []string{"group.consumer.", "group.share."} {
		own = append(own, prefix+"assignment.interval.ms=0", prefix+"heartbeat.interval.ms=100", prefix+"min.heartbeat.interval.ms=100")
	}
	c := &Console{Node: testnode.StartOnLoopback(tb, append(own, settings...)...)}
	c.URL = urlOf(c.Node)
	c.Client = c.NewClient(tb)
	c.Admin = kadm.NewClient(c.Client)
	return c
}

// StartSecured is Start with the settings of [Secured].
func StartSecured(tb testing.TB, settings ...string) *Console {
	tb.Helper()
	return Start(tb, Secured(settings...)...)
}

// Secured returns the settings for TLS, an authorizer, the super user admin, and the users alice and bob, who have no ACLs.
func Secured(more ...string) []string {
	return testnode.Secured(append([]string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:" + testnode.Admin,
	}, more...)...)
}

func urlOf(n *testnode.Node) string {
	if n.HTTPHasTLS() {
		return "https://" + n.HTTPAddress()
	}
	return "http://" + n.HTTPAddress()
}

// NewClient returns a client that may do everything, and is closed when the test ends.
func (c *Console) NewClient(tb testing.TB, opts ...kgo.Opt) *kgo.Client {
	tb.Helper()
	own := []kgo.Opt{kgo.SeedBrokers(c.Node.Addresses()[0].Advertised)}
	protocol := c.Node.Settings().Broker().Listeners[0].Protocol
	if protocol.TLS() {
		own = append(own, kgo.DialTLSConfig(testnode.ClientTLS()))
	}
	if protocol.SASL() {
		own = append(own, kgo.SASL(plain.Auth{User: testnode.Admin, Pass: testnode.Password(testnode.Admin)}.AsMechanism()))
	}
	client, err := kgo.NewClient(append(own, opts...)...)
	must(tb, err)
	tb.Cleanup(client.Close)
	return client
}

// Allow gives a user an operation on one resource. The cluster's name is kafka-cluster.
func (c *Console) Allow(tb testing.TB, user string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) {
	tb.Helper()
	resp, err := (&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}).RequestWith(tb.Context(), c.Client)
	must(tb, err)
	testnode.Code(tb, "creating an ACL", resp.Results[0].ErrorCode, nil)
}

// Browser returns one that has not logged in.
func (c *Console) Browser(tb testing.TB) *Browser {
	tb.Helper()
	return Visit(tb, c.URL)
}

// Visit returns a browser for a site that the test serves itself.
func Visit(tb testing.TB, url string) *Browser {
	tb.Helper()
	return newBrowser(tb, url, new(http.Transport))
}

// LogIn returns a browser that has logged in as a user of [Secured].
func (c *Console) LogIn(tb testing.TB, user string) *Browser {
	tb.Helper()
	return c.Browser(tb).LogIn(user, testnode.Password(user))
}

// Simulated returns a browser for a node on a simulated network.
func Simulated(tb testing.TB, n *testnode.Node) *Browser {
	tb.Helper()
	return newBrowser(tb, urlOf(n), &http.Transport{DialContext: n.HostAt(testnode.ClientIP).Dial})
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
