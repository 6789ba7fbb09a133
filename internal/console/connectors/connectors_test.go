package connectors_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/connectors"
	"github.com/klamm-io/klamm/internal/console/web/webtest"
)

func create(t *testing.T, c *webtest.Console, topic string) {
	t.Helper()
	if _, err := c.Admin.CreateTopic(t.Context(), 3, 1, nil, topic); err != nil {
		t.Fatal(err)
	}
}

// write takes pairs of keys and values, and an empty value for a tombstone.
func write(t *testing.T, c *webtest.Console, topic string, pairs ...string) {
	t.Helper()
	var records []*kgo.Record
	for i := 0; i < len(pairs); i += 2 {
		r := &kgo.Record{Topic: topic, Key: []byte(pairs[i])}
		if pairs[i+1] != "" {
			r.Value = []byte(pairs[i+1])
		}
		records = append(records, r)
	}
	if err := c.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func status(state, worker string, generation int) string {
	return fmt.Sprintf(`{"state":%q,"trace":null,"worker_id":%q,"generation":%d}`, state, worker, generation)
}

func TestStatusesComeFromTheStatusTopic(t *testing.T) {
	t.Parallel()
	c := webtest.Start(t)
	b := c.Browser(t)
	b.Get("/connectors").OK().Has("There is no topic connect-status", "klamm connect serve")
	create(t, c, "connect-status")
	b.Get("/connectors").OK().Has("None has reported a connector in connect-status")

	write(t, c, "connect-status",
		"status-connector-sink-1", status("RUNNING", "a:8083", 1),
		"status-task-sink-1-10", status("RUNNING", "a:8083", 1),
		"status-task-sink-1-10", `{"state":"FAILED","trace":"no table <b>orders</b>\n\tat Sink.put","worker_id":"b:8083","generation":2}`,
		"status-task-sink-1-10", status("UNASSIGNED", "a:8083", 1), // From the worker that lost it.
		"status-task-sink-1-2", status("RUNNING", "a:8083", 2),
		"status-task-sink-1-2", "not JSON",
		"status-task-7", status("RUNNING", "a:8083", 2),
		"status-topic-orders:connector-sink-1", `{"topic":{"name":"orders"}}`,
		"status-connector-gone", status("RUNNING", "a:8083", 1),
		"status-connector-gone", "",
	)
	b.Get("/connectors").OK().Has("sink-1 RUNNING 2 1 failed a:8083", "1 in all", "failed in 1 connector").Lacks("gone").
		Follow("sink-1").Has("2 RUNNING a:8083", "10 FAILED b:8083", "no table <b>orders</b> at Sink.put", "klamm connect restart --failed sink-1")
	b.Get("/connectors/gone").Is(http.StatusNotFound)

	create(t, c, "team.Statuses")
	for name, argument := range map[string]string{"<img src=x>": "'<img src=x>'", "a/b": "a/b", "..": "..", "100%": "'100%'", "-x": "-- -x"} {
		write(t, c, "team.Statuses", "status-connector-"+name, status("PAUSED", "c:8083", 1))
		b.Get("/connectors").Submit("Read", "topic", "other").Follow("team.Statuses").Lacks("sink-1").
			Follow(name).OK().Has(name+" State PAUSED", "klamm connect pause "+argument)
	}

	create(t, c, "connect-configs")
	write(t, c, "connect-configs", "connector-sink-1", `{"state":"x","properties":{"password":"hunter2"}}`)
	if page := b.Get("/connectors?topic=connect-configs").OK().Has("other records than the statuses"); strings.Contains(page.HTML, "hunter2") {
		t.Error("the page shows a connector's config")
	}
	b.Get("/connectors?topic=%3Cb%3E+/").OK().Has("No connectors")
}

func TestStatusesNeedTheRightToReadTheirTopic(t *testing.T) {
	t.Parallel()
	c := webtest.StartSecured(t)
	create(t, c, "connect-status")
	write(t, c, "connect-status", "status-connector-payroll", status("RUNNING", "a:8083", 1))
	alice := c.LogIn(t, "alice")
	for _, next := range []kmsg.ACLOperation{kmsg.ACLOperationDescribe, kmsg.ACLOperationRead} {
		alice.Get("/connectors").Has("READ on the topic connect-status").Lacks("payroll")
		alice.Get("/connectors/payroll").Is(http.StatusForbidden).Lacks("RUNNING")
		c.Allow(t, "alice", next, kmsg.ACLResourceTypeTopic, "connect-status")
	}
	alice.Get("/connectors").OK().Has("payroll RUNNING")
}

func TestPartOfAPartitionIsNotShownAsCurrent(t *testing.T) {
	t.Parallel()
	c := webtest.Start(t)
	create(t, c, "statuses")
	padding := make([]byte, 900<<10) // It puts the last status beyond the first fetch.
	_, _ = rand.Read(padding)
	for _, value := range []string{status("RUNNING", "a", 1), string(padding), string(padding), status("FAILED", "a", 1)} {
		write(t, c, "statuses", "status-connector-sink", value)
	}
	if state, err := connectors.StateWithin(t.Context(), c.Client, "statuses", "sink", 1000); state != "" || err == nil || !strings.Contains(err.Error(), "cleanup.policy") {
		t.Errorf("over the limit: got %q, %v", state, err)
	}
	c.Browser(t).Get("/connectors?topic=statuses").OK().Has("sink FAILED")
}
