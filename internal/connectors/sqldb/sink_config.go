package sqldb

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

const debeziumSink = "io.debezium.connector.jdbc.JdbcSinkConnector"

func sinkConnector() connect.SinkConnector {
	keyModes := []string{"none", "kafka", "record_key", "record_value"}
	return connect.SinkConnector{
		Connector: connect.Connector{
			Info: connect.Info{
				Class: "io.confluent.connect.jdbc.JdbcSinkConnector", Aliases: []string{debeziumSink}, Version: version.String(),
				Settings: append(connectionSettings(), []connect.Setting{
					{Name: "insert.mode", Default: "insert", Choices: []string{"insert", "upsert", "update"}, Doc: "How a record is written."},
					{Name: "delete.enabled", Kind: connect.KindBool, Default: "false", Doc: "Whether a tombstone or a Debezium delete removes its row."},
					{Name: "pk.mode", Default: "none", Choices: keyModes, Doc: "Where the primary key comes from."},
					{Name: "pk.fields", Kind: connect.KindList, Doc: "The key's fields, or the names of its columns if the key has no fields."},
					{Name: "table.name.format", Default: "${topic}", Doc: "The table, or SCHEMA.TABLE, in which ${topic} is the record's topic."},
					{Name: "auto.create", Kind: connect.KindBool, Default: "false", Doc: "Whether to create a missing table."},
					{Name: "auto.evolve", Kind: connect.KindBool, Default: "false", Doc: "Whether to add missing columns."},
					{Name: "fields.whitelist", Kind: connect.KindList, Doc: "The value's fields to write, if not all."},
					{Name: "batch.size", Kind: connect.KindInt, Default: "3000", Check: vet.AtLeast(0), Doc: "The most rows in a statement."},
					{Name: "replace.null.with.default", Kind: connect.KindBool, Default: "true", Doc: "Whether a null becomes its schema's default, outside Debezium's envelopes."},
					{Name: "unavailable.value.placeholder", Default: "__debezium_unavailable_value", Doc: "A value that leaves its column as it is."},
					{Name: "connection.username", Doc: "Debezium's name for connection.user."},
					{Name: "primary.key.mode", Choices: keyModes, Doc: "Debezium's name for pk.mode."},
					{Name: "primary.key.fields", Kind: connect.KindList, Doc: "Debezium's name for pk.fields."},
					{Name: "collection.name.format", Doc: "Debezium's name for table.name.format."},
					{Name: "schema.evolution", Choices: []string{"none", "basic"}, Doc: "Debezium's setting: basic is auto.create and auto.evolve."},
				}...),
			},
			Validate: func(_ context.Context, _ connect.Env, cfg connect.Config) error {
				_, err := newSinkConfig(cfg)
				return err
			},
		},
		Open: func(_ context.Context, env connect.SinkEnv, cfg connect.Config) (connect.Sink, error) {
			parsed, err := newSinkConfig(cfg)
			if err != nil {
				return nil, err
			}
			return &sink{sinkConfig: parsed, env: env}, nil
		},
	}
}

type keyMode string

const (
	keyNone      keyMode = "none"
	keyKafka     keyMode = "kafka"
	keyFromKey   keyMode = "record_key"
	keyFromValue keyMode = "record_value"
)

type sinkConfig struct {
	target                            *target
	write                             action
	keyMode                           keyMode
	keyFields, whitelist              []string
	format                            tableName
	deletes, create, evolve, defaults bool
	// underscores says that a topic's dots become underscores, as they do in Debezium's sink.
	underscores bool
	placeholder string
	batchSize   int
}

var unsupportedSinkSettings = map[string]string{
	"field.include.list": "", "field.exclude.list": "", "truncate.enabled": "false", "use.time.zone": "UTC", "database.time_zone": "UTC",
	"date.timezone": "DB_TIMEZONE", "timestamp.fields.list": "", "table.types": "TABLE", "trim.sensitive.log": "false",
	"collection.naming.strategy": "io.debezium.sink.naming.DefaultCollectionNamingStrategy",
	"table.naming.strategy":      "io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy",
	"column.naming.strategy":     "io.debezium.connector.jdbc.naming.DefaultColumnNamingStrategy",
}

func newSinkConfig(cfg connect.Config) (*sinkConfig, error) {
	to, err := newTarget(cfg)
	basic := cfg["schema.evolution"] == "basic"
	c := &sinkConfig{
		target: to, write: action(cfg["insert.mode"]), keyMode: keyMode(cmp.Or(cfg["primary.key.mode"], cfg["pk.mode"])),
		keyFields: cfg.List("primary.key.fields"), whitelist: cfg.List("fields.whitelist"),
		deletes: cfg.Bool("delete.enabled"), create: basic || cfg.Bool("auto.create"), evolve: basic || cfg.Bool("auto.evolve"),
		defaults: cfg.Bool("replace.null.with.default"), underscores: cfg["connector.class"] == debeziumSink,
		placeholder: cfg["unavailable.value.placeholder"], batchSize: int(max(1, cfg.Int("batch.size"))),
	}
	if len(c.keyFields) == 0 {
		c.keyFields = cfg.List("pk.fields")
	}
	if c.keyMode == keyKafka && len(c.keyFields) == 0 {
		c.keyFields = []string{"__connect_topic", "__connect_partition", "__connect_offset"}
	}
	faults := []error{err, refuseUnsupported(cfg, unsupportedSinkSettings)}
	if digits, ok := strings.CutPrefix(c.placeholder, "hex:"); ok {
		decoded, err := hex.DecodeString(digits)
		if c.placeholder = string(decoded); err != nil {
			faults = append(faults, vet.Fault("unavailable.value.placeholder", "%w", err))
		}
	}
	format := cmp.Or(cfg["collection.name.format"], cfg["table.name.format"])
	c.format.Name = format
	if schema, name, ok := strings.Cut(format, "."); ok {
		c.format = tableName{schema, name}
	}
	if c.format.Name == "" || strings.Contains(c.format.Name, ".") || strings.Contains(strings.ReplaceAll(format, "${topic}", ""), "${") {
		faults = append(faults, vet.Fault("table.name.format", "must be TABLE or SCHEMA.TABLE, with no variable but ${topic}"))
	}
	switch {
	case c.deletes && c.keyMode != keyFromKey:
		faults = append(faults, vet.Fault("delete.enabled", "needs pk.mode=record_key, since a tombstone has only a key"))
	case c.write != insert && c.keyMode == keyNone:
		faults = append(faults, vet.Fault("pk.mode", "must name a key for insert.mode=%s", c.write))
	case c.keyMode == keyKafka && len(c.keyFields) != 3:
		faults = append(faults, vet.Fault("pk.fields", "must name three columns for pk.mode=kafka: topic, partition and offset"))
	}
	return c, errors.Join(faults...)
}
