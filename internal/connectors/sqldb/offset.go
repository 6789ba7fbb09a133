package sqldb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// mark is a place in the order in which rows are read.
type mark struct {
	at           time.Time
	id           int64
	hasAt, hasID bool
}

func (m mark) equal(other mark) bool { return m.at.Equal(other.at) && m.id == other.id }

// offset is in Confluent's format, where timestamp_nanos is the whole fraction of the second.
func (m mark) offset() connect.Fields {
	f := connect.Fields{}
	if m.hasID {
		f["incrementing"] = connect.Int64(m.id)
	}
	if m.hasAt {
		f["timestamp"], f["timestamp_nanos"] = connect.Int64(m.at.UnixMilli()), connect.Int64(m.at.Nanosecond())
	}
	return f
}

func markOf(offset connect.Fields) (m mark, err error) {
	for name, value := range offset {
		if _, whole := value.(connect.Int64); !whole || name != "incrementing" && name != "timestamp" && name != "timestamp_nanos" {
			return m, fmt.Errorf("an offset has only the integers incrementing, timestamp and timestamp_nanos, but this has %q", name)
		}
	}
	m.id, m.hasID = integerOf(offset["incrementing"])
	if millis, ok := integerOf(offset["timestamp"]); ok {
		m.at, m.hasAt = time.UnixMilli(millis), true
		if nanos, ok := integerOf(offset["timestamp_nanos"]); ok {
			if nanos < 0 || nanos >= int64(time.Second) {
				return m, errors.New("timestamp_nanos must be from 0 to 999999999")
			}
			m.at = time.Unix(m.at.Unix(), nanos)
		}
	}
	return m, nil
}

func checkOffset(_ connect.Config, p connect.Position) error {
	_, isTable := p.Partition["table"].(connect.String)
	if p.Offset != nil && !isTable && p.Partition["query"] != connect.String("query") {
		return errors.New(`a partition is {"protocol": "1", "table": "SCHEMA.TABLE"} or {"query": "query"}`)
	}
	_, err := markOf(p.Offset)
	return err
}

// partitions returns the partition to write, and then those that Confluent's connector may have written.
func partitions(database string, name tableName) []connect.Fields {
	if name.Name == "" {
		return []connect.Fields{{"query": connect.String("query")}}
	}
	return []connect.Fields{
		{"protocol": connect.String("1"), "table": connect.String(name.String())},
		{"protocol": connect.String("1"), "table": connect.String(database + "." + name.String())},
		{"table": connect.String(name.Name)},
	}
}

func storedMark(ctx context.Context, env connect.SourceEnv, candidates []connect.Fields) (mark, error) {
	for _, partition := range candidates {
		offset, err := env.Offset(ctx, partition)
		if err != nil {
			return mark{}, err
		}
		if offset != nil {
			return markOf(offset)
		}
	}
	return mark{}, nil
}
