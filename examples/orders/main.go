// Orders is the tutorial of docs/streams.md. It joins orders with their customers, sums each
// country's revenue by the minute, and answers over HTTP what a customer's largest order is.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/streams"
)

func main() {
	brokers := flag.String("b", "localhost:9092", "brokers, as `host:port,...`")
	address := flag.String("http", "localhost:8080", "where to answer queries, as `host:port`")
	flag.Parse()
	if err := run(strings.Split(*brokers, ","), *address); err != nil {
		log.Fatal(err)
	}
}

func run(brokers []string, address string) error {
	t, largest := topology()
	app, err := streams.New(t, streams.Config{
		ID: "shop", Brokers: brokers, ExactlyOnce: true, Endpoint: address,
		OnDecodeError: streams.DeadLetter, DeadLetterTopic: "bad-records",
	})
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: queries(streams.NewView(app, largest)), ReadHeaderTimeout: time.Minute}
	go func() { log.Print("queries have stopped: ", server.ListenAndServe()) }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}

func queries(largest *streams.View[string, int64]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.FormValue("customer")
		cents, found, err := largest.Get(name)
		if errors.Is(err, streams.ErrNotHere) {
			if owner, err := largest.Owner(name); err == nil {
				http.Redirect(w, r, "http://"+owner.Endpoint+r.URL.RequestURI(), http.StatusTemporaryRedirect)
				return
			}
		}
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case !found:
			http.NotFound(w, r)
		default:
			_, _ = fmt.Fprintln(w, cents)
		}
	}
}
