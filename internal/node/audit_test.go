package node_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/internal/auth/audit"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/wire"
)

func tryLogin(n *tn.Node, user, password string) error {
	conn, err := wire.Secure(n.TB.Context(), n.Socket(tn.ClientIP, 0), "", tn.ClientTLS(), plain.Auth{User: user, Pass: password}.AsMechanism())
	if err == nil {
		err = conn.Close()
	}
	return err
}

// act causes each kind of event, and returns those that must be on record.
func act(t *testing.T, n *tn.Node) []audit.Event {
	if tryLogin(n, "alice", "hunter2") == nil {
		t.Error("a wrong password was taken")
	}
	n.Create("orders", 2, "retention.ms=5000")
	tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), tn.Set(kmsg.ConfigResourceTypeBroker, "1", "listener.name.plaintext.ssl.key.password=hunter2"))
	bob := n.DialAs("bob")
	tn.Code(t, "writing", bob.Produce(tn.Produce("orders", 0, -1, tn.Batch("a"))).ErrorCode, kerr.TopicAuthorizationFailed)
	tn.Do[*kmsg.DeleteTopicsResponse](bob, tn.DeleteTopic("orders"))
	return []audit.Event{
		{Kind: audit.Login, Claimed: "alice"},
		{Kind: audit.Login, Principal: "User:bob"},
		{Kind: audit.Change, Principal: "User:admin", Request: "CreateTopics", Resource: "TOPIC:orders", Detail: "retention.ms=5000"},
		{Kind: audit.Change, Principal: "User:admin", Request: "IncrementalAlterConfigs", Resource: "BROKER:1", Detail: "ssl.key.password=[hidden]"},
		{Kind: audit.Denial, Principal: "User:bob", Request: "Produce", Operation: "WRITE", Resource: "TOPIC:orders"},
		{Kind: audit.Change, Principal: "User:bob", Request: "DeleteTopics", Resource: "TOPIC:orders", Error: "TOPIC_AUTHORIZATION_FAILED"},
	}
}

func expectEvents(t *testing.T, lines []string, wanted []audit.Event) {
	t.Helper()
	events := make([]audit.Event, len(lines))
	for i, line := range lines {
		if must(t, json.Unmarshal([]byte(line), &events[i])); strings.Contains(line, "hunter2") || strings.Contains(line, "-secret") {
			t.Errorf("a secret is on record: %s", line)
		}
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(events, func(e audit.Event) bool {
			return e.Kind == want.Kind && e.Principal == want.Principal && e.Claimed == want.Claimed && e.Request == want.Request && e.Address != "" &&
				e.Operation == want.Operation && e.Resource == want.Resource && strings.Contains(e.Detail, want.Detail) && strings.Contains(e.Error, want.Error)
		}) {
			t.Errorf("%+v is not among\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

func TestAuditRecordsReachATopic(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		wanted := act(t, c.Node(c.Controller().ID%3+1))
		time.Sleep(time.Minute)
		leader := c.Node(c.Partition("audit").Leader)
		before := leader.Committed("audit")
		expectEvents(t, before, wanted)
		time.Sleep(time.Minute)
		tn.Equal(t, "the records of an idle minute", len(leader.Committed("audit"))-len(before), 0)
	}, tn.Secured("klamm.audit.topic=audit", withACLs, "super.users=User:"+tn.Admin)...)
}

func TestAFailingAuditFileKeepsOutAllButSuperUsers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logs")
	file := filepath.Join(dir, "audit.jsonl")
	must(t, os.Mkdir(dir, 0o700))
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		allowOnCluster(t, n, "User:alice", kmsg.ACLOperationCreate)
		alice := n.DialAs("alice")
		create := func() int16 {
			return tn.Do[*kmsg.CreateTopicsResponse](alice, tn.CreateTopic("hers", 1)).Topics[0].ErrorCode
		}
		synctest.Wait()
		must(t, os.RemoveAll(dir))
		n.Create("meanwhile", 1)
		synctest.Wait()
		tn.Equal(t, "the metric", n.Metric("klamm_audit_failing"), 1)
		tn.Code(t, "a change", create(), kerr.PolicyViolation)
		if tryLogin(n, "bob", tn.Password("bob")) == nil || tryLogin(n, tn.Admin, tn.Password(tn.Admin)) != nil {
			t.Error("only super users should get in")
		}

		must(t, os.Mkdir(dir, 0o700))
		time.Sleep(2 * time.Second)
		tn.Code(t, "a change afterwards", create(), nil)
		wanted := append(act(t, n), audit.Event{Kind: audit.Change, Principal: "User:admin", Request: "CreateTopics", Resource: "TOPIC:meanwhile"})
		n.Stop()
		text, err := os.ReadFile(file)
		must(t, err)
		expectEvents(t, strings.Split(strings.TrimSpace(string(text)), "\n"), wanted)
	}, tn.Secured("klamm.audit.file="+file, "klamm.audit.on.failure=refuse", withACLs, "super.users=User:"+tn.Admin)...)
}
