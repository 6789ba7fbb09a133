package node_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth/oauthtest"
	"github.com/klamm-io/klamm/internal/console/web/webtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const httpOnNode = "klamm.http.listener=" + tn.NodeIP + ":9080"

// runConsole lets the goroutines of closed clients end.
func runConsole(t *testing.T, test func(*testing.T, *tn.Node), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) })
		n := tn.New(t, append(settings, httpOnNode)...)
		t.Cleanup(n.Stop)
		test(t, n)
	})
}

func isLoggedIn(b *webtest.Browser) bool { return b.Get("/acls").URL.Path != "/login" }

func TestALoginLeadsBackToItsPageAndEndsWithLoggingOut(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		b := webtest.Simulated(t, n)
		form := b.Get("/acls?q=x").OK().Has("Log in").Lacks("Topics")
		form.Submit("Log in", "user", tn.Admin, "password", "guess").Is(http.StatusUnauthorized).Has("password is wrong")
		form.Submit("Log in", "user", tn.Admin, "password", tn.Password(tn.Admin), "csrf", "").Is(http.StatusForbidden)
		page := form.Submit("Log in", "user", tn.Admin, "password", tn.Password(tn.Admin)).OK().Has("No ACLs yet", tn.Admin)
		tn.Equal(t, "the page", page.URL.RequestURI(), "/acls?q=x")

		cookies, other := b.Jar.Cookies(page.URL), webtest.Simulated(t, n).LogIn(tn.Admin, tn.Password(tn.Admin))
		tn.Equal(t, "the cookie", cookies[0].Name, "__Host-klamm-session9080")
		jar := b.Jar
		b.Jar = other.Jar
		page.Submit("Log out").Is(http.StatusForbidden) // The token is another session's.
		b.Jar = jar
		page.Submit("Log out").OK().Has("Log in")
		b.Jar.SetCookies(&url.URL{Scheme: "https", Host: page.URL.Host}, cookies)
		tn.Equal(t, "with the old cookie", isLoggedIn(b), false)
		tn.Equal(t, "the other session", isLoggedIn(other), true)
	}, webtest.Secured()...)
}

func TestTheConsolesClientsAreBoundedAndCloseWhenIdle(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		connectionsAfter := func(addresses int) int {
			for i := range addresses {
				b := webtest.Simulated(t, n)
				b.Transport.DialContext = n.HostAt(fmt.Sprint("10.0.9.", i+1)).Dial
				b.Get("/acls").OK()
			}
			synctest.Wait()
			return n.Metric("klamm_connections")
		}
		each := connectionsAfter(1)
		tn.Equal(t, "with 20 callers", connectionsAfter(20) <= 16*each, true)
		time.Sleep(3 * time.Minute)
		tn.Equal(t, "later", connectionsAfter(0), 0)
	})
}

// The node has no credentials of its own, and is no super user.
func TestASessionEndsWithItsPassword(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		ann, bob, root := webtest.Simulated(t, n).LogIn("ann", "ann"), webtest.Simulated(t, n).LogIn("bob", "bob"), webtest.Simulated(t, n).LogIn("root", "root")
		client, err := kgo.NewClient(kgo.SeedBrokers(n.Addresses()[0].Advertised), kgo.Dialer(n.HostAt(tn.ClientIP).Dial),
			kgo.SASL(scram.Auth{User: "root", Pass: "root"}.AsSha256Mechanism()))
		must(t, err)
		defer client.Close()
		results, err := kadm.NewClient(client).AlterUserSCRAMs(t.Context(), []kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha256}},
			[]kadm.UpsertSCRAM{{User: "ann", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "new"}})
		must(t, errors.Join(err, results.Error()))
		tn.Equal(t, "changed and deleted", []bool{isLoggedIn(ann), isLoggedIn(bob)}, []bool{false, false})
		root.Get("/acls").OK()
		ann.LogIn("ann", "new").Get("/acls").Is(http.StatusForbidden)
	}, "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT", "sasl.enabled.mechanisms=SCRAM-SHA-256",
		"sasl.mechanism.inter.broker.protocol=SCRAM-SHA-256", withACLs, "super.users=User:root",
		"klamm.scram.initial.users=SCRAM-SHA-256=[name=root,password=root],SCRAM-SHA-256=[name=ann,password=ann],SCRAM-SHA-256=[name=bob,password=bob]")
}

