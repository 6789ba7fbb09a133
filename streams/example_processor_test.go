package streams_test

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// exampleT stands in for the *testing.T that a test would pass.
type exampleT struct{}

func (exampleT) Helper()                           {}
func (exampleT) Cleanup(func())                    {}
func (exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// This reports the devices that have not been heard from for a minute.
func ExampleProcess() {
	pings := streams.NewTopic("pings", serde.String(), serde.String())
	alerts := streams.NewTopic("alerts", serde.String(), serde.String())
	t := streams.NewTopology()
	lastSeen := streams.NewKeyValueStore[string, int64](t, "last-seen")

	watch := func(task *streams.Task[string, string]) streams.Processor[string, string] {
		seen := lastSeen.Open(task)
		task.Every(10*time.Second, streams.WallTime, func(_ context.Context, now time.Time) error {
			for e, err := range seen.All() {
				if err != nil {
					return err
				}
				if now.Sub(time.UnixMilli(e.Value)) < time.Minute {
					continue
				}
				if err := task.Emit(streams.Record[string, string]{Key: e.Key, Value: "silent"}); err != nil {
					return err
				}
				if err := seen.Delete(e.Key); err != nil {
					return err
				}
			}
			return nil
		})
		return func(_ context.Context, r streams.Record[string, string]) error {
			return seen.Put(r.Key, r.Time.UnixMilli())
		}
	}
	streams.Process(streams.NewStream(t, pings), "watch", watch, lastSeen).To(alerts)

	d := streamstest.New(exampleT{}, t)
	streamstest.Input(d, pings).Send("pump", "ok")
	d.Advance(45 * time.Second)
	streamstest.Input(d, pings).Send("valve", "ok")
	d.Advance(45 * time.Second)
	for _, r := range streamstest.Output(d, alerts).Records() {
		fmt.Println(r.Key, r.Value, r.Time.UTC().Format(time.TimeOnly))
	}
	// Output: pump silent 00:01:00
}

// This lets each user through twice a minute.
func ExampleProcessValues() {
	requests := streams.NewTopic("requests", serde.String(), serde.String())
	allowed := streams.NewTopic("allowed", serde.String(), serde.String())
	t := streams.NewTopology()
	usage := streams.NewWindowStore[string, int](t, "usage", time.Minute, time.Hour)

	limit := func(task *streams.ValueTask[string]) streams.Processor[string, string] {
		used := usage.Open(task)
		return func(_ context.Context, r streams.Record[string, string]) error {
			minute := r.Time.Truncate(time.Minute)
			n, _, err := used.Get(r.Key, minute)
			if err != nil || n == 2 {
				return err
			}
			if err := used.Put(r.Key, minute, n+1); err != nil {
				return err
			}
			return task.Emit(r.Value)
		}
	}
	streams.ProcessValues(streams.NewStream(t, requests), "limit", limit, usage).To(allowed)

	d := streamstest.New(exampleT{}, t)
	for _, request := range []string{"first", "second", "third", "fourth"} {
		streamstest.Input(d, requests).Send("ada", request)
		d.Advance(20 * time.Second)
	}
	for _, r := range streamstest.Output(d, allowed).Records() {
		fmt.Println(r.Value)
	}
	// Output:
	// first
	// second
	// fourth
}

func ExampleNewView() {
	visits := streams.NewTopic("visits", serde.String(), serde.String())
	t := streams.NewTopology()
	counts := streams.GroupByKey(streams.NewStream(t, visits)).Count("counts")

	host := streamstest.New(exampleT{}, t, streamstest.WithPartitions(4)) // Or an *App.
	streamstest.Input(host, visits).Send("/home", "ada")
	streamstest.Input(host, visits).Send("/home", "alan")

	view := streams.NewView(host, counts)
	if owner, err := view.Owner("/home"); err == nil && !owner.Local {
		fmt.Println("ask", owner.Endpoint)
		return
	}
	fmt.Println(view.Get("/home"))
	// Output: 2 true <nil>
}

func ExampleWindowsOf() {
	visits := streams.NewTopic("visits", serde.String(), serde.String())
	t := streams.NewTopology()
	hourly := streams.Window(streams.GroupByKey(streams.NewStream(t, visits)), streams.Tumbling(time.Hour).Retain(24*time.Hour)).Count("hourly")

	d := streamstest.New(exampleT{}, t)
	for range 5 {
		streamstest.Input(d, visits).Send("/home", "ada")
		d.Advance(25 * time.Minute)
	}
	for e, err := range streams.WindowsOf(streams.NewView(d, hourly), "/home", d.Now().Add(-6*time.Hour), d.Now()) {
		fmt.Println(e.Key.Start.Format("15:04"), e.Value, err)
	}
	// Output:
	// 00:00 3 <nil>
	// 01:00 2 <nil>
}

func ExampleTopology_String() {
	t := streams.NewTopology()
	owners := streams.NewStream(t, streams.NewTopic("owners", serde.String(), serde.String()))
	streams.Map(owners, func(pet, owner string) (string, string) { return owner, pet }).Table("latest")
	fmt.Print(t)
	// Output:
	// sub-topology 0
	//   #0 read owners
	//   #1 map <- #0
	//   #2 write latest-repartition (internal) <- #1
	// sub-topology 1
	//   #3 read latest-repartition (internal)
	//   #4 table latest <- #3 [store latest]
}

func ExampleTopology_Mermaid() {
	t := streams.NewTopology()
	streams.NewTable(t, streams.NewTopic("prices", serde.String(), serde.Float64()), "latest")
	fmt.Print(t.Mermaid())
	// Output:
	// flowchart TD
	//   subgraph p0["sub-topology 0"]
	//     n0("read")
	//     n1("table latest")
	//   end
	//   d0[/"prices"/] --> n0
	//   n0 --> n1
	//   n1 -.- d1[("latest")]
}
