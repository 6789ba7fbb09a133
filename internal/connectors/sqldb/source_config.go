package sqldb

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

func sourceConnector() connect.SourceConnector {
	return connect.SourceConnector{
		Connector: connect.Connector{
			Info: connect.Info{
				Class: "io.confluent.connect.jdbc.JdbcSourceConnector", Version: version.String(),
				Settings: append(connectionSettings(), []connect.Setting{
					{Name: "mode", Required: true, Choices: []string{"bulk", "incrementing", "timestamp", "timestamp+incrementing"}, Doc: "How new rows are found."},
					{Name: "incrementing.column.name", Doc: "A unique integer column that only grows. The default is the table's auto-increment column."},
					{Name: "timestamp.column.name", Kind: connect.KindList, Doc: "Timestamp columns, of which the first that is not null says when a row last changed."},
					{Name: "timestamp.initial", Kind: connect.KindLong, Check: vet.AtLeast(-1), Doc: "Where to start without an offset, in milliseconds since 1970, or -1 for now."},
					{Name: "timestamp.delay.interval.ms", Kind: connect.KindLong, Default: "0", Check: vet.AtLeast(0), Doc: "How old a row must be; set it above the longest transaction."},
					{Name: "validate.non.null", Kind: connect.KindBool, Default: "true", Doc: "Whether to refuse a table whose incrementing or timestamp columns allow NULL."},
					{Name: "table.whitelist", Kind: connect.KindList, Doc: "The tables to read, each as TABLE or SCHEMA.TABLE."},
					{Name: "table.blacklist", Kind: connect.KindList, Doc: "The tables not to read."},
					{Name: "table.types", Kind: connect.KindList, Default: "TABLE", Choices: []string{"TABLE", "VIEW", "MATERIALIZED VIEW", "PARTITIONED TABLE"}, Doc: "The kinds of table to read."},
					{Name: "schema.pattern", Doc: "A LIKE pattern for the schemas of the tables."},
					{Name: "table.poll.interval.ms", Kind: connect.KindLong, Default: "60000", Check: vet.AtLeast(1), Doc: "How often to look for new and dropped tables."},
					{Name: "query", Doc: "A SELECT to read instead of tables."},
					{Name: "topic.prefix", Doc: "What comes before a table's name in its topic, or the whole topic of a query."},
					{Name: "poll.interval.ms", Kind: connect.KindInt, Default: "5000", Check: vet.AtLeast(1), Doc: "The pause between rounds of queries."},
					{Name: "batch.max.rows", Kind: connect.KindInt, Default: "100", Check: vet.AtLeast(1), Doc: "The most rows in a batch."},
					{Name: "numeric.mapping", Default: "none", Choices: []string{"none", "precision_only", "best_fit", "best_fit_eager_double"}, Doc: "Which decimals become integers or doubles."},
				}...),
			},
			Validate: func(_ context.Context, _ connect.Env, cfg connect.Config) error {
				_, err := newSourceConfig(cfg)
				return err
			},
			Split: splitTables,
			Refresh: func(cfg connect.Config) time.Duration {
				if strings.TrimSpace(cfg["query"]) != "" {
					return 0
				}
				return cfg.Millis("table.poll.interval.ms")
			},
		},
		Open: openSource,
		// Otherwise a position may lie among equal rows, as those of one timestamp or of a join.
		ExactlyOnce: func(cfg connect.Config) bool {
			return strings.HasSuffix(cfg["mode"], "incrementing") && strings.TrimSpace(cfg["query"]) == ""
		},
		CheckOffset: checkOffset,
	}
}

type sourceConfig struct {
	target                      *target
	byTime, byID, notNull       bool
	idColumn                    string
	timeColumns                 []string
	query, prefix, numericRules string
	interval, delay             time.Duration
	// initial is nil to start at the first row.
	initial   *int64
	batchRows int
}

var unsupportedSourceSettings = map[string]string{
	"query.suffix": "", "catalog.pattern": "", "numeric.precision.mapping": "false", "timestamp.granularity": "connect_logical",
	"transaction.isolation.mode": "DEFAULT", "table.include.list": "", "table.exclude.list": "", "query.masked": "",
	"timestamp.columns.mapping": "", "incrementing.column.mapping": "",
}

func newSourceConfig(cfg connect.Config) (*sourceConfig, error) {
	from, err := newTarget(cfg)
	c := &sourceConfig{
		target: from, byTime: strings.HasPrefix(cfg["mode"], "timestamp"), byID: strings.HasSuffix(cfg["mode"], "incrementing"),
		notNull: cfg.Bool("validate.non.null"), idColumn: strings.TrimSpace(cfg["incrementing.column.name"]), timeColumns: cfg.List("timestamp.column.name"),
		query: strings.TrimRight(cfg["query"], "; \t\r\n"), prefix: strings.TrimSpace(cfg["topic.prefix"]), numericRules: cfg["numeric.mapping"],
		interval: cfg.Millis("poll.interval.ms"), delay: cfg.Millis("timestamp.delay.interval.ms"), batchRows: int(cfg.Int("batch.max.rows")),
	}
	if cfg["timestamp.initial"] != "" {
		c.initial = new(cfg.Int("timestamp.initial"))
	}
	faults := []error{err, refuseUnsupported(cfg, unsupportedSourceSettings)}
	check := func(wrong bool, setting, why string) {
		if wrong {
			faults = append(faults, vet.Fault(setting, "%s", why))
		}
	}
	white, black := len(cfg.List("table.whitelist")) > 0, len(cfg.List("table.blacklist")) > 0
	check(white && black, "table.blacklist", "cannot be used with table.whitelist")
	check(c.query != "" && (white || black), "query", "cannot be used with table.whitelist or table.blacklist")
	check(c.query != "" && c.prefix == "", "topic.prefix", "is required with a query, as its topic")
	topic := c.prefix
	if c.query == "" {
		topic += "t" // The shortest name of a table.
	}
	if err := vet.Topic(topic); err != nil && c.prefix != "" {
		faults = append(faults, vet.Fault("topic.prefix", "%w", err))
	}
	check(c.query != "" && c.byID && c.idColumn == "", "incrementing.column.name", "is required with a query in this mode")
	check(c.byTime && len(c.timeColumns) == 0, "timestamp.column.name", "is required in this mode")
	return c, errors.Join(faults...)
}
