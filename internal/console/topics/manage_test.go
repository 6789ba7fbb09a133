package topics_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestATopicsLife(t *testing.T) {
	t.Parallel()
	c := webtest.Start(t)
	b := c.Browser(t)
	form := b.Get("/topics").OK().Has("No topics").Follow("Create topic")
	form.Submit("Create topic", "name", "a b").Is(http.StatusBadRequest).Has("INVALID_TOPIC")
	form.Submit("Create topic", "name", "t", "partitions", "0").Is(http.StatusBadRequest).Has("number of partitions must be from 1")
	form.Submit("Create topic", "name", "t", "config", "\nretention.ms").Is(http.StatusBadRequest).Has("Line 2 of the settings")
	// A refused form keeps what was typed.
	page := form.Submit("Create topic", "name", "new", "partitions", "3", "replicas", "2", "config", "segment.ms = 90000").Is(http.StatusBadRequest).
		Submit("Create topic", "replicas", "").OK().Has("Created the topic new.", "No records yet")
	page.Follow("Partitions 3").OK().Has("2 1 1 1 0 0 0 0 B")

	config := page.Follow("Config").OK()
	if own, _, _ := strings.Cut(config.Text, "Inherited"); !strings.Contains(own, "segment.ms") || !strings.Contains(own, "90000") {
		t.Errorf("the override does not come first: %s", config.Text)
	}
	config.Follow("Edit").Submit("Save", "value", "soon").Is(http.StatusBadRequest).Has("soon").
		Submit("Save", "value", "70000").OK().Has("Saved segment.ms.", "70000").
		Submit("Reset").OK().Has("it inherits every setting")
	question := b.Get("/topics/new/config?edit=retention.ms").Submit("Save", "value", "54321").OK().Has("gone for good")
	page.Follow("Config").Lacks("54321")
	question.Submit("Change setting").OK().Has("54321")

	question = page.Submit("Delete topic…").OK().Has("3 partitions")
	question.Submit("Delete topic", "typed", "old").Is(http.StatusBadRequest)
	b.Get("/topics").Has("new 3 1 0 0 B")
	question.Submit("Delete topic", "typed", "new").OK().Has("Deleted the topic new.", "No topics")
	for _, name := range []string{"new", "a%20b", strings.Repeat("x", 30_000)} {
		b.Get("/topics/" + name).Is(http.StatusNotFound)
	}
}

func TestTheListIsFilteredAndPaged(t *testing.T) {
	t.Parallel()
	c := webtest.Start(t, "offsets.topic.num.partitions=1")
	if _, err := c.Admin.CreateTopics(t.Context(), 2, 1, nil, numbered("t", 0, 60)...); err != nil {
		t.Fatal(err)
	}
	c.Node.Write("t059", 1, "a", "b")
	if _, err := c.Admin.FetchOffsets(t.Context(), "g"); err != nil {
		t.Fatal(err)
	}
	first := c.Browser(t).Get("/topics").OK().Has("t000", "t049", "1–50 of 60").Lacks("t050", "__consumer_offsets")
	first.Follow("Next").Has("t059 2 1 2 ").Lacks("t049")
	first.Submit("Filter", "q", "T05").Has("10 of 60").Lacks("t049")
	first.Follow("Show 1 internal topic").Has("__consumer_offsets internal")
}

func TestProduce(t *testing.T) {
	t.Parallel()
	c := webtest.Start(t)
	c.Node.Create("t", 7, "max.message.bytes=2000")
	form := c.Browser(t).Get("/topics/t/produce").OK()
	for want, fields := range map[string][]string{
		"no partition 7":        {"partition", "7"},
		"The value is not hex":  {"value", "abc", "value_as", "hex"},
		"has no value":          {"value", "v", "tombstone", "1"},
		"Line 1 of the headers": {"headers", "bare"},
		"MESSAGE_TOO_LARGE":     {"value", strings.Repeat("x", 3000)},
	} {
		form.Submit("Produce", fields...).Is(http.StatusBadRequest).Has(want)
	}
	// Java's murmur2 of "21" is -973932308, which is partition 3 of 7.
	form.Submit("Produce", "key", "21", "value", "a\r\nb", "headers", "h=x=y\r\ne=").OK().Has("offset 0 of partition 3")
	form.Submit("Produce", "key", "00 ff", "key_as", "hex", "tombstone", "1", "partition", "3").OK().Has("offset 1 of partition 3")
	form.Submit("Produce", "partition", "3").OK()

	consumer := c.NewClient(t, kgo.ConsumeTopics("t"))
	var got []*kgo.Record
	for len(got) < 3 {
		fetches := consumer.PollFetches(t.Context())
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		got = append(got, fetches.Records()...)
	}
	tn.Equal(t, "the value", string(got[0].Value), "a\nb")
	tn.Equal(t, "the headers", got[0].Headers, []kgo.RecordHeader{{Key: "h", Value: []byte("x=y")}, {Key: "e", Value: []byte{}}})
	tn.Equal(t, "a tombstone with a binary key", slices.Equal(got[1].Key, []byte{0, 0xff}) && got[1].Value == nil, true)
	tn.Equal(t, "a null key with an empty value", got[2].Key == nil && got[2].Value != nil && len(got[2].Value) == 0, true)
}

func TestAUserHasOnlyTheirRights(t *testing.T) {
	t.Parallel()
	c := webtest.StartSecured(t)
	if _, err := c.Admin.CreateTopics(t.Context(), 1, 1, nil, "payroll", "open"); err != nil {
		t.Fatal(err)
	}
	write(t, c, &kgo.Record{Topic: "payroll", Value: []byte("secret")}, &kgo.Record{Topic: "open", Value: []byte("hello")})
	b := c.LogIn(t, "alice")
	b.Get("/topics").OK().Lacks("payroll", "open")
	reads := []string{"", "/tail", "/config", "/records/0/0", "/records/0/0?download=value"}
	for _, path := range append(reads, "/partitions", "/produce") {
		b.Get("/topics/payroll" + path).Is(http.StatusForbidden).Has("DESCRIBE on the topic payroll")
	}
	b.Post("/topics", "name", "mine").Is(http.StatusForbidden).Has("CREATE on the topic mine")

	c.Allow(t, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "payroll")
	c.Allow(t, "alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "open")
	b.Get("/topics").OK().Has("payroll 1 1 1 –", "Sizes need DESCRIBE on the cluster")
	b.Get("/topics/open").OK().Has("hello")
	for _, path := range reads {
		b.Get("/topics/payroll" + path).Is(http.StatusForbidden).Lacks("secret")
	}
	tn.Equal(t, "the tail's status", b.Stream("/topics/payroll/tail/events?after=AQ").Status, http.StatusForbidden)
	b.Post("/topics/payroll/produce", "value", "v").Is(http.StatusForbidden).Has("WRITE on the topic payroll")
	b.Post("/topics/payroll/config", "key", "segment.ms", "value", "70000").Is(http.StatusForbidden).Has("ALTER_CONFIGS")
	b.Post("/topics/payroll/delete").Submit("Delete topic", "typed", "payroll").Is(http.StatusForbidden).Has("DELETE on the topic payroll")

	root := c.LogIn(t, tn.Admin)
	root.Get("/topics").Has("payroll 1 1 1 ").Lacks("mine")
	root.Get("/topics/payroll/config").Has("it inherits every setting")
}
