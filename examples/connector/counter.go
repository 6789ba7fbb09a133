package main

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// counterSource writes "line 1", "line 2" and so on, and goes on where it was after a restart.
var counterSource = connect.SourceConnector{
	Connector: connect.Connector{Info: connect.Info{
		Class: "example.CounterSource", Version: "1",
		Settings: []connect.Setting{
			{Name: "topic", Required: true, Doc: "The topic to write to."},
			{Name: "last", Kind: connect.KindLong, Default: "100", Doc: "The number to count up to."},
		},
	}},
	Open:        openCounter,
	ExactlyOnce: func(connect.Config) bool { return true },
}

var text = &connect.Schema{Type: connect.TypeString}

type counter struct {
	topic      string
	partition  connect.Fields
	done, last connect.Int64
}

func openCounter(ctx context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	c := &counter{topic: cfg["topic"], last: connect.Int64(cfg.Int("last"))}
	c.partition = connect.Fields{"topic": connect.String(c.topic)}
	offset, err := env.Offset(ctx, c.partition)
	c.done, _ = offset["done"].(connect.Int64) // The first time there is none.
	return c, err
}

func (c *counter) Poll(ctx context.Context) (records []connect.SourceRecord, _ error) {
	for c.done < c.last && len(records) < 1000 {
		c.done++
		records = append(records, connect.SourceRecord{
			Record:   connect.Record{Topic: c.topic, Value: connect.Data{Schema: text, Value: connect.String(fmt.Sprint("line ", c.done))}},
			Position: connect.Position{Partition: c.partition, Offset: connect.Fields{"done": c.done}},
		})
	}
	if len(records) == 0 {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return records, nil
}

func (c *counter) Close() error { return nil }
