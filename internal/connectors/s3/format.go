package s3

import (
	"bytes"
	"compress/gzip"
	"errors"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/plainjson"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

// format makes objects. All that can be wrong with a record shows in encode, while it can still be rejected alone.
type format interface {
	encode(connect.Data) (row, error)
	// build takes rows of one shape.
	build([]row) ([]byte, error)
	extension() string
}

// row is an encoded value: a line, or the values of a table's columns.
type row struct {
	line   []byte
	table  *table
	values parquet.Row
	// size is about how much memory it holds.
	size int
}

// shape is the same for rows that can share an object.
func (r row) shape() string {
	if r.table == nil {
		return ""
	}
	return r.table.shape
}

func newFormat(cfg connect.Config) (format, error) {
	f := &lineFormat{suffix: ".json", separator: "\n", json: true}
	compressed := cfg["s3.compression.type"] == "gzip"
	switch cfg["format.class"] {
	case formatParquet:
		if compressed {
			return nil, vet.Fault("s3.compression.type", "does not apply to Parquet: use parquet.codec")
		}
		return &parquetFormat{codec: codecs[cfg["parquet.codec"]], tables: map[*connect.Schema]*table{}}, nil
	case formatBytes:
		f.suffix, f.json = cfg["format.bytearray.extension"], false
		if text := cfg["format.bytearray.separator"]; text != "" {
			f.separator = text
			if unescaped, err := strconv.Unquote(`"` + text + `"`); err == nil {
				f.separator = unescaped
			}
		}
	}
	if !compressed {
		return f, nil
	}
	var err error
	f.suffix += ".gz"
	f.zip, err = gzip.NewWriterLevel(nil, int(cfg.Int("s3.compression.level")))
	return f, err
}

// lineFormat is JSON or bytes.
type lineFormat struct {
	json              bool
	suffix, separator string
	zip               *gzip.Writer
}

func (f *lineFormat) extension() string { return f.suffix }

func (f *lineFormat) encode(d connect.Data) (r row, err error) {
	if f.json {
		r.line, err = plainjson.Append(nil, d)
	} else if b, ok := d.Value.(connect.Bytes); ok {
		// A copy, since b may be part of a much larger fetch.
		r.line = bytes.Clone(b)
	} else {
		err = errors.New("ByteArrayFormat takes only bytes: set value.converter to ByteArrayConverter")
	}
	r.size = cap(r.line)
	return r, err
}

func (f *lineFormat) build(rows []row) ([]byte, error) {
	size := 0
	for _, r := range rows {
		size += len(r.line) + len(f.separator)
	}
	body := make([]byte, 0, size)
	for _, r := range rows {
		body = append(append(body, r.line...), f.separator...)
	}
	if f.zip == nil {
		return body, nil
	}
	var out bytes.Buffer
	f.zip.Reset(&out)
	_, err := f.zip.Write(body)
	err = errors.Join(err, f.zip.Close())
	f.zip.Reset(nil)
	return out.Bytes(), err
}
