package connect

// Value is one of the types below, or nil for a null. A logical type has the Value of
// its schema's Type: a timestamp is an Int64, and a decimal is Bytes.
type Value interface {
	Type() Type
	sealed()
}

// The values of each Type.
type (
	// Int8 is a Value.
	Int8 int8
	// Int16 is a Value.
	Int16 int16
	// Int32 is a Value.
	Int32 int32
	// Int64 is a Value.
	Int64 int64
	// Float32 is a Value.
	Float32 float32
	// Float64 is a Value.
	Float64 float64
	// Bool is a Value.
	Bool bool
	// String is a Value.
	String string
	// Bytes is a Value.
	Bytes []byte
	// Array is a Value.
	Array []Value
	// Map is a Value, which keeps its order. Without a schema, an object is a Map with String keys.
	Map []Entry
	// Struct has a Value for each of its schema's Fields, in their order. It needs that schema.
	Struct []Value
)

// Entry is one key of a Map.
type Entry struct{ Key, Value Value }

// Get returns the value under a String key, or nil.
func (m Map) Get(key string) (_ Value, found bool) {
	for _, e := range m {
		if name, ok := e.Key.(String); ok && string(name) == key {
			return e.Value, true
		}
	}
	return nil, false
}

// Data is a value with its schema, which is nil if it has none. The zero Data is a null.
type Data struct {
	Schema *Schema
	Value  Value
}

// Field returns a field of a Struct, or the value under a key of a Map.
func (d Data) Field(name string) (_ Data, found bool) {
	switch v := d.Value.(type) {
	case Struct:
		if i := d.Schema.Index(name); i >= 0 && i < len(v) {
			return Data{d.Schema.Fields[i].Schema, v[i]}, true
		}
	case Map:
		field := Data{}
		if field.Value, found = v.Get(name); found && d.Schema != nil {
			field.Schema = d.Schema.Items
		}
		return field, found
	}
	return Data{}, false
}

// Type implements Value.
func (Int8) Type() Type { return TypeInt8 }
func (Int8) sealed()    {}

// Type implements Value.
func (Int16) Type() Type { return TypeInt16 }
func (Int16) sealed()    {}

// Type implements Value.
func (Int32) Type() Type { return TypeInt32 }
func (Int32) sealed()    {}

// Type implements Value.
func (Int64) Type() Type { return TypeInt64 }
func (Int64) sealed()    {}

// Type implements Value.
func (Float32) Type() Type { return TypeFloat32 }
func (Float32) sealed()    {}

// Type implements Value.
func (Float64) Type() Type { return TypeFloat64 }
func (Float64) sealed()    {}

// Type implements Value.
func (Bool) Type() Type { return TypeBool }
func (Bool) sealed()    {}

// Type implements Value.
func (String) Type() Type { return TypeString }
func (String) sealed()    {}

// Type implements Value.
func (Bytes) Type() Type { return TypeBytes }
func (Bytes) sealed()    {}

// Type implements Value.
func (Array) Type() Type { return TypeArray }
func (Array) sealed()    {}

// Type implements Value.
func (Map) Type() Type { return TypeMap }
func (Map) sealed()    {}

// Type implements Value.
func (Struct) Type() Type { return TypeStruct }
func (Struct) sealed()    {}
