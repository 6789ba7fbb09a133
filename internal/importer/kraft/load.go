// Package kraft reads the metadata of a stopped Apache Kafka node.
//
// # Contract
//
// Load gives the state after the latest snapshot and all of the log that follows
// it, without the metadata transactions that were aborted or never ended. A record
// of an unknown type or version is an error, since it might change anything. The
// state is as Kafka had it: nothing here judges whether Klamm can carry it.
package kraft

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/record"
)

// DirName is that of the metadata log within a log directory.
const DirName = "__cluster_metadata-0"

// snapshotFooter is the type of the control record that ends a snapshot.
const snapshotFooter = 4

// Load reads the metadata log of a directory.
func Load(ctx context.Context, dir kafkalog.Dir) (*State, error) {
	l := loader{State: newState()}
	if err := l.snapshot(dir); err != nil {
		return nil, err
	}
	log, err := kafkalog.Open(dir, DirName)
	if err != nil {
		return nil, err
	}
	found, err := log.Scan(l.End, func(b record.Batch, _ kafkalog.Position) error {
		if b.BaseOffset() > l.End {
			return missing(l.End, b.BaseOffset())
		}
		err := l.batch(b, l.End)
		l.End = b.NextOffset()
		return errors.Join(err, ctx.Err())
	})
	switch {
	case err != nil:
		return nil, err
	case found.End > l.End:
		return nil, fmt.Errorf("%s: %w", dir.Name(DirName), missing(l.End, found.End))
	case l.End == 0:
		return nil, fmt.Errorf("%s is empty: this node has never run", dir.Name(DirName))
	}
	l.Torn = found.Torn
	return l.State, nil
}

func missing(from, to int64) error {
	return fmt.Errorf("the metadata from offset %d to %d is in no snapshot or segment", from, to-1)
}

type loader struct {
	*State
	// held has the records of the transaction that is open, if one is.
	held          []message
	inTransaction bool
}

// snapshot applies the latest, if there is any.
func (l *loader) snapshot(dir kafkalog.Dir) error {
	entries, err := fs.ReadDir(dir, DirName)
	if err != nil {
		return fmt.Errorf("%s: %w", dir.Path, err)
	}
	pattern := regexp.MustCompile(`^(\d{20})-\d{10}\.checkpoint$`)
	for _, e := range slices.Backward(entries) {
		match, name := pattern.FindStringSubmatch(e.Name()), path.Join(DirName, e.Name())
		if match == nil {
			continue
		}
		info, err := fs.Stat(dir, name)
		if err == nil {
			l.End, err = strconv.ParseInt(match[1], 10, 64)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dir.Name(name), err)
		}
		var whole bool
		err = kafkalog.ScanFile(dir, name, info.Size(), func(b record.Batch, _ kafkalog.Position) error {
			whole = isFooter(b)
			return l.batch(b, 0)
		})
		if err == nil && !whole {
			return fmt.Errorf("%s is damaged: the snapshot is cut short", dir.Name(name))
		}
		return err
	}
	return nil
}

func isFooter(b record.Batch) bool {
	if b.Control() {
		for r, err := range b.Records(kafkalog.MaxBatchBytes) {
			return err == nil && len(r.Key) >= 4 && binary.BigEndian.Uint16(r.Key[2:]) == snapshotFooter
		}
	}
	return false
}

// batch applies the records from an offset on. Control records are about Kafka's own quorum, which is not carried.
func (l *loader) batch(b record.Batch, from int64) error {
	if b.Control() {
		return nil
	}
	for r, err := range b.Records(kafkalog.MaxBatchBytes) {
		if err == nil && r.Offset >= from {
			err = l.record(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) record(r record.Record) error {
	m, err := parseMessage(r)
	switch {
	case err != nil:
		return err
	case m.kind == beginTransaction:
		l.held, l.inTransaction = nil, true
	case m.kind == abortTransaction:
		l.held, l.inTransaction = nil, false
	case m.kind == endTransaction:
		for _, held := range l.held {
			if err := l.apply(held); err != nil {
				return err
			}
		}
		l.held, l.inTransaction = nil, false
	case l.inTransaction:
		l.held = append(l.held, m)
	default:
		return l.apply(m)
	}
	return nil
}
