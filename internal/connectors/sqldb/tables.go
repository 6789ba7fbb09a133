package sqldb

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

// taskTables is the key of a task's tables. They are JSON, since a name may hold commas and dots.
const taskTables = "task.tables"

func splitTables(ctx context.Context, env connect.Env, cfg connect.Config, maxTasks int) ([]connect.Config, error) {
	c, err := newSourceConfig(cfg)
	if err != nil || c.query != "" {
		return []connect.Config{{}}, err
	}
	db, err := c.target.open(ctx)
	if err != nil {
		return nil, err
	}
	defer db.close()
	found, err := texts(ctx, db, db.traits().tables)
	if err != nil {
		return nil, err
	}
	names, err := chooseTables(cfg, c.target.database, found)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 || len(names) < len(cfg.List("table.whitelist")) {
		env.Logger.Warn("some tables to read do not exist yet; check table.whitelist, table.types and schema.pattern", "found", names)
	}
	groups := make([][]tableName, min(maxTasks, len(names)))
	for i, name := range names {
		groups[i%len(groups)] = append(groups[i%len(groups)], name)
	}
	tasks := make([]connect.Config, len(groups))
	for i, group := range groups {
		text, _ := json.Marshal(group) // Strings cannot fail.
		// So that a table's name is never taken for a reference to a secret.
		tasks[i] = connect.Config{taskTables: strings.ReplaceAll(string(text), "$", `\u0024`)}
	}
	return tasks, nil
}

// chooseTables filters rows of schema, name and type.
func chooseTables(cfg connect.Config, database string, found [][]string) (names []tableName, err error) {
	pattern := strings.NewReplacer("%", ".*", `\\_`, "_", "_", ".").Replace(regexp.QuoteMeta(cfg["schema.pattern"]))
	schemas, err := regexp.Compile("^" + pattern + "$")
	if err != nil {
		return nil, vet.Fault("schema.pattern", "%w", err)
	}
	white, black, types := cfg.List("table.whitelist"), cfg.List("table.blacklist"), cfg.List("table.types")
	topics := map[string]tableName{}
	for _, row := range found {
		name := tableName{row[0], row[1]}
		means := func(entry string) bool {
			return entry == name.Name || entry == name.String() || entry == database+"."+name.String()
		}
		if !slices.Contains(types, row[2]) || pattern != "" && !schemas.MatchString(name.Schema) ||
			len(white) > 0 && !slices.ContainsFunc(white, means) || slices.ContainsFunc(black, means) {
			continue
		}
		if other, taken := topics[name.Name]; taken {
			return nil, vet.Fault("table.whitelist", "tables %q and %q would share a topic; name one with its schema", other, name)
		}
		topics[name.Name], names = name, append(names, name)
	}
	slices.SortFunc(names, func(a, b tableName) int { return strings.Compare(a.Name, b.Name) })
	return names, nil
}
