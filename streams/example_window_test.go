package streams_test

import (
	"fmt"
	"log"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// windowExample stands in for a test's *testing.T.
type windowExample struct{}

func (windowExample) Helper()                           {}
func (windowExample) Cleanup(func())                    {}
func (windowExample) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func ExampleUntilClosed() {
	views := streams.NewTopic("views", serde.String(), serde.String())
	perMinute := streams.NewTopic("views-per-minute", streams.TimeWindowSerde(serde.String(), time.Minute), serde.Int64())

	t := streams.NewTopology()
	byPage := streams.GroupBy(streams.NewStream(t, views), func(_, page string) string { return page })
	counts := streams.Window(byPage, streams.Tumbling(time.Minute).Grace(10*time.Second)).Count("counts")
	streams.UntilClosed(counts, "final").To(perMinute)

	d := streamstest.New(windowExample{}, t)
	// The view at 0:50 comes out of order, but within the grace period. That at 0:55 comes too late.
	for _, second := range []int{5, 65, 50, 70, 55, 130} {
		streamstest.Input(d, views).SendAt("ada", "/home", d.Now().Add(time.Duration(second)*time.Second))
	}
	for _, r := range streamstest.Output(d, perMinute).Records() {
		fmt.Println(r.Key.Key, r.Key.Start.Format("15:04"), r.Value)
	}
	// Output:
	// /home 00:00 2
	// /home 00:01 2
}

func ExampleSession() {
	clicks := streams.NewTopic("clicks", serde.String(), serde.String())
	visits := streams.NewTopic("visits", streams.SessionWindowSerde(serde.String()), serde.String())

	t := streams.NewTopology()
	sessions := streams.Window(streams.GroupByKey(streams.NewStream(t, clicks)), streams.Session(30*time.Minute))
	paths := sessions.Reduce("paths", func(path, page string) string { return path + " > " + page })
	streams.UntilClosed(paths, "ended").To(visits)

	d := streamstest.New(windowExample{}, t)
	in := streamstest.Input(d, clicks)
	in.Send("ada", "home")
	d.Advance(20 * time.Minute)
	in.Send("ada", "cart")
	d.Advance(time.Hour)
	in.Send("bob", "home")
	for _, r := range streamstest.Output(d, visits).Records() {
		fmt.Println(r.Key.Key, r.Key.End.Sub(r.Key.Start), r.Value)
	}
	// Output: ada 20m0s home > cart
}

func ExampleGroupTable() {
	homes := streams.NewTopic("homes", serde.String(), serde.String())
	residents := streams.NewTopic("residents", serde.String(), serde.Int64())

	t := streams.NewTopology()
	byCity := streams.GroupTable(streams.NewTable(t, homes, "homes"), func(person, city string) (string, string) { return city, person })
	byCity.Count("residents").To(residents)

	d := streamstest.New(windowExample{}, t)
	in := streamstest.Input(d, homes)
	in.Send("franz", "Prague")
	in.Send("franz", "Berlin")
	for _, r := range streamstest.Output(d, residents).Records() {
		fmt.Println(r.Key, r.Value)
	}
	// Output:
	// Prague 1
	// Prague 0
	// Berlin 1
}
