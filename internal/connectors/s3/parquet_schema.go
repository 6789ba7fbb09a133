package s3

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/klamm-io/klamm/connect"
)

const (
	maxDepth     = 32
	maxColumns   = 10_000
	maxPrecision = 1000
)

// table is a Connect schema as Parquet has it.
type table struct {
	root   *column
	schema *parquet.Schema
	shape  string
	leaves int
}

// column is a node of a table. Its leaves are those from first to before end.
type column struct {
	name       string
	schema     *connect.Schema
	children   []*column
	first, end int
	// limit is the least number that is too large for a decimal.
	limit *big.Int
}

// orderedGroup keeps a struct's fields in their order, where parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// newTable puts a schema that is not a struct's in a column called value.
func newTable(s *connect.Schema) (*table, error) {
	top := connect.Schema{Type: connect.TypeStruct, Fields: s.Fields}
	if s.Type != connect.TypeStruct {
		top.Fields = []connect.Field{{Name: "value", Schema: s}}
	}
	t := &table{}
	root, node, err := t.column("the value", &top, 0)
	if err != nil {
		return nil, err
	}
	t.root, t.schema = root, parquet.NewSchema("record", node)
	t.shape = t.schema.String()
	return t, nil
}

func (t *table) column(name string, s *connect.Schema, depth int) (c *column, node parquet.Node, err error) {
	if s == nil {
		return nil, nil, fmt.Errorf("%s has no schema", name)
	} else if depth > maxDepth || t.leaves >= maxColumns {
		return nil, nil, fmt.Errorf("the schema is nested more than %d deep, or has more than %d columns", maxDepth, maxColumns)
	}
	c = &column{name: name, schema: s, first: t.leaves}
	var fields []connect.Field
	switch s.Type {
	case connect.TypeStruct:
		fields = s.Fields
	case connect.TypeArray:
		fields = []connect.Field{{Name: "an item of " + name, Schema: s.Items}}
	case connect.TypeMap:
		fields = []connect.Field{{Name: "a key of " + name}, {Name: "a value of " + name, Schema: s.Items}}
		if s.Keys != nil {
			key := *s.Keys
			key.Optional, fields[0].Schema = false, &key
		}
	default:
	}
	nodes := make([]parquet.Node, len(fields))
	c.children = make([]*column, len(fields))
	for i, f := range fields {
		if c.children[i], nodes[i], err = t.column(f.Name, f.Schema, depth+1); err != nil {
			return nil, nil, err
		}
	}
	switch s.Type {
	case connect.TypeStruct:
		node, err = structNode(fields, nodes)
	case connect.TypeArray:
		node = parquet.List(nodes[0])
	case connect.TypeMap:
		node = parquet.Map(nodes[0], nodes[1])
	default:
		node, err = c.leafNode()
		t.leaves++
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	if c.end = t.leaves; s.Optional {
		node = parquet.Optional(node)
	}
	return c, node, nil
}

func structNode(fields []connect.Field, nodes []parquet.Node) (parquet.Node, error) {
	g := orderedGroup{Group: parquet.Group{}}
	for i, f := range fields {
		g.Group[f.Name] = nodes[i]
		g.fields = append(g.fields, parquet.Group{f.Name: nodes[i]}.Fields()...)
	}
	if len(fields) == 0 || len(g.Group) != len(fields) {
		return nil, errors.New("a struct in Parquet must have fields, each with a name of its own")
	}
	return g, nil
}

func (c *column) leafNode() (parquet.Node, error) {
	type logical struct {
		kind connect.Type
		name string
	}
	switch (logical{c.schema.Type, c.schema.Name}) {
	case logical{connect.TypeInt32, connect.Date}:
		return parquet.Date(), nil
	case logical{connect.TypeInt32, connect.Time}:
		return parquet.Time(parquet.Millisecond), nil
	case logical{connect.TypeInt64, connect.Timestamp}:
		return parquet.Timestamp(parquet.Millisecond), nil
	case logical{connect.TypeBytes, connect.Decimal}:
		return c.decimalNode()
	}
	if node := plainNodes[c.schema.Type]; node != nil {
		return node, nil
	}
	return nil, fmt.Errorf("the type %q is unknown", c.schema.Type)
}

var plainNodes = map[connect.Type]parquet.Node{
	connect.TypeInt8: parquet.Int(8), connect.TypeInt16: parquet.Int(16), connect.TypeInt32: parquet.Int(32), connect.TypeInt64: parquet.Int(64),
	connect.TypeFloat32: parquet.Leaf(parquet.FloatType), connect.TypeFloat64: parquet.Leaf(parquet.DoubleType),
	connect.TypeBool: parquet.Leaf(parquet.BooleanType), connect.TypeString: parquet.String(), connect.TypeBytes: parquet.Leaf(parquet.ByteArrayType),
}

// decimalNode assumes 38 digits if the schema does not say, which is the most that many readers take.
func (c *column) decimalNode() (parquet.Node, error) {
	scale, scaleErr := strconv.Atoi(c.schema.Parameters["scale"])
	precision, err := strconv.Atoi(cmp.Or(c.schema.Parameters["connect.decimal.precision"], strconv.Itoa(max(38, scale))))
	if scaleErr != nil || err != nil || scale < 0 || precision < max(scale, 1) || precision > maxPrecision {
		return nil, fmt.Errorf("a decimal in Parquet must have a precision from 1 to %d, and a scale from 0 to that", maxPrecision)
	}
	c.limit = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
	return parquet.Decimal(scale, precision, parquet.ByteArrayType), nil
}
