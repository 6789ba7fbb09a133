package postgres

import (
	"errors"
	"fmt"
	"maps"

	"github.com/jackc/pglogrepl"

	"github.com/klamm-io/klamm/connect"
)

// position is how far the stream has been read. The LSNs of changes will not do for
// that: transactions come in the order of their commits, and their changes interleave in the log.
type position struct {
	// Every transaction whose commit record starts before lsn has been read.
	lsn pglogrepl.LSN
	// changes counts those read of the transaction that commits at lsn. Changes that
	// give no record count too, so that a new filter does not shift the count.
	changes int64
	// snapshot is set while one is still owed.
	snapshot bool
}

func partitionOf(cfg connect.Config) connect.Fields {
	return connect.Fields{"server": connect.String(cfg["topic.prefix"])}
}

func (p position) fields() connect.Fields {
	return connect.Fields{"lsn": connect.Int64(p.lsn), "changes": connect.Int64(p.changes), "snapshot": connect.Bool(p.snapshot)}
}

func parsePosition(offset connect.Fields) (position, error) {
	if _, foreign := offset["ts_usec"]; foreign {
		// Its lsn is that of a change, not of a commit.
		return position{}, errors.New("an offset of Debezium's own cannot be used")
	}
	lsn, ok := offset["lsn"].(connect.Int64)
	if !ok || lsn <= 0 {
		return position{}, errors.New(`an offset needs "lsn", a whole number above 0`)
	}
	changes, ok := offset["changes"].(connect.Int64)
	if !ok && offset["changes"] != nil || changes < 0 {
		return position{}, errors.New(`an offset's "changes" must be a whole number, 0 or more`)
	}
	snapshot, ok := offset["snapshot"].(connect.Bool)
	if !ok && offset["snapshot"] != nil {
		return position{}, errors.New(`an offset's "snapshot" must be true or false`)
	}
	return position{pglogrepl.LSN(lsn), int64(changes), bool(snapshot)}, nil
}

func checkOffset(cfg connect.Config, p connect.Position) error {
	if p.Offset == nil {
		return nil
	}
	if !maps.Equal(p.Partition, partitionOf(cfg)) {
		return fmt.Errorf(`the only partition is {"server": %q}`, cfg["topic.prefix"])
	}
	_, err := parsePosition(p.Offset)
	return err
}
