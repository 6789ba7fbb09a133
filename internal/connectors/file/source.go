package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"time"
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect"
)

const (
	pollBytes     = 2 << 20
	idlePause     = 100 * time.Millisecond
	byteOrderMark = "\xef\xbb\xbf"
)

var (
	stringSchema = &connect.Schema{Type: connect.TypeString}
	bytesSchema  = &connect.Schema{Type: connect.TypeBytes}
)

type source struct {
	place
	logger         *slog.Logger
	partition      connect.Fields
	topic          string
	batch, maxLine int
	asBytes        bool
	buffer         []byte

	// file is nil until the one that at points into is found.
	file *os.File
	at   mark
}

func openSource(ctx context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	s := &source{
		logger: env.Logger.With("file", cfg[keyFile]), partition: connect.Fields{"filename": connect.String(cfg[keyFile])}, topic: cfg[keyTopic],
		batch: int(cfg.Int(keyBatch)), maxLine: int(cfg.Int(keyMaxLine)), asBytes: cfg[keyFormat] == "bytes", buffer: make([]byte, 64<<10),
	}
	offset, err := env.Offset(ctx, s.partition)
	if err == nil && offset != nil {
		s.at, err = parseMark(offset)
	}
	if err == nil {
		s.place, err = locate(env.Worker, cfg[keyFile])
	}
	if err != nil {
		return nil, err
	}
	if _, err := s.stat(s.name); errors.Is(err, os.ErrNotExist) {
		s.logger.Warn("the file does not exist; waiting for it")
	}
	return s, nil
}

func (s *source) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	// A file that is missing has yet to be made, or is in the middle of a rotation.
	records, err := s.next()
	if err = unlessMissing(err); err != nil || len(records) > 0 {
		return records, err
	}
	select {
	case <-ctx.Done():
	case <-time.After(idlePause):
	}
	return nil, nil
}

func (s *source) next() ([]connect.SourceRecord, error) {
	if s.file == nil {
		if err := s.resume(); err != nil || s.file == nil {
			return nil, err
		}
	}
	records, err := s.read(false)
	if err != nil || len(records) > 0 || s.file == nil {
		return records, err
	}
	info, err := s.file.Stat()
	if err != nil {
		return nil, err
	}
	newer, err := s.successor(info)
	if newer == nil {
		return nil, err
	}
	// The writer has moved on, so what the old file has now is all that it will have.
	if records, err = s.read(true); err != nil || len(records) > 0 || s.file == nil {
		return records, errors.Join(err, newer.Close())
	}
	old := s.file
	s.file, s.at = newer, mark{}
	return nil, old.Close()
}

// resume finds the file of the mark, or else starts the current one.
func (s *source) resume() (err error) {
	if s.file, err = s.find(s.at); err != nil || s.file != nil {
		return err
	}
	if s.file, _, err = s.open(s.name, os.O_RDONLY, 0); err == nil {
		s.logger.Warn("the file was truncated or replaced, and the old one is not beside it; any lines that the old one had past the position are lost", "position", s.at.position)
		s.at = mark{}
	}
	return err
}

// read returns the lines after the mark, and moves it. If the file is no longer what it was, read closes it.
func (s *source) read(finished bool) ([]connect.SourceRecord, error) {
	info, err := s.file.Stat()
	if err != nil {
		return nil, err
	}
	d, err := s.at.in(s.file)
	if d == nil {
		return nil, errors.Join(err, s.release())
	}
	var records []connect.SourceRecord
	var fault error
	at := s.at
	lines := bufio.NewScanner(io.NewSectionReader(s.file, at.position, math.MaxInt64-at.position))
	lines.Buffer(s.buffer, s.maxLine+len(byteOrderMark+"\r\n"))
	lines.Split(func(b []byte, atEnd bool) (int, []byte, error) {
		n := lineLength(b, atEnd && finished)
		if n == 0 {
			return 0, nil, nil
		}
		return n, b[:n], nil
	})
	for len(records) < s.batch && at.position-s.at.position < pollBytes && lines.Scan() {
		var value connect.Data
		if value, fault = s.value(lines.Bytes(), at.position == 0); fault != nil {
			break
		}
		d.advance(lines.Bytes())
		at = mark{d.position, inode(info), d.String()}
		records = append(records, connect.SourceRecord{
			Record:   connect.Record{Topic: s.topic, Value: value, Time: time.Now()},
			Position: connect.Position{Partition: s.partition, Offset: at.fields()},
		})
	}
	// A truncation during the read would have mixed two files.
	if d, err := s.at.in(s.file); d == nil {
		return nil, errors.Join(err, s.release())
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		fault = s.tooLong()
	} else if lines.Err() != nil {
		return nil, lines.Err()
	}
	// The lines before a bad one go out first.
	if fault != nil && len(records) == 0 {
		return nil, fmt.Errorf("%s: the line at byte %d %w", s.file.Name(), at.position, fault)
	}
	s.at = at
	return records, nil
}

// lineLength measures the first line with its LF, CRLF or CR. It returns 0 if more of the line may come.
func lineLength(b []byte, finished bool) int {
	switch i := bytes.IndexAny(b, "\r\n"); {
	case i >= 0 && bytes.HasPrefix(b[i:], []byte("\r\n")):
		return i + 2
	case i >= 0 && (b[i] == '\n' || i+1 < len(b)):
		return i + 1
	case finished:
		return len(b)
	}
	return 0
}

func (s *source) value(line []byte, first bool) (connect.Data, error) {
	if line = bytes.TrimRight(line, "\r\n"); first {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	switch {
	case len(line) > s.maxLine:
		return connect.Data{}, s.tooLong()
	case s.asBytes:
		return connect.Data{Schema: bytesSchema, Value: append(connect.Bytes{}, line...)}, nil
	case !utf8.Valid(line):
		return connect.Data{}, fmt.Errorf("is not UTF-8: to pass lines on unchanged, set %s=bytes and use ByteArrayConverter", keyFormat)
	}
	return connect.Data{Schema: stringSchema, Value: connect.String(line)}, nil
}

func (s *source) tooLong() error {
	return fmt.Errorf("is longer than %d bytes: raise %s, or alter the connector's offset to a position after the line", s.maxLine, keyMaxLine)
}

func (s *source) release() (err error) {
	if s.file != nil {
		err, s.file = s.file.Close(), nil
	}
	return err
}

func (s *source) Close() error { return errors.Join(s.release(), s.root.Close()) }
