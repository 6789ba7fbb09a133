package topics_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/sleep"
)

func numbered(prefix string, from, to int) (names []string) {
	for i := from; i < to; i++ {
		names = append(names, fmt.Sprintf("%s%03d", prefix, i))
	}
	return names
}

func reversed(values []string) []string {
	slices.Reverse(values)
	return values
}

var valuePattern = regexp.MustCompile(`\bv\d{3,}`)

func valuesIn(text string) []string { return valuePattern.FindAllString(text, -1) }

func write(t *testing.T, c *webtest.Console, records ...*kgo.Record) {
	t.Helper()
	client := c.NewClient(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// walk follows a link for as long as there is one, and returns the values of all pages and the last page.
func walk(page *webtest.Page, link string) (values []string, _ *webtest.Page) {
	for range 100 {
		if values = append(values, valuesIn(page.OK().Text)...); !strings.Contains(page.HTML, ">"+link+"</a>") {
			break
		}
		page = page.Follow(link)
	}
	return values, page
}

func TestRecords(t *testing.T) {
	t.Parallel()
	c := webtest.Start(t, "log.cleaner.backoff.ms=10", "transaction.state.log.num.partitions=1")
	for name, test := range map[string]func(*testing.T, *webtest.Console, *webtest.Browser){
		"paging": testPaging, "filter": testFilter, "transactions": testTransactions, "compaction": testCompaction,
		"large": testLargeRecords, "batches": testLargeBatches, "expansion": testExpansion, "headers": testManyHeaders,
		"bytes": testUsersBytes, "tail": testTail,
	} {
		t.Run(name, func(t *testing.T) { test(t, c, c.Browser(t)) })
	}
}

func testPaging(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("paged", 5, "retention.ms=-1")
	began := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	var records []*kgo.Record
	for i, value := range numbered("v", 0, 170) {
		// Partitions 2 and 3 stay empty, and the others are uneven.
		records = append(records, &kgo.Record{Topic: "paged", Partition: int32(i * i % 5), Value: []byte(value), Timestamp: began.Add(time.Duration(i) * time.Second)})
	}
	write(t, c, records...)
	newest := b.Get("/topics/paged")
	all, oldest := walk(newest, "Older")
	tn.Equal(t, "going back", all, reversed(numbered("v", 0, 170)))
	tn.Equal(t, "one page forward again", valuesIn(oldest.Follow("Newer").Text), reversed(numbered("v", 20, 70)))
	for from, first := range map[string]int{"start": 0, "2020-01-01": 0, "2020-01-01 00:01": 60, "2020-01-01 00:01:00.000 UTC": 60, "2020-01-01T01:02:00+01:00": 120} {
		all, _ = walk(newest.Submit("Show", "from", from), "Newer")
		tn.Equal(t, "going on from "+from, all, numbered("v", first, 170))
	}
	tn.Equal(t, "before a time", valuesIn(newest.Submit("Show", "from", "2020-01-01 00:01:00").Follow("Older").Text), numbered("v", 10, 60))
	tn.Equal(t, "from an offset", valuesIn(newest.Submit("Show", "from", "32", "partition", "0").Text), []string{"v160", "v165"})
	newest.Submit("Show", "from", "1m").OK().Has("No records here").Follow("Older").Has("v169")
	b.Get("/topics/paged/records/~/0").Is(http.StatusBadRequest)
	for _, query := range []string{"from=noon", "partition=5", "partition=-1", "partition=x", "before=!", "after=gA"} {
		b.Get("/topics/paged?" + query).Is(http.StatusBadRequest)
	}
}

func testFilter(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("hay", 1)
	write(t, c,
		&kgo.Record{Topic: "hay", Key: []byte("NÉedle"), Value: []byte("v001")},
		&kgo.Record{Topic: "hay", Value: []byte("v002"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("a néedle")}}})
	for range 11 {
		c.Node.Write("hay", 0, slices.Repeat([]string{"x"}, 10_000)...)
	}
	c.Node.Write("hay", 0, "v003 néedles")
	page := b.Get("/topics/hay").Submit("Show", "q", "néEDLE").OK().Has("Stopped after 100,000 records")
	tn.Equal(t, "within the limit", valuesIn(page.Text), []string{"v003"})
	tn.Equal(t, "past it", valuesIn(page.Follow("Go on from there").Lacks("Stopped").Text), []string{"v002", "v001"})
}

func testTransactions(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("txn", 1)
	producer := c.NewClient(t, kgo.TransactionalID("id"), kgo.DefaultProduceTopic("txn"))
	begin := func(values ...string) {
		tn.Equal(t, "beginning", producer.BeginTransaction(), nil)
		var records []*kgo.Record
		for _, v := range values {
			records = append(records, kgo.StringRecord(v))
		}
		tn.Equal(t, "producing", producer.ProduceSync(t.Context(), records...).FirstErr(), nil)
	}
	begin("v001", "v002")
	tn.Equal(t, "committing", producer.EndTransaction(t.Context(), kgo.TryCommit), nil)
	begin(numbered("v", 100, 400)...)
	tn.Equal(t, "aborting", producer.EndTransaction(t.Context(), kgo.TryAbort), nil)
	begin("v999")
	page := b.Get("/topics/txn").OK().Has("holds back the last 1 offset of partition 0")
	tn.Equal(t, "the committed records", valuesIn(page.Text), []string{"v002", "v001"})
	tn.Equal(t, "the same from the start", valuesIn(b.Get("/topics/txn?from=start").Text), []string{"v001", "v002"})
	page.Follow("Show uncommitted records").Has("v999", "v399")
	b.Get("/topics/txn/records/0/2").Is(http.StatusNotFound).Has("marker")
}

func testCompaction(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("thin", 1, "cleanup.policy=compact", "max.compaction.lag.ms=1", "delete.retention.ms=0")
	var records []*kgo.Record
	var kept []string
	for i := range 6000 {
		r := &kgo.Record{Topic: "thin", Key: []byte("gone"), Value: []byte("x")}
		if i%100 == 50 && i < 5500 {
			kept = append(kept, fmt.Sprintf("v%04d", i))
			r.Key, r.Value = fmt.Append(nil, i), []byte(kept[len(kept)-1])
		}
		records = append(records, r)
	}
	write(t, c, append(records, &kgo.Record{Topic: "thin", Key: []byte("gone")})...)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for strings.Contains(b.Get("/topics/thin").OK().Text, "gone") {
		if !sleep.For(ctx, 20*time.Millisecond) {
			t.Fatal("compaction left no gap at the end")
		}
	}
	all, last := walk(b.Get("/topics/thin?from=start"), "Newer")
	tn.Equal(t, "forward", all, kept)
	last.Lacks("Cannot read", "Stopped")
	all, last = walk(b.Get("/topics/thin").Lacks("Cannot read", "Stopped"), "Older")
	tn.Equal(t, "back", all, reversed(kept))
	last.Lacks("Cannot read", "Stopped")
}

// Each is larger than a partition's share of a fetch, and together they are larger than a reply.
func testLargeRecords(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("large", 3, "max.message.bytes=8000000")
	padding := strings.Repeat(" x", 900_000)
	for i, value := range numbered("v", 0, 6) {
		write(t, c, &kgo.Record{Topic: "large", Partition: int32(i % 3), Value: []byte(value + padding), Timestamp: time.Now().Add(time.Duration(i) * time.Second)})
	}
	page := b.Get("/topics/large").OK().Has("1.8 MB")
	tn.Equal(t, "the records", valuesIn(page.Text), reversed(numbered("v", 0, 6)))
	tn.Equal(t, "the page is small", len(page.HTML) < 20_000, true)
	file := page.Follow("Show the whole record").OK().Has("only its beginning").Follow("Download value")
	tn.Equal(t, "the download is whole", file.HTML == "v005"+padding, true)
	tn.Equal(t, "its type", file.Header.Get("Content-Type"), "application/octet-stream")
}

// Decoded, these batches are together more than a page may hold.
func testLargeBatches(_ *testing.T, c *webtest.Console, b *webtest.Browser) {
	const partitions = 24
	c.Node.Create("batches", partitions)
	for p := range int32(partitions) {
		c.Node.Write("batches", p, append(slices.Repeat([]string{strings.Repeat("x", 30)}, 20_000), fmt.Sprintf("v%03d", p))...)
	}
	b.Get("/topics/batches").OK().Has("v023").Lacks("Stopped")
}

// Each of these batches is a few kilobytes on the wire.
func testExpansion(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	client := c.NewClient(t, kgo.ProducerBatchMaxBytes(80<<20), kgo.BrokerMaxWriteBytes(100<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for topic, large := range map[string]*kgo.Record{"zeros": {Value: make([]byte, 65e6)}, "crowd": {Value: make([]byte, 25e6), Headers: make([]kgo.RecordHeader, 1e6)}} {
		c.Node.Create(topic, 1)
		c.Node.Write(topic, 0, "v000")
		large.Topic = topic
		tn.Equal(t, "producing", client.ProduceSync(t.Context(), large).FirstErr(), nil)
		c.Node.Write(topic, 0, "v002")
		const refusal = "the batch of offsets 1 to 1 takes more than 64 MB once decoded"
		b.Get("/topics/"+topic).OK().Has("v002", refusal)
		b.Get("/topics/"+topic+"?from=start").OK().Has("v000", refusal)
	}
}

func testManyHeaders(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("headed", 1, "max.message.bytes=8000000")
	write(t, c, &kgo.Record{Topic: "headed", Headers: slices.Repeat([]kgo.RecordHeader{{Value: []byte(strings.Repeat("x", 16<<10))}}, 100)})
	b.Get("/topics/headed/records/0/0").OK().Has("And 36 more")
}

func testUsersBytes(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	const markup = `</td><script>alert("x")</script>`
	c.Node.Create("odd", 1)
	write(t, c,
		&kgo.Record{Topic: "odd", Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
		&kgo.Record{Topic: "odd", Key: []byte{}},
		&kgo.Record{Topic: "odd", Key: []byte{0, 0, 0, 7}, Value: []byte(`{"z":12345678901234567890,"a":1.10}`)})
	b.Get("/topics/odd").OK().Has("1 empty null", `hex 00 00 00 07 { "z": 12345678901234567890, "a": 1.10 }`)
	for _, path := range []string{"", "/tail", "/records/0/0"} {
		page := b.Get("/topics/odd" + path).OK()
		tn.Equal(t, "markup as text in "+path, strings.Count(page.Text, markup), 4)
		tn.Equal(t, "markup as markup in "+path, strings.Count(page.HTML, "<script>"), 0)
	}
}

type tailEvent struct {
	Rows, Cursor, Trouble string
	Skipped               int
}

func next(t *testing.T, events *webtest.Events) (e tailEvent) {
	t.Helper()
	if name, data := events.Next(); name != "records" || json.Unmarshal([]byte(data), &e) != nil {
		t.Fatalf("got the event %s: %s", name, data)
	}
	return e
}

func testTail(t *testing.T, c *webtest.Console, b *webtest.Browser) {
	c.Node.Create("live", 2)
	c.Node.Write("live", 0, "v000")
	cursor := regexp.MustCompile(`data-cursor="(.*?)"`).FindStringSubmatch(b.Get("/topics/live/tail").OK().Has("v000").HTML)[1]
	c.Node.Write("live", 1, "v001 <i>")
	events := b.Stream("/topics/live/tail/events?after=" + cursor)
	first := next(t, events)
	tn.Equal(t, "what came between the page and its stream", valuesIn(first.Rows), []string{"v001"})
	tn.Equal(t, "markup is escaped", strings.Contains(first.Rows, "&lt;i&gt;"), true)

	c.Node.Write("live", 0, numbered("v", 100, 300)...)
	burst := next(t, events)
	tn.Equal(t, "the newest of a burst", valuesIn(burst.Rows), reversed(numbered("v", 250, 300)))
	tn.Equal(t, "skipped", burst.Skipped, 150)

	filtered := next(t, b.Stream("/topics/live/tail/events?q=v11&after="+first.Cursor))
	tn.Equal(t, "resumed with a filter", valuesIn(filtered.Rows), reversed(numbered("v", 110, 120)))
	tn.Equal(t, "skipped with a filter", filtered.Skipped, 0)

	c.Node.Delete("live")
	name, _ := events.Next()
	tn.Equal(t, "the event for a deleted topic", name, "failure")
}