func TestTheConsoleTakesHeadersAndCertificates(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		b := webtest.Simulated(t, n)
		b.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("bob:"+tn.Password("bob"))))
		b.Get("/acls").Is(http.StatusForbidden).Has("User:bob").Lacks("Log out")
		b.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("bob:guess")))
		b.Get("/acls").Is(http.StatusUnauthorized)
	}, webtest.Secured()...)
	runConsole(t, func(t *testing.T, n *tn.Node) {
		webtest.Simulated(t, n).Get("/acls").Is(http.StatusUnauthorized).Has("certificate")
		b := webtest.Simulated(t, n)
		b.Transport.TLSClientConfig.Certificates = []tls.Certificate{tn.CA().Issue("ops").TLS()}
		b.Get("/acls").OK().Has("CN=ops", "No ACLs yet")
	}, tn.Secured("listener.security.protocol.map=PLAINTEXT:SSL,CONTROLLER:SSL", "ssl.client.auth=required", withACLs, "super.users=User:CN=ops")...)
}

func TestTheConsoleActsAsABearerTokensSubject(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	issuer, keys := oauthtest.Serve(t, "http", listener), filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(keys, issuer.KeySet(), 0o600))
	runConsole(t, func(t *testing.T, n *tn.Node) {
		with := func(token string) *webtest.Page {
			b := webtest.Simulated(t, n)
			b.Header.Set("Authorization", "Bearer "+token)
			return b.Get("/acls")
		}
		with(issuer.Token(tn.Admin, nil)).OK().Has("No ACLs yet", tn.Admin)
		with(issuer.Token("alice", nil)).Is(http.StatusForbidden)
		with(issuer.Token(tn.Admin, map[string]any{"exp": time.Now().Add(-time.Hour).Unix()})).Is(http.StatusUnauthorized)
		with(issuer.Token(tn.Admin, map[string]any{"aud": "another"})).Is(http.StatusUnauthorized)
		with("no-token").Is(http.StatusUnauthorized)
	}, webtest.Secured("listener.name.plaintext.sasl.enabled.mechanisms=PLAIN,OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url=file://"+keys,
		"sasl.oauthbearer.expected.issuer="+oauthtest.Name, "sasl.oauthbearer.expected.audience="+oauthtest.Audience)...)
}

func TestAnOpenHTTPSideDoesNotOpenASecuredNodesData(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		webtest.Simulated(t, n).Get("/acls").Is(http.StatusForbidden).Has("klamm.http.security.listener")
	}, tn.Secured("klamm.http.security.listener=none")...)
}

func TestOneOpenListenerOpensTheConsoleOnlyIfItIsNamed(t *testing.T) {
	for like, status := range map[string]int{"none": http.StatusForbidden, "NODES": http.StatusForbidden, "LOCAL": http.StatusOK} {
		runConsole(t, func(t *testing.T, n *tn.Node) {
			webtest.Simulated(t, n).Get("/topics").Is(status)
		}, tn.Secured("klamm.http.security.listener="+like, "inter.broker.listener.name=NODES",
			fmt.Sprintf("listeners=PLAINTEXT://%[1]s:9092,LOCAL://%[1]s:9095,NODES://%[1]s:9094,CONTROLLER://%[1]s:9093", tn.NodeIP),
			"listener.security.protocol.map=PLAINTEXT:SASL_SSL,LOCAL:PLAINTEXT,NODES:PLAINTEXT,CONTROLLER:SASL_SSL")...)
	}
}

func TestUsersLogInAsClientsWhicheverListenerComesFirst(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		webtest.Simulated(t, n).LogIn("bob", tn.Password("bob"))
	}, tn.Secured("inter.broker.listener.name=NODES", "listener.name.nodes.ssl.client.auth=required",
		fmt.Sprintf("listeners=NODES://%[1]s:9094,PLAINTEXT://%[1]s:9092,CONTROLLER://%[1]s:9093", tn.NodeIP),
		"listener.security.protocol.map=PLAINTEXT:SASL_SSL,NODES:SSL,CONTROLLER:SASL_SSL")...)
}

