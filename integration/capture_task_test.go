//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/postgres"
)

// captureConfig captures the tables of one schema, with a slot and a publication of that name.
func (s *postgresServer) captureConfig(schema string, settings ...string) map[string]string {
	config := map[string]string{
		"connector.class":   "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(s.port), "database.dbname": postgresDatabase,
		"database.user": postgresUser, "database.password": postgresPassword,
		"topic.prefix": "shop", "slot.name": schema, "publication.name": schema,
		"publication.autocreate.mode": "filtered", "schema.include.list": schema,
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		config[name] = value
	}
	return config
}

// captureTask is the connector's task with the test in the worker's place.
type captureTask struct {
	connect.Source
	// at is the position of the last record that was taken, and ahead are those polled after it.
	at    connect.Position
	ahead []connect.SourceRecord
}

func (s *postgresServer) capture(t *testing.T, schema string, offset connect.Fields, settings ...string) *captureTask {
	t.Helper()
	connector, config := postgres.Plugins()[0].(connect.SourceConnector), s.captureConfig(schema, settings...)
	for _, setting := range connector.Settings {
		if _, set := config[setting.Name]; !set {
			config[setting.Name] = setting.Default
		}
	}
	source, err := connector.Open(t.Context(), connect.SourceEnv{
		Env:    connect.Env{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))},
		Offset: func(context.Context, connect.Fields) (connect.Fields, error) { return offset, nil },
	}, config)
	must(t, err)
	t.Cleanup(func() { must(t, source.Close()) })
	return &captureTask{Source: source}
}

// until takes records until done, or an error that is not one to retry.
func (c *captureTask) until(t *testing.T, done func(connect.SourceRecord) bool) error {
	var err error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		for len(c.ahead) > 0 {
			r := c.ahead[0]
			if c.ahead, c.at = c.ahead[1:], r.Position; done(r) {
				return nil
			}
		}
		c.ahead, err = c.Poll(t.Context())
		if _, retry := errors.AsType[*connect.RetryError](err); retry {
			time.Sleep(20 * time.Millisecond)
		} else if err != nil {
			return err
		}
	}
	return errors.Join(errors.New("no such record came"), err)
}

func (c *captureTask) take(t *testing.T, n int) (records []connect.SourceRecord) {
	t.Helper()
	must(t, c.until(t, func(r connect.SourceRecord) bool {
		if r.Topic != "" {
			records = append(records, r)
		}
		return len(records) == n
	}))
	return records
}

// streaming waits until the slot is there and no snapshot is owed.
func (c *captureTask) streaming(t *testing.T) *captureTask {
	t.Helper()
	must(t, c.until(t, func(r connect.SourceRecord) bool { return r.Position.Offset["snapshot"] == connect.Bool(false) }))
	return c
}

// expect takes the next records, each as "TABLE OP KEY BEFORE AFTER", or "TABLE tombstone KEY".
func (c *captureTask) expect(t *testing.T, want ...string) {
	t.Helper()
	for i, r := range c.take(t, len(want)) {
		table := r.Topic[strings.LastIndex(r.Topic, ".")+1:]
		got := fmt.Sprint(table, " tombstone ", r.Key.Value)
		if v, ok := r.Value.Value.(connect.Struct); ok {
			got = fmt.Sprintf("%s %v %v %v %v", table, v[3], r.Key.Value, v[0], v[1])
		}
		if got = strings.ReplaceAll(got, "<nil>", "-"); got != want[i] {
			t.Fatalf("record %d is %.300s, want %.300s", i, got, want[i])
		}
	}
}

func (c *captureTask) fails(t *testing.T, want string) {
	t.Helper()
	if err := c.until(t, func(r connect.SourceRecord) bool { return r.Topic != "" }); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want %q", err, want)
	}
	must(t, c.Close())
}
