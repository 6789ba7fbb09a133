// Package convert turns keys, values and headers into the bytes of a record and back, as Kafka's converters do.
//
// A Converter is for one goroutine. Nil bytes are a null. Whatever the bytes or the data, a fault is an error
// and never a panic or a changed value, and an error quotes no value. Decoded Bytes may share the input.
package convert

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/version"
)

// Converter is the format of a key, value or header.
type Converter interface {
	Encode(topic string, d connect.Data) ([]byte, error)
	Decode(topic string, b []byte) (connect.Data, error)
}

// Class is a kind of Converter.
type Class struct {
	connect.Info
	// HeadersOnly is set if it is not for keys and values.
	HeadersOnly bool
	// New takes checked settings, with their defaults.
	New func(connect.Config) (Converter, error)
}

// Classes returns all converters.
func Classes() []Class {
	class := func(name string, c Converter, settings ...connect.Setting) Class {
		return Class{
			Info: connect.Info{Class: "org.apache.kafka.connect." + name, Version: version.String(), Settings: settings},
			New:  func(connect.Config) (Converter, error) { return c, nil },
		}
	}
	json := class("json.JsonConverter", nil, jsonSettings...)
	json.New = newJSON
	header := class("storage.SimpleHeaderConverter", headerConverter{})
	header.HeadersOnly = true
	return []Class{
		json, header,
		class("storage.StringConverter", stringConverter{}, connect.Setting{Name: "converter.encoding", Default: "UTF-8", Choices: []string{"UTF-8", "UTF8"}, Doc: "The encoding of text."}),
		class("converters.ByteArrayConverter", bytesConverter{}),
		class("converters.BooleanConverter", fixedConverter{connect.TypeBool, 1}),
		class("converters.ShortConverter", fixedConverter{connect.TypeInt16, 2}),
		class("converters.IntegerConverter", fixedConverter{connect.TypeInt32, 4}),
		class("converters.LongConverter", fixedConverter{connect.TypeInt64, 8}),
		class("converters.FloatConverter", fixedConverter{connect.TypeFloat32, 4}),
		class("converters.DoubleConverter", fixedConverter{connect.TypeFloat64, 8}),
	}
}

var plainSchemas, optionalSchemas = schemasOfTypes(false), schemasOfTypes(true)

func schemasOfTypes(optional bool) map[connect.Type]*connect.Schema {
	all := map[connect.Type]*connect.Schema{}
	for _, t := range []connect.Type{
		connect.TypeInt8, connect.TypeInt16, connect.TypeInt32, connect.TypeInt64, connect.TypeFloat32,
		connect.TypeFloat64, connect.TypeBool, connect.TypeString, connect.TypeBytes,
	} {
		all[t] = &connect.Schema{Type: t, Optional: optional}
	}
	return all
}

type stringConverter struct{}

func (stringConverter) Encode(_ string, d connect.Data) ([]byte, error) {
	if d.Value == nil {
		return nil, nil
	}
	return appendText([]byte{}, d.Schema, d.Value, 0)
}

func (stringConverter) Decode(_ string, b []byte) (connect.Data, error) {
	d := connect.Data{Schema: optionalSchemas[connect.TypeString]}
	if b != nil {
		d.Value = connect.String(b)
	}
	return d, nil
}

type bytesConverter struct{}

func (bytesConverter) Encode(_ string, d connect.Data) ([]byte, error) {
	switch v := d.Value.(type) {
	case nil:
		return nil, nil
	case connect.Bytes:
		if v == nil {
			return []byte{}, nil
		}
		return v, nil
	}
	return nil, fmt.Errorf("ByteArrayConverter takes bytes, not %s; choose another converter", d.Value.Type())
}

func (bytesConverter) Decode(_ string, b []byte) (connect.Data, error) {
	d := connect.Data{Schema: optionalSchemas[connect.TypeBytes]}
	if b != nil {
		d.Value = connect.Bytes(b)
	}
	return d, nil
}

// fixedConverter has a number or boolean as big-endian bytes.
type fixedConverter struct {
	of   connect.Type
	size int
}

func (c fixedConverter) Encode(_ string, d connect.Data) ([]byte, error) {
	if d.Value == nil {
		return nil, nil
	}
	if d.Value.Type() != c.of {
		return nil, fmt.Errorf("this converter takes %s, not %s", c.of, d.Value.Type())
	}
	return binary.Append(nil, binary.BigEndian, d.Value)
}

//nolint:gosec // The bits are those of a signed number of this size.
func (c fixedConverter) Decode(_ string, b []byte) (connect.Data, error) {
	d := connect.Data{Schema: optionalSchemas[c.of]}
	switch {
	case b == nil:
	case len(b) != c.size:
		return connect.Data{}, fmt.Errorf("a %s has %d bytes, not %d", c.of, c.size, len(b))
	case c.of == connect.TypeInt16:
		d.Value = connect.Int16(binary.BigEndian.Uint16(b))
	case c.of == connect.TypeInt32:
		d.Value = connect.Int32(binary.BigEndian.Uint32(b))
	case c.of == connect.TypeInt64:
		d.Value = connect.Int64(binary.BigEndian.Uint64(b))
	case c.of == connect.TypeFloat32:
		d.Value = connect.Float32(math.Float32frombits(binary.BigEndian.Uint32(b)))
	case c.of == connect.TypeFloat64:
		d.Value = connect.Float64(math.Float64frombits(binary.BigEndian.Uint64(b)))
	case b[0] > 1:
		return connect.Data{}, fmt.Errorf("a %s is the byte 0 or 1", c.of)
	default:
		d.Value = connect.Bool(b[0] == 1)
	}
	return d, nil
}
