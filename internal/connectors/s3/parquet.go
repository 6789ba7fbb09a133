package s3

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/klamm-io/klamm/connect"
)

const (
	maxCachedTables = 256
	// valueBytes is the size of a parquet.Value, and leafBytes about that of a table for each of its columns.
	valueBytes = 24
	leafBytes  = 512
)

type codec struct {
	compress.Codec
	infix string
}

var codecs = map[string]codec{
	"none": {&parquet.Uncompressed, ""}, "uncompressed": {&parquet.Uncompressed, ""}, "snappy": {&parquet.Snappy, ".snappy"},
	"gzip": {&parquet.Gzip, ".gz"}, "brotli": {&parquet.Brotli, ".br"}, "lz4": {&parquet.Lz4Raw, ".lz4"}, "zstd": {&parquet.Zstd, ".zstd"},
}

type parquetFormat struct {
	codec  codec
	tables map[*connect.Schema]*table
}

func (f *parquetFormat) extension() string { return f.codec.infix + ".parquet" }

func (f *parquetFormat) encode(d connect.Data) (r row, err error) {
	if d.Schema == nil {
		return r, errors.New("the value has no schema, which Parquet needs: use JsonConverter with schemas.enable=true on records that carry one, or use JsonFormat")
	}
	if r.table = f.tables[d.Schema]; r.table == nil {
		if r.table, err = newTable(d.Schema); err != nil {
			return r, err
		}
		if len(f.tables) == maxCachedTables {
			clear(f.tables)
		}
		f.tables[d.Schema] = r.table
		r.size = r.table.leaves * leafBytes
	}
	if d.Schema.Type != connect.TypeStruct {
		d.Value = connect.Struct{d.Value}
	}
	r.values = make(parquet.Row, 0, r.table.leaves)
	err = r.add(r.table.root, d.Value, levels{})
	slices.SortStableFunc(r.values, func(a, b parquet.Value) int { return cmp.Compare(a.Column(), b.Column()) })
	r.size += cap(r.values) * valueBytes
	return r, err
}

// levels are Parquet's repetition and definition levels, and how many lists are around a value.
type levels struct{ repetition, definition, lists int }

func (r *row) add(c *column, value connect.Value, at levels) error {
	if value == nil && c.schema.Optional {
		r.addNulls(c, at)
		return nil
	}
	if value == nil {
		value = c.schema.Default
	}
	if value == nil || value.Type() != c.schema.Type {
		return fmt.Errorf("%s is not the %s that its schema requires", c.name, c.schema.Type)
	}
	if c.schema.Optional {
		at.definition++
	}
	switch v := value.(type) {
	case connect.Struct:
		return r.addFields(c, at, v...)
	case connect.Array:
		return r.addList(c, at, len(v), func(i int, at levels) error { return r.addFields(c, at, v[i]) })
	case connect.Map:
		return r.addList(c, at, len(v), func(i int, at levels) error { return r.addFields(c, at, v[i].Key, v[i].Value) })
	}
	leaf, err := c.leaf(value)
	if leaf.Kind() == parquet.ByteArray {
		r.size += len(leaf.ByteArray())
	}
	r.values = append(r.values, leaf.Level(at.repetition, at.definition, c.first))
	return err
}

func (r *row) addNulls(c *column, at levels) {
	for i := c.first; i < c.end; i++ {
		r.values = append(r.values, parquet.NullValue().Level(at.repetition, at.definition, i))
	}
}

func (r *row) addFields(c *column, at levels, values ...connect.Value) error {
	if len(values) != len(c.children) {
		return fmt.Errorf("%s does not have the fields of its schema", c.name)
	}
	for i, child := range c.children {
		if err := r.add(child, values[i], at); err != nil {
			return err
		}
	}
	return nil
}

func (r *row) addList(c *column, at levels, n int, item func(int, levels) error) error {
	if n == 0 {
		r.addNulls(c, at)
	}
	at.definition++
	at.lists++
	for i := range n {
		if err := item(i, at); err != nil {
			return err
		}
		at.repetition = at.lists
	}
	return nil
}

// leaf copies strings and bytes, which may be part of a much larger fetch.
func (c *column) leaf(value connect.Value) (leaf parquet.Value, err error) {
	switch v := value.(type) {
	case connect.Int8:
		leaf = parquet.Int32Value(int32(v))
	case connect.Int16:
		leaf = parquet.Int32Value(int32(v))
	case connect.Int32:
		leaf = parquet.Int32Value(int32(v))
	case connect.Int64:
		leaf = parquet.Int64Value(int64(v))
	case connect.Float32:
		leaf = parquet.FloatValue(float32(v))
	case connect.Float64:
		leaf = parquet.DoubleValue(float64(v))
	case connect.Bool:
		leaf = parquet.BooleanValue(bool(v))
	case connect.String:
		if leaf = parquet.ByteArrayValue([]byte(v)); !utf8.ValidString(string(v)) {
			err = fmt.Errorf("%s is a string that is not UTF-8", c.name)
		}
	case connect.Bytes:
		if c.limit != nil {
			if v.Unscaled().CmpAbs(c.limit) >= 0 {
				err = fmt.Errorf("%s has more digits than its column: give its schema a larger connect.decimal.precision", c.name)
			}
			v = connect.NewDecimal(v.Unscaled())
		}
		leaf = parquet.ByteArrayValue(bytes.Clone(v))
	}
	return leaf, err
}

func (f *parquetFormat) build(rows []row) ([]byte, error) {
	var out bytes.Buffer
	w := parquet.NewWriter(&out, rows[0].table.schema, parquet.Compression(f.codec.Codec), parquet.PageBufferSize(64<<10),
		// Version 1 pages and plain byte arrays are what every reader knows.
		parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain))
	values := make([]parquet.Row, len(rows))
	for i, r := range rows {
		values[i] = r.values
	}
	_, err := w.WriteRows(values)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
