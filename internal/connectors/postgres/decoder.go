package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"

	"github.com/jackc/pglogrepl"

	"github.com/klamm-io/klamm/connect"
)

var errMalformed = errors.New("the server sent a malformed replication message")

// decoder turns the messages of pgoutput into records and positions.
type decoder struct {
	options  *options
	logger   *slog.Logger
	out      *batch
	describe func(context.Context, relation) (relation, error)
	// tables has nil for one that is not captured.
	tables map[uint32]*table

	// The position never passes until.
	until pglogrepl.LSN
	// open is the current transaction or nil, and seen counts its changes.
	open *pglogrepl.BeginMessage
	seen int64
}

func newDecoder(o *options, logger *slog.Logger, out *batch, describe func(context.Context, relation) (relation, error)) *decoder {
	return &decoder{options: o, logger: logger, out: out, describe: describe, tables: map[uint32]*table{}, until: math.MaxUint64}
}

// restart prepares for a new stream, which runs up to a snapshot if there is one.
func (d *decoder) restart(next *snapshot) {
	if d.open, d.until = nil, math.MaxUint64; next != nil {
		d.until = next.lsn
	}
}

// reach notes that all commits before lsn have been read.
func (d *decoder) reach(lsn pglogrepl.LSN) {
	if at := &d.out.at; min(lsn, d.until) > at.lsn {
		at.lsn, at.changes = min(lsn, d.until), 0
	}
}

func (d *decoder) decode(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err == nil && d.open == nil {
			d.reach(keepalive.ServerWALEnd)
		}
		return err
	}
	lsn, message, err := parseMessage(data)
	if err != nil {
		return err
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.open, d.seen = m, 0
		d.reach(m.FinalLSN)
	case *pglogrepl.CommitMessage:
		d.open = nil
		d.reach(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		return d.learn(ctx, m)
	case *pglogrepl.InsertMessage:
		return d.change(lsn, len(data), opCreate, nil, m.Tuple, m.RelationID)
	case *pglogrepl.UpdateMessage:
		return d.change(lsn, len(data), opUpdate, m.OldTuple, m.NewTuple, m.RelationID)
	case *pglogrepl.DeleteMessage:
		return d.change(lsn, len(data), opDelete, m.OldTuple, nil, m.RelationID)
	case *pglogrepl.TruncateMessage:
		return d.change(lsn, len(data), opTruncate, nil, nil, m.RelationIDs...)
	}
	return nil
}

func parseMessage(data []byte) (lsn pglogrepl.LSN, message pglogrepl.Message, err error) {
	// The library trusts the lengths in a message.
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	if data[0] != pglogrepl.XLogDataByteID {
		return 0, nil, errMalformed
	}
	log, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return 0, nil, err
	}
	if b := log.WALData; pglogrepl.MessageType(b[0]) == pglogrepl.MessageTypeTruncate && int64(binary.BigEndian.Uint32(b[1:])) > int64(len(b)) {
		return 0, nil, errMalformed
	}
	message, err = pglogrepl.Parse(log.WALData)
	return log.WALStart, message, err
}

// learn takes in a table's shape, which comes before its first change and after each ALTER TABLE.
func (d *decoder) learn(ctx context.Context, m *pglogrepl.RelationMessage) error {
	if !d.options.captures(m.Namespace, m.RelationName) {
		d.tables[m.RelationID] = nil
		return nil
	}
	r := relation{oid: m.RelationID, schema: m.Namespace, name: m.RelationName, full: m.ReplicaIdentity == 'f'}
	for _, c := range m.Columns {
		r.columns = append(r.columns, attribute{name: c.Name, typeOID: c.DataType, modifier: c.TypeModifier})
		if c.Flags&1 != 0 && !r.full {
			r.key = append(r.key, c.Name)
		}
	}
	r, err := d.describe(ctx, r)
	if err != nil {
		return err
	}
	known := d.tables[m.RelationID]
	if known != nil && r.key == nil && r.outdated && r.has(known.key) {
		r.key = known.key
	}
	// A vacuum sends it again too, and the worker caches its work by the schemas' addresses.
	if known == nil || !reflect.DeepEqual(known.relation, r) {
		d.tables[m.RelationID] = newTable(d.options, d.logger, r)
	}
	return nil
}

func (d *decoder) change(lsn pglogrepl.LSN, size int, op string, before, after *pglogrepl.TupleData, oids ...uint32) error {
	if d.open == nil {
		return errMalformed
	}
	at := d.out.at
	if d.seen++; d.open.FinalLSN != at.lsn || d.seen <= at.changes {
		return nil
	}
	var records []connect.Record
	for _, oid := range oids {
		t, known := d.tables[oid]
		if !known {
			return fmt.Errorf("the server sent a change to table %d, which it has not described", oid)
		}
		if t == nil {
			continue
		}
		if op == opTruncate && d.options.skips(op) {
			d.logger.Warn("a table was truncated, which gives no record unless skipped.operations=none", "topic", t.topic)
		}
		more, err := t.changeRecords(op, cells(before), cells(after), origin{lsn: lsn, time: d.open.CommitTime, xid: connect.Int64(d.open.Xid), snapshot: "false"})
		if err != nil {
			return fmt.Errorf("the change at %s: %w", lsn, err)
		}
		records = append(records, more...)
		d.out.bytes += size
	}
	at.changes = d.seen
	d.out.advance(at, records)
	return nil
}

func cells(tuple *pglogrepl.TupleData) []cell {
	if tuple == nil {
		return nil
	}
	row := make([]cell, len(tuple.Columns))
	for i, c := range tuple.Columns {
		row[i] = cell{text: string(c.Data), null: c.DataType == pglogrepl.TupleDataTypeNull, unchanged: c.DataType == pglogrepl.TupleDataTypeToast}
	}
	return row
}
