package connect

import (
	"math/big"
	"slices"
	"strconv"
)

// Type is the kind of a Value, by its name in the schemas of JsonConverter.
type Type string

// The types.
const (
	TypeInt8    Type = "int8"
	TypeInt16   Type = "int16"
	TypeInt32   Type = "int32"
	TypeInt64   Type = "int64"
	TypeFloat32 Type = "float"
	TypeFloat64 Type = "double"
	TypeBool    Type = "boolean"
	TypeString  Type = "string"
	TypeBytes   Type = "bytes"
	TypeArray   Type = "array"
	TypeMap     Type = "map"
	TypeStruct  Type = "struct"
)

// The names of Kafka's logical types.
const (
	// Date is an Int32 of days since 1970.
	Date = "org.apache.kafka.connect.data.Date"
	// Time is an Int32 of milliseconds since midnight.
	Time = "org.apache.kafka.connect.data.Time"
	// Timestamp is an Int64 of milliseconds since 1970.
	Timestamp = "org.apache.kafka.connect.data.Timestamp"
	// Decimal is the Bytes of NewDecimal, and has the parameter "scale".
	Decimal = "org.apache.kafka.connect.data.Decimal"
)

// Schema describes a Value. Records of one shape should share one *Schema, since work is cached by that pointer.
type Schema struct {
	Type     Type
	Optional bool
	// Name is that of a logical type or a struct, if any.
	Name string
	// Version is 0 if there is none.
	Version    int
	Doc        string
	Default    Value
	Parameters map[string]string
	// Fields are a Struct's.
	Fields []Field
	// Keys are a Map's, and Items an Array's elements or a Map's values.
	Keys, Items *Schema
}

// Field is one of a struct's.
type Field struct {
	Name   string
	Schema *Schema
}

// Index returns the place of a field, or -1. s may be nil.
func (s *Schema) Index(field string) int {
	if s == nil {
		return -1
	}
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == field })
}

// DecimalSchema describes decimals with this many digits after the point.
func DecimalSchema(scale int) *Schema {
	return &Schema{Type: TypeBytes, Name: Decimal, Version: 1, Parameters: map[string]string{"scale": strconv.Itoa(scale)}}
}

// NewDecimal returns a decimal's digits without the point as Kafka keeps them: big-endian, in two's complement.
func NewDecimal(unscaled *big.Int) Bytes {
	magnitude := unscaled
	if unscaled.Sign() < 0 {
		magnitude = new(big.Int).Not(unscaled)
	}
	b := magnitude.FillBytes(make([]byte, magnitude.BitLen()/8+1))
	if unscaled.Sign() < 0 {
		for i := range b {
			b[i] = ^b[i]
		}
	}
	return b
}

// Unscaled undoes NewDecimal.
func (b Bytes) Unscaled() *big.Int {
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0]&0x80 != 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(len(b))*8))
	}
	return n
}
