package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// userTable is a table that a publication can have.
type userTable struct {
	oid, schema, name      string
	partitioned, published bool
	// identity is whether it has a replica identity.
	identity bool
	// ancestors are the partitioned tables above it.
	ancestors []string
}

func listTables(ctx context.Context, db *session, publication string) ([]userTable, error) {
	rows, err := db.query(ctx, `
SELECT c.oid, n.nspname, c.relname, c.relkind, p.tablename IS NOT NULL AS published,
  c.relreplident = 'f' OR EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
    AND (c.relreplident = 'd' AND i.indisprimary OR c.relreplident = 'i' AND i.indisreplident)) AS identity,
  (SELECT string_agg(relid::oid::text, ' ') FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid) AS ancestors
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_publication_tables p ON p.pubname = $1 AND p.schemaname = n.nspname AND p.tablename = c.relname
WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND c.oid >= 16384 ORDER BY 2, 3`, publication)
	tables := make([]userTable, len(rows))
	for i, r := range rows {
		tables[i] = userTable{
			oid: r["oid"], schema: r["nspname"], name: r["relname"], partitioned: r["relkind"] == "p",
			published: r["published"] == "t", identity: r["identity"] == "t", ancestors: strings.Fields(r["ancestors"]),
		}
	}
	return tables, err
}

// preparePublication creates or extends the publication as the config says.
func preparePublication(ctx context.Context, db *session, o *options, logger *slog.Logger) error {
	name := o.Config["publication.name"]
	found, err := db.query(ctx, `SELECT pubviaroot, pubinsert AND pubupdate AND pubdelete AS whole FROM pg_publication WHERE pubname = $1`, name)
	if err != nil {
		return err
	}
	exists, viaRoot := len(found) > 0, o.Bool("publish.via.partition.root")
	if exists {
		if viaRoot && found[0]["pubviaroot"] != "t" {
			return fmt.Errorf("publish.via.partition.root is true, but the publication exists without it: run ALTER PUBLICATION %s SET (publish_via_partition_root = true)", identifier(name))
		}
		if viaRoot = found[0]["pubviaroot"] == "t"; found[0]["whole"] != "t" {
			logger.Warn("the publication leaves out inserts, updates or deletes", "publication", name)
		}
	}
	tables, err := listTables(ctx, db, name)
	if err != nil {
		return err
	}
	if err := checkPartitions(o, tables, viaRoot); err != nil {
		return err
	}
	statement, err := publicationStatement(o, tables, exists, viaRoot)
	if err != nil {
		return err
	}
	if statement != "" {
		if err := db.exec(ctx, statement); err != nil {
			return fmt.Errorf("setting up the publication %s: %w", name, err)
		}
		logger.Warn("set up the publication; if a table in it has no primary key or replica identity, PostgreSQL now refuses its updates and deletes", "statement", statement)
		if tables, err = listTables(ctx, db, name); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(tables, func(t userTable) bool { return t.published && o.captures(t.schema, t.name) }) {
		logger.Warn("no table of the publication passes the include and exclude lists", "publication", name)
	}
	return nil
}

// checkPartitions refuses lists that name a partitioned table whose changes come under other names.
func checkPartitions(o *options, tables []userTable, viaRoot bool) error {
	if viaRoot || o.tables.include == nil {
		return nil
	}
	for _, root := range tables {
		if !root.partitioned || !o.captures(root.schema, root.name) {
			continue
		}
		if !slices.ContainsFunc(tables, func(t userTable) bool { return slices.Contains(t.ancestors, root.oid) && o.captures(t.schema, t.name) }) {
			return fmt.Errorf("table.include.list has the partitioned table %s.%s but none of its partitions: include them, or set publish.via.partition.root=true", root.schema, root.name)
		}
	}
	return nil
}

// publicationStatement returns "" if there is nothing to do. It never takes a table out, since others may use the publication.
func publicationStatement(o *options, tables []userTable, exists, viaRoot bool) (string, error) {
	name, mode := identifier(o.Config["publication.name"]), o.Config["publication.autocreate.mode"]
	switch {
	case exists && mode != "filtered":
		return "", nil
	case mode == "disabled":
		return "", fmt.Errorf("the publication %s does not exist: create it, or change publication.autocreate.mode", name)
	}
	published, added := map[string]bool{}, map[string]bool{}
	for _, t := range tables {
		published[t.oid] = t.published
	}
	var list, endangered []string
	for _, t := range tables {
		covered := t.published || slices.ContainsFunc(t.ancestors, func(oid string) bool { return published[oid] })
		if mode == "all_tables" || mode == "filtered" && !covered && o.captures(t.schema, t.name) && (viaRoot || !t.partitioned) {
			added[t.oid], list = true, append(list, "ONLY "+identifier(t.schema, t.name))
		}
	}
	for _, t := range tables {
		if !t.partitioned && !t.identity && (added[t.oid] || slices.ContainsFunc(t.ancestors, func(oid string) bool { return added[oid] })) {
			endangered = append(endangered, t.schema+"."+t.name)
		}
	}
	if len(endangered) > 0 {
		return "", fmt.Errorf("publishing would make PostgreSQL refuse UPDATE and DELETE in the tables that have no replica identity (%d: %s): "+
			"give each a primary key or REPLICA IDENTITY FULL, leave them out with publication.autocreate.mode=filtered and table.include.list, "+
			"or create the publication %s yourself", len(endangered), strings.Join(endangered[:min(len(endangered), 20)], ", "), name)
	}
	what := ""
	switch {
	case exists && list == nil:
		return "", nil
	case exists:
		return "ALTER PUBLICATION " + name + " ADD TABLE " + strings.Join(list, ", "), nil
	case mode == "all_tables":
		what = " FOR ALL TABLES"
	case list != nil:
		what = " FOR TABLE " + strings.Join(list, ", ")
	case mode == "filtered":
		return "", fmt.Errorf("no table passes the include and exclude lists, so the publication %s would be empty: check table.include.list, whose patterns match SCHEMA.TABLE", name)
	}
	return fmt.Sprintf("CREATE PUBLICATION %s%s WITH (publish_via_partition_root = %t)", name, what, viaRoot), nil
}
