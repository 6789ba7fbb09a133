// Connector is a Connect worker with a source and a transform of its own.
//
//	go run ./examples/connector examples/connector/worker.properties examples/connector/counter.json
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/worker"
)

// upperCase changes a value that is a string, and lets a tombstone pass.
var upperCase = connect.Transform{
	Info: connect.Info{Class: "example.UpperCase", Version: "1"},
	New: func(connect.Config) (func(*connect.Record) (bool, error), error) {
		return func(r *connect.Record) (keep bool, err error) {
			if s, ok := r.Value.Value.(connect.String); ok {
				r.Value.Value = connect.String(strings.ToUpper(string(s)))
			} else if r.Value.Value != nil {
				return false, errors.New("the value is not a string")
			}
			return true, nil
		}, nil
	},
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: connector WORKER.properties [CONNECTOR...]")
	}
	config, err := worker.ReadConfig(os.Args[1], os.Args[2:]...)
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, config)
		stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config worker.Config) error {
	config.Plugins = []connect.Plugin{counterSource, upperCase}
	w, err := worker.Start(ctx, config)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.Wait(ctx)
}