func TestEverySessionIsAudited(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		b := webtest.Simulated(t, n)
		for range 2 {
			b.LogIn("bob", tn.Password("bob")).Get("/topics").Submit("Log out").OK()
			time.Sleep(15 * time.Second) // Repeats are no longer folded, and the connection is still open.
		}
		logins := slices.DeleteFunc(n.Read("audit", 0, 0), func(line string) bool {
			return !strings.Contains(line, `"User:bob"`) || !strings.Contains(line, `"login"`)
		})
		tn.Equal(t, "logins", len(logins), 2)
	}, webtest.Secured("klamm.audit.topic=audit")...)
}

func TestAnAnonymousUserHasItsQuotaOnABrokerThatAsksForLogins(t *testing.T) {
	tn.RunRoles(t, []string{tn.Combined, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2})
		set := tn.Do[*kmsg.AlterClientQuotasResponse](c.Node(1).Client(), &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("ANONYMOUS")}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1000}},
		}}})
		tn.Code(t, "setting the quota", set.Entries[0].ErrorCode, nil)
		c.Settle()
		socket, err := c.Node(1).DialForConsole(t.Context(), auth.Identity{Principal: auth.Anonymous, Listener: "HTTP"}, c.Node(2).Addresses()[0].Advertised)
		must(t, err)
		conn := c.Node(2).Over(socket)
		defer conn.Hangup()
		reply := tn.Do[*kmsg.ProduceResponse](conn, tn.Produce("t", 0, 1, tn.Batch(strings.Repeat("x", 30_000))))
		tn.Equal(t, "throttled", reply.ThrottleMillis > 0, true)
	}, tn.Secured()...)
}

func TestOnlyTheConsoleChecksTheHost(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		b := webtest.Simulated(t, n)
		for _, host := range []string{"Proxy.example:443", "broker.example", "localhost:1", "[::1]:9080"} {
			b.Header.Set("Host", host)
			b.Get("/acls").OK()
		}
		b.Header.Set("Host", "other.example")
		b.Get("/acls").Is(http.StatusForbidden).Has("klamm.http.hosts")
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			b.Get(path).OK()
		}
	}, "klamm.http.hosts=proxy.example", "advertised.listeners=PLAINTEXT://broker.example:19092") // Nothing routes there.
}

func TestIdleBrowsersMakeWayForProbes(t *testing.T) {
	runConsole(t, func(t *testing.T, n *tn.Node) {
		began := time.Now()
		for range 100 {
			webtest.Simulated(t, n).Get("/assets/icon.svg").OK()
		}
		webtest.Simulated(t, n).Get("/healthz").OK()
		tn.Equal(t, "waited for a connection to time out", time.Since(began) > 10*time.Second, false)
	})
}

func TestOtherBrokersTakeTheConsoleForItsUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) })
		// Node 3 does not take the others for nodes on its inter-broker listener.
		c := tn.NewCluster(t, []string{tn.Combined, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly},
			webtest.Secured("1:klamm.http.listener=10.0.1.1:9080", "4:klamm.http.listener=10.0.1.4:9080", "3:super.users=User:alice")...)
		c.Start(c.Nodes...)
		c.Settle()
		socket, err := c.Node(1).DialForConsole(t.Context(), auth.Identity{Principal: auth.User("bob")}, c.Node(2).Addresses()[0].Advertised)
		must(t, err)
		conn := c.Node(2).Over(socket)
		defer conn.Hangup()
		reply := tn.Do[*kmsg.CreateTopicsResponse](conn, tn.CreateTopic("t", 1))
		tn.Code(t, "creating a topic", reply.Topics[0].ErrorCode, kerr.TopicAuthorizationFailed)

		socket, err = c.Node(1).DialForConsole(t.Context(), auth.Identity{Principal: auth.User("bob")}, c.Node(3).Addresses()[0].Advertised)
		if socket != nil || err == nil || errors.Is(err, kerr.ClusterAuthorizationFailed) {
			t.Errorf("a refused bind gave %v and %v, want only an error that is not the user's", socket, err)
		}
		webtest.Simulated(t, c.Node(4)).LogIn("bob", tn.Password("bob")).Get("/acls").Is(http.StatusServiceUnavailable).Has("only a controller")
	})
}
