package postgres

import (
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/version"
)

// An envelope's op.
const (
	opRead     = "r"
	opCreate   = "c"
	opUpdate   = "u"
	opDelete   = "d"
	opTruncate = "t"
)

var (
	stringSchema        = &connect.Schema{Type: connect.TypeString}
	int64Schema         = &connect.Schema{Type: connect.TypeInt64}
	optionalInt64Schema = &connect.Schema{Type: connect.TypeInt64, Optional: true}

	sourceSchema = &connect.Schema{Type: connect.TypeStruct, Name: "io.debezium.connector.postgresql.Source", Fields: []connect.Field{
		{Name: "version", Schema: stringSchema}, {Name: "connector", Schema: stringSchema}, {Name: "name", Schema: stringSchema},
		{Name: "db", Schema: stringSchema}, {Name: "schema", Schema: stringSchema}, {Name: "table", Schema: stringSchema},
		{Name: "ts_ms", Schema: int64Schema}, {Name: "snapshot", Schema: stringSchema},
		{Name: "txId", Schema: optionalInt64Schema}, {Name: "lsn", Schema: optionalInt64Schema},
	}}
	heartbeatKey   = &connect.Schema{Type: connect.TypeStruct, Name: "io.debezium.connector.common.ServerNameKey", Fields: []connect.Field{{Name: "serverName", Schema: stringSchema}}}
	heartbeatValue = &connect.Schema{Type: connect.TypeStruct, Name: "io.debezium.connector.common.Heartbeat", Fields: []connect.Field{{Name: "ts_ms", Schema: int64Schema}}}
)

// origin is where and when a change happened.
type origin struct {
	lsn      pglogrepl.LSN
	time     time.Time
	xid      connect.Value
	snapshot string
}

func envelopeSchema(topic string, row *connect.Schema) *connect.Schema {
	return &connect.Schema{Type: connect.TypeStruct, Name: topic + ".Envelope", Version: 1, Fields: []connect.Field{
		{Name: "before", Schema: row}, {Name: "after", Schema: row}, {Name: "source", Schema: sourceSchema},
		{Name: "op", Schema: stringSchema}, {Name: "ts_ms", Schema: optionalInt64Schema},
	}}
}

func sourceOf(o *options, r relation) connect.Struct {
	return connect.Struct{
		connect.String(version.String()), connect.String("postgresql"), connect.String(o.Config["topic.prefix"]),
		connect.String(o.Config["database.dbname"]), connect.String(r.schema), connect.String(r.name),
	}
}

func heartbeat(o *options) connect.Record {
	return connect.Record{
		Topic: o.Config["topic.heartbeat.prefix"] + "." + o.Config["topic.prefix"],
		Key:   connect.Data{Schema: heartbeatKey, Value: connect.Struct{connect.String(o.Config["topic.prefix"])}},
		Value: connect.Data{Schema: heartbeatValue, Value: connect.Struct{connect.Int64(time.Now().UnixMilli())}},
	}
}

func (t *table) record(op string, before, after []cell, from origin) (r connect.Record, err error) {
	keyed := after
	if op == opDelete {
		keyed = before
	}
	if r.Key, err = t.keyOf(keyed); err != nil {
		return r, err
	}
	source := slices.Concat(t.source, connect.Struct{connect.Int64(from.time.UnixMilli()), connect.String(from.snapshot), from.xid, connect.Int64(from.lsn)})
	envelope := connect.Struct{nil, nil, source, connect.String(op), connect.Int64(time.Now().UnixMilli())}
	for i, row := range [][]cell{before, after} {
		if envelope[i], err = t.convert(row, t.valuePlaces); err != nil {
			return r, err
		}
	}
	r.Topic, r.Value = t.topic, connect.Data{Schema: t.envelope, Value: envelope}
	return r, nil
}

// changeRecords returns the records of one change, less those that the config skips.
func (t *table) changeRecords(op string, before, after []cell, from origin) ([]connect.Record, error) {
	if op == opUpdate && len(before) == len(t.fields) && len(after) == len(t.fields) {
		for i := range after {
			if after[i].unchanged && !before[i].null {
				after[i] = before[i]
			}
		}
		if slices.ContainsFunc(t.keyPlaces, func(i int) bool { return before[i] != after[i] }) {
			return t.keyChangeRecords(before, after, from)
		}
		if !t.full {
			// It came only because the key is stored out of line.
			before = nil
		}
	}
	if t.options.skips(op) {
		return nil, nil
	}
	r, err := t.record(op, before, after, from)
	if op == opDelete && t.options.tombstones && t.keySchema != nil {
		return []connect.Record{r, {Topic: r.Topic, Key: r.Key}}, err
	}
	return []connect.Record{r}, err
}

// keyChangeRecords deletes the old key and creates the new, each with a header that has the other.
func (t *table) keyChangeRecords(before, after []cell, from origin) (records []connect.Record, err error) {
	for _, half := range []struct {
		op, header           string
		before, after, other []cell
	}{{opDelete, "__debezium.newkey", before, nil, after}, {opCreate, "__debezium.oldkey", nil, after, before}} {
		other, err := t.keyOf(half.other)
		if err != nil {
			return nil, err
		}
		more, err := t.changeRecords(half.op, half.before, half.after, from)
		if err != nil {
			return nil, err
		}
		for _, r := range more {
			r.Headers = []connect.Header{{Key: half.header, Value: other}}
			records = append(records, r)
		}
	}
	return records, nil
}
