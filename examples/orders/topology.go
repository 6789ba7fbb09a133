package main

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

type order struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

type customer struct {
	Country string `json:"country"`
}

type sale struct {
	Country string `json:"country"`
	Cents   int64  `json:"cents"`
}

var (
	orders    = streams.NewTopic("orders", serde.String(), serde.JSON[order]())
	customers = streams.NewTopic("customers", serde.String(), serde.JSON[customer]())
	revenue   = streams.NewTopic("revenue", streams.TimeWindowSerde(serde.String(), time.Minute), serde.Decimal())
	highs     = streams.NewTopic("highs", serde.String(), serde.Decimal())
)

// topology also returns the store of each customer's largest order, for queries.
func topology() (*streams.Topology, streams.KeyValueStore[string, int64]) {
	t := streams.NewTopology()
	byCustomer := streams.SelectKey(streams.NewStream(t, orders), func(_ string, o order) string { return o.Customer })
	sales := streams.JoinTable(byCustomer, streams.NewTable(t, customers, "customers"), "by-customer",
		func(_ string, o order, c customer) sale { return sale{c.Country, o.Cents} })
	streams.UseSerde(t, serde.JSON[sale]())
	sumByMinute(sales).To(revenue)
	return t, watchHighs(t, sales)
}

func sumByMinute(sales streams.Stream[string, sale]) streams.Table[streams.Windowed[string], int64] {
	byCountry := streams.GroupBy(sales, func(_ string, s sale) string { return s.Country })
	minutes := streams.Window(byCountry, streams.Tumbling(time.Minute).Grace(10*time.Second))
	sums := streams.Aggregate(minutes, "sums", streams.Aggregator[sale, int64]{
		Add: func(sum int64, s sale) int64 { return sum + s.Cents },
	})
	return streams.UntilClosed(sums, "final-sums")
}

func watchHighs(t *streams.Topology, sales streams.Stream[string, sale]) streams.KeyValueStore[string, int64] {
	largest := streams.NewKeyValueStore[string, int64](t, "largest")
	streams.ProcessValues(sales, "watch", func(task *streams.ValueTask[int64]) streams.Processor[string, sale] {
		store := largest.Open(task)
		return func(_ context.Context, r streams.Record[string, sale]) error {
			high, _, err := store.Get(r.Key)
			if err != nil || r.Value.Cents <= high {
				return err
			}
			if err := store.Put(r.Key, r.Value.Cents); err != nil {
				return err
			}
			return task.Emit(r.Value.Cents)
		}
	}, largest).To(highs)
	return largest
}
