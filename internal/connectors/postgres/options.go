package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// options is a config, with what is needed for each row worked out once.
type options struct {
	connect.Config
	schemas, tables, columns filter
	skipped                  []string
	tombstones               bool
	placeholder              []byte
}

// unsupported has Debezium's settings that would change the results, each with the one value that is accepted.
var unsupported = map[string]string{
	"binary.handling.mode":                   "bytes",
	"converters":                             "",
	"database.initial.statements":            "",
	"database.sslfactory":                    "",
	"datatype.propagate.source.type":         "",
	"event.processing.failure.handling.mode": "fail",
	"field.name.adjustment.mode":             "none",
	"flush.lsn.source":                       "true",
	"heartbeat.action.query":                 "",
	"hstore.handling.mode":                   "json",
	"lsn.flush.mode":                         "connector",
	"message.key.columns":                    "",
	"message.prefix.include.list":            "",
	"money.fraction.digits":                  "2",
	"notification.enabled.channels":          "",
	"post.processors":                        "",
	"provide.transaction.metadata":           "false",
	"replica.identity.autoset.values":        "",
	"schema.name.adjustment.mode":            "none",
	"signal.data.collection":                 "",
	"signal.enabled.channels":                "source",
	"skip.messages.without.change":           "false",
	"slot.drop.on.stop":                      "false",
	"slot.failover":                          "false",
	"slot.stream.params":                     "",
	"snapshot.include.collection.list":       "",
	"snapshot.select.statement.overrides":    "",
	"topic.delimiter":                        ".",
	"topic.naming.strategy":                  "io.debezium.schema.SchemaTopicNamingStrategy",
	"column.propagate.source.type":           "",
	"table.whitelist":                        "",
	"table.blacklist":                        "",
	"schema.whitelist":                       "",
	"schema.blacklist":                       "",
	"column.whitelist":                       "",
	"column.blacklist":                       "",
	"xmin.fetch.interval.ms":                 "0",
	"event.converting.failure.handling.mode": "fail",
}

func parseOptions(cfg connect.Config) (*options, error) {
	o := &options{Config: cfg, skipped: cfg.List("skipped.operations"), tombstones: cfg.Bool("tombstones.on.delete")}
	var faults []error
	fault := func(name string, err error) { faults = append(faults, &connect.SettingError{Name: name, Err: err}) }
	for _, name := range slices.Sorted(maps.Keys(cfg)) {
		accepted, known := unsupported[name]
		known = known || strings.HasPrefix(name, "column.mask.") || strings.HasPrefix(name, "column.truncate.")
		if value := strings.TrimSpace(cfg[name]); known && value != "" && !strings.EqualFold(value, accepted) {
			if newer := strings.NewReplacer("whitelist", "include.list", "blacklist", "exclude.list").Replace(name); newer != name {
				fault(name, errors.New("is Debezium's old name: use "+newer))
				continue
			}
			fault(name, errors.New("this setting of Debezium's is not supported: remove it"))
		}
	}
	o.schemas, o.tables, o.columns = parseFilter(cfg, "schema", fault), parseFilter(cfg, "table", fault), parseFilter(cfg, "column", fault)
	o.placeholder = []byte(cfg["unavailable.value.placeholder"])
	if digits, ok := strings.CutPrefix(string(o.placeholder), "hex:"); ok {
		var err error
		if o.placeholder, err = hex.DecodeString(digits); err != nil {
			fault("unavailable.value.placeholder", err)
		}
	}
	return o, errors.Join(faults...)
}

func (o *options) captures(schema, table string) bool {
	return o.schemas.passes(schema) && o.tables.passes(schema+"."+table)
}

func (o *options) skips(op string) bool { return slices.Contains(o.skipped, op) }

// filter is an include list or an exclude list. A pattern must match a whole name, in any case.
type filter struct{ include, exclude []*regexp.Regexp }

func parseFilter(cfg connect.Config, of string, fault func(name string, err error)) filter {
	compile := func(name string) (patterns []*regexp.Regexp) {
		for _, item := range cfg.List(name) {
			pattern, err := regexp.Compile("(?i)^(?:" + item + ")$")
			if err != nil {
				fault(name, err)
				continue
			}
			patterns = append(patterns, pattern)
		}
		return patterns
	}
	f := filter{compile(of + ".include.list"), compile(of + ".exclude.list")}
	if f.include != nil && f.exclude != nil {
		fault(of+".exclude.list", fmt.Errorf("cannot be set together with %s.include.list", of))
	}
	return f
}

func (f filter) passes(name string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }
	return (f.include == nil || slices.ContainsFunc(f.include, matches)) && !slices.ContainsFunc(f.exclude, matches)
}
