package streams_test

import (
	"fmt"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// joinExampleTB stands in for the testing.T that an example lacks.
type joinExampleTB struct{}

func (joinExampleTB) Helper()                           {}
func (joinExampleTB) Cleanup(func())                    {}
func (joinExampleTB) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func ExampleLeftJoin() {
	orders := streams.NewTopic("orders", serde.String(), serde.String())
	payments := streams.NewTopic("payments", serde.String(), serde.Int())
	statuses := streams.NewTopic("statuses", serde.String(), serde.String())

	t := streams.NewTopology()
	streams.LeftJoin(streams.NewStream(t, orders), streams.NewStream(t, payments), "paid",
		streams.JoinWindow{Before: time.Minute, After: time.Hour},
		func(_, item string, cents *int) string {
			if cents == nil {
				return item + " was not paid in time"
			}
			return fmt.Sprintf("%s was paid with %d cents", item, *cents)
		}).To(statuses)

	d := streamstest.New(joinExampleTB{}, t)
	streamstest.Input(d, orders).Send("o1", "tea")
	streamstest.Input(d, orders).Send("o2", "cake")
	d.Advance(10 * time.Minute)
	streamstest.Input(d, payments).Send("o2", 450)
	// It takes a later record to close the window of o1.
	d.Advance(time.Hour)
	streamstest.Input(d, orders).Send("o3", "soup")
	for _, r := range streamstest.Output(d, statuses).Records() {
		fmt.Println(r.Key, r.Value)
	}
	// Output:
	// o2 cake was paid with 450 cents
	// o1 tea was not paid in time
}

func ExampleJoinGlobal() {
	visits := streams.NewTopic("visits", serde.String(), serde.String())
	countries := streams.NewTopic("countries", serde.String(), serde.String())
	located := streams.NewTopic("located", serde.String(), serde.String())

	t := streams.NewTopology()
	streams.JoinGlobal(streams.NewStream(t, visits), streams.NewGlobalTable(t, countries, "countries"),
		func(_, code string) string { return code },
		func(_, _, country string) string { return country }).To(located)

	d := streamstest.New(joinExampleTB{}, t)
	streamstest.Input(d, countries).Send("cz", "Czechia")
	streamstest.Input(d, visits).Send("frieda", "cz")
	streamstest.Input(d, visits).Send("barnabas", "unknown")
	for _, r := range streamstest.Output(d, located).Records() {
		fmt.Println(r.Key, r.Value)
	}
	// Output:
	// frieda Czechia
}

func ExampleJoinForeignKey() {
	type Book struct{ Title, Author string }
	books := streams.NewTopic("books", serde.Int(), serde.JSON[Book]())
	authors := streams.NewTopic("authors", serde.String(), serde.String())
	catalogue := streams.NewTopic("catalogue", serde.Int(), serde.String())

	t := streams.NewTopology()
	streams.JoinForeignKey(streams.NewTable(t, books, "books"), streams.NewTable(t, authors, "authors"), "catalogue",
		func(_ int, b Book) string { return b.Author },
		func(_ int, b Book, author string) string { return b.Title + " by " + author }).To(catalogue)

	d := streamstest.New(joinExampleTB{}, t)
	streamstest.Input(d, authors).Send("fk", "Kafka")
	streamstest.Input(d, books).Send(1, Book{"The Castle", "fk"})
	streamstest.Input(d, books).Send(2, Book{"The Trial", "fk"})
	streamstest.Input(d, authors).Send("fk", "Franz Kafka")
	for _, r := range streamstest.Output(d, catalogue).Records() {
		fmt.Println(r.Key, r.Value)
	}
	// Output:
	// 1 The Castle by Kafka
	// 2 The Trial by Kafka
	// 1 The Castle by Franz Kafka
	// 2 The Trial by Franz Kafka
}
