// Fraud raises an alert when a card pays in one country within ten minutes of a
// withdrawal in another. It joins two streams by card, on the time in their records:
//
//	klamm topic create payments withdrawals alerts
//	echo '{"country":"FR","cents":4200,"at":"2026-01-31T09:30:00Z"}' | klamm produce payments -k card-1
//	echo '{"country":"BR","cents":9000,"at":"2026-01-31T09:34:00Z"}' | klamm produce withdrawals -k card-1
//	go run ./examples/fraud
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

// use is one use of a card.
type use struct {
	Country string    `json:"country"`
	Cents   int64     `json:"cents"`
	At      time.Time `json:"at"`
}

type alert struct {
	Payment    use `json:"payment"`
	Withdrawal use `json:"withdrawal"`
}

// Every topic's key is the card.
var (
	payments    = uses("payments")
	withdrawals = uses("withdrawals")
	alerts      = streams.NewTopic("alerts", serde.String(), serde.JSON[alert]())
)

func uses(name string) streams.Topic[string, use] {
	topic := streams.NewTopic(name, serde.String(), serde.JSON[use]())
	topic.Time = func(r streams.Record[string, use]) time.Time { return r.Value.At }
	return topic
}

func topology() *streams.Topology {
	t := streams.NewTopology()
	// A terminal that was offline may report a use an hour late.
	window := streams.JoinWindow{Before: 10 * time.Minute, After: 10 * time.Minute, Grace: time.Hour}
	pairs := streams.Join(streams.NewStream(t, payments), streams.NewStream(t, withdrawals), "nearby", window,
		func(_ string, payment, withdrawal use) alert { return alert{payment, withdrawal} })
	pairs.Filter(func(_ string, a alert) bool { return a.Payment.Country != a.Withdrawal.Country }).To(alerts)
	return t
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	brokers := flag.String("b", "localhost:9092", "brokers, as `host:port,...`")
	flag.Parse()

	// With no Storage the state is in memory, and each start rebuilds it from the cluster.
	app, err := streams.New(topology(), streams.Config{ID: "fraud", Brokers: strings.Split(*brokers, ","), ExactlyOnce: true})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}
