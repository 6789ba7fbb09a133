package file

import (
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/plainjson"
)

type sink struct {
	place
	env         connect.SinkEnv
	journalName string
	// written is what the file holds. A record within it has come again after a kill, and is skipped.
	written map[connect.TopicPartition]span
	// behind has the partitions that have yet to catch up with written.
	behind             map[connect.TopicPartition]bool
	recovered, flushed bool
}

func openSink(_ context.Context, env connect.SinkEnv, cfg connect.Config) (connect.Sink, error) {
	p, err := locate(env.Worker, cfg[keyFile])
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf(".%s.%016x.klamm", filepath.Base(p.name), crc64.Checksum([]byte(env.Connector), crcTable))
	s := &sink{place: p, env: env, flushed: true, journalName: p.beside(name), written: map[connect.TopicPartition]span{}, behind: map[connect.TopicPartition]bool{}}
	if err := s.withFile(func(*os.File) error { return nil }); err != nil {
		return nil, errors.Join(err, p.root.Close())
	}
	return s, nil
}

func (s *sink) Assigned(_ context.Context, committed map[connect.TopicPartition]int64) error {
	for partition, offset := range committed {
		if have, known := s.written[partition]; known && offset < have.Next {
			s.behind[partition] = true
		} else {
			delete(s.behind, partition)
		}
	}
	return nil
}

// Revoked keeps what is known of the partitions, since the only task will get them back.
func (s *sink) Revoked([]connect.TopicPartition) {}

func (s *sink) Put(ctx context.Context, records []connect.SinkRecord) error {
	if len(records) == 0 {
		return nil
	}
	s.flushed = false
	return s.withFile(func(f *os.File) error {
		j := &journal{Before: s.written, After: maps.Clone(s.written)}
		for _, r := range records {
			// A record is rejected even if it is to be skipped, since its dead letter may have died with the task.
			lines, err := s.appendLine(ctx, j.Lines, r)
			if err != nil {
				return err
			}
			have, known := j.After[r.Origin]
			if known && r.Offset >= have.First && r.Offset < have.Next && r.Time.UnixMilli() <= have.Newest && s.behind[r.Origin] {
				if r.Offset == have.Next-1 {
					delete(s.behind, r.Origin)
				}
				continue
			}
			delete(s.behind, r.Origin)
			if !known || r.Offset < have.Next {
				have = span{First: r.Offset}
			}
			j.Lines, j.After[r.Origin] = lines, span{have.First, r.Offset + 1, max(have.Newest, r.Time.UnixMilli())}
		}
		if len(j.Lines) == 0 {
			return nil
		}
		return s.write(f, j)
	})
}

func (s *sink) appendLine(ctx context.Context, b []byte, r connect.SinkRecord) ([]byte, error) {
	lines, err := appendValue(b, r.Value)
	if err != nil {
		return b, s.env.Reject(ctx, r, err)
	}
	return append(lines, '\n'), nil
}

func appendValue(b []byte, d connect.Data) ([]byte, error) {
	switch v := d.Value.(type) {
	case connect.String:
		return append(b, v...), nil
	case connect.Bytes:
		if d.Schema == nil || d.Schema.Name != connect.Decimal {
			return append(b, v...), nil
		}
	}
	return plainjson.Append(b, d)
}

// withFile opens the file anew each time, which is how the sink follows a rotation.
func (s *sink) withFile(use func(*os.File) error) error {
	f, info, err := s.open(s.name, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		if !s.recovered {
			err = s.recover(f, info)
		}
		if err == nil {
			err = use(f)
		}
		err = errors.Join(err, f.Close())
	}
	// After a failed write, the journal tells how much of it was made.
	s.recovered = err == nil
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return connect.Retry(err)
	}
	return err
}

func (s *sink) recover(f *os.File, info fs.FileInfo) error {
	j, err := loadJournal(s.place, s.journalName)
	if err == nil && j != nil && j.Inode == inode(info) {
		var found map[connect.TopicPartition]span
		found, err = j.finish(f)
		maps.Copy(s.written, found)
	}
	for partition := range s.written {
		s.behind[partition] = true
	}
	return err
}

func (s *sink) write(f *os.File, j *journal) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	j.Inode, j.Start, j.Tail = inode(info), info.Size(), make([]byte, min(info.Size(), tailBytes))
	if _, err := f.ReadAt(j.Tail, j.Start-int64(len(j.Tail))); err != nil {
		return connect.Retry(fmt.Errorf("reading the end of %s: %w", f.Name(), err))
	}
	// An unfinished line that the journal does not know may be someone else's, so it is kept, and ended.
	if len(j.Tail) > 0 && j.Tail[len(j.Tail)-1] != '\n' {
		j.Lines = append([]byte{'\n'}, j.Lines...)
	}
	if err := j.save(s.place, s.journalName); err != nil {
		return fmt.Errorf("writing the sink's journal beside its file: %w", err)
	}
	if _, err := f.Write(j.Lines); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		// What can be read back may now not be on the disk, so the journal must not vouch for it.
		return errors.Join(errors.New(err.Error()), s.root.Remove(s.journalName))
	}
	s.written = j.After
	return nil
}

// Flush syncs the directory, in case the file is new. Put has synced the lines.
func (s *sink) Flush(context.Context) error {
	dir, err := s.root.Open(filepath.Dir(s.name))
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	s.flushed = err == nil
	return err
}

// Close removes the journal after an orderly stop, so that offsets that a user then alters are obeyed.
func (s *sink) Close() (err error) {
	if s.flushed && len(s.behind) == 0 {
		err = unlessMissing(s.root.Remove(s.journalName))
	}
	return errors.Join(err, s.root.Close())
}
