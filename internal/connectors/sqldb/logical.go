package sqldb

import (
	"cmp"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// logicalType is what a schema's name means.
type logicalType struct {
	kind kind
	// unit is what a number counts.
	unit time.Duration
}

var logicalTypes = map[string]logicalType{
	connect.Date: {kind: kindDate}, debeziumTime + "Date": {kind: kindDate},
	connect.Time: {kindTime, time.Millisecond}, debeziumTime + "Time": {kindTime, time.Millisecond},
	debeziumTime + "MicroTime": {kindTime, time.Microsecond}, debeziumTime + "NanoTime": {kindTime, time.Nanosecond},
	connect.Timestamp: {kindTimestamp, time.Millisecond}, debeziumTime + "Timestamp": {kindTimestamp, time.Millisecond},
	debeziumTime + "MicroTimestamp": {kindTimestamp, time.Microsecond}, debeziumTime + "NanoTimestamp": {kindTimestamp, time.Nanosecond},
	debeziumTime + "ZonedTimestamp": {kind: kindInstant}, debeziumTime + "ZonedTime": {kind: kindZonedTime},
	debeziumTime + "MicroDuration": {kindInterval, time.Microsecond},
	connect.Decimal:                {kind: kindDecimal}, variableDecimal: {kind: kindDecimal},
	"io.debezium.data.Json": {kind: kindJSON}, "io.debezium.data.Uuid": {kind: kindUUID}, "io.debezium.data.Bits": {kind: kindBits},
}

var plainKinds = map[connect.Type]kind{
	connect.TypeBool: kindBool, connect.TypeInt8: kindInt8, connect.TypeInt16: kindInt16, connect.TypeInt32: kindInt32, connect.TypeInt64: kindInt64,
	connect.TypeFloat32: kindFloat32, connect.TypeFloat64: kindFloat64, connect.TypeString: kindText, connect.TypeBytes: kindBytes,
	connect.TypeArray: kindJSON, connect.TypeMap: kindJSON, connect.TypeStruct: kindJSON,
}

func logicalOf(s *connect.Schema) logicalType {
	if s == nil {
		return logicalType{}
	}
	return logicalTypes[s.Name]
}

// columnFor returns the column that holds a schema's values.
func columnFor(name string, s *connect.Schema) column {
	c := column{name: name, kind: cmp.Or(logicalOf(s).kind, plainKinds[s.Type]), scale: anyScale}
	if scale, err := strconv.Atoi(s.Parameters["scale"]); err == nil {
		c.scale = scale
	}
	if s.Type == connect.TypeArray && s.Items != nil && s.Items.Type != connect.TypeArray {
		if item := columnFor("", s.Items).kind; item != kindJSON {
			c.kind, c.item = kindArray, item
		}
	}
	return c
}
