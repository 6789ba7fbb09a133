package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
)

const (
	// Types below this OID are built in, and the same on every server.
	firstUserOID = 10000
	// maxTypeDepth limits domains over arrays over domains. A deeper type is taken as text.
	maxTypeDepth = 16
)

// relation is a table's shape.
type relation struct {
	oid          uint32
	schema, name string
	// full is whether its replica identity is the whole row.
	full    bool
	columns []attribute
	// key names the columns of its replica identity's index, or else of its primary key.
	key []string
	// outdated is whether the catalog no longer has the table, or has a key that does not fit these columns.
	outdated bool
}

type attribute struct {
	name     string
	typeOID  uint32
	modifier int32
	dataType dataType
}

// dataType is a column's type with its domains taken off.
type dataType struct {
	// name is empty unless it is built in.
	name     string
	modifier int32
	enum     bool
	labels   string
	// element is set for an array.
	element   *dataType
	delimiter byte
}

func (r relation) has(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(r.columns, func(a attribute) bool { return a.name == name })
	})
}

// describe fills in a relation's types and key. The catalog may be newer than the change that is
// being read, so a key that the stream has named stands, and the catalog only orders it.
func describe(ctx context.Context, db *session, r relation) (relation, error) {
	for i, a := range r.columns {
		var err error
		if r.columns[i].dataType, err = lookUpType(ctx, db, fmt.Sprint(a.typeOID), a.modifier, 0); err != nil {
			return r, err
		}
	}
	rows, err := db.query(ctx, `
SELECT a.attname FROM pg_class c
  LEFT JOIN LATERAL (SELECT * FROM pg_index WHERE indrelid = c.oid AND (indisprimary OR indisreplident) ORDER BY indisreplident DESC LIMIT 1) i ON true
  LEFT JOIN LATERAL unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place) ON k.place <= i.indnkeyatts
  LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
WHERE c.oid = $1 ORDER BY k.place`, fmt.Sprint(r.oid))
	var key []string
	for _, row := range rows {
		if row["attname"] != "" {
			key = append(key, row["attname"])
		}
	}
	r.outdated = len(rows) == 0 || !r.has(key)
	if !r.outdated && (r.key == nil || slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(r.key)))) {
		r.key = key
	}
	return r, err
}

func lookUpType(ctx context.Context, db *session, oid string, modifier int32, depth int) (dataType, error) {
	rows, err := db.query(ctx, `
SELECT CASE WHEN t.oid < $2 THEN typname END AS name, typtype, typbasetype, typtypmod, typelem, typdelim, typinput = 'array_in'::regproc AS is_array,
  (SELECT string_agg(enumlabel, ',' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid) AS labels
FROM pg_type t WHERE t.oid = $1`, oid, strconv.Itoa(firstUserOID))
	if err != nil || len(rows) == 0 || depth > maxTypeDepth {
		return dataType{}, err
	}
	t := rows[0]
	switch {
	case t["typtype"] == "d":
		own, err := strconv.ParseInt(t["typtypmod"], 10, 32)
		if err != nil {
			return dataType{}, err
		}
		return lookUpType(ctx, db, t["typbasetype"], int32(own), depth+1)
	case t["is_array"] == "t" && t["typdelim"] != "":
		element, err := lookUpType(ctx, db, t["typelem"], modifier, depth+1)
		return dataType{element: &element, delimiter: t["typdelim"][0]}, err
	}
	return dataType{name: t["name"], modifier: modifier, enum: t["typtype"] == "e", labels: t["labels"]}, nil
}
