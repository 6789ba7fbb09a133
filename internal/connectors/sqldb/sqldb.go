// Package sqldb is the SQL sink and source for PostgreSQL, MySQL and MariaDB, with the settings
// of Confluent's JDBC connectors.
//
// Values are always bound and names always quoted. The sink commits each Put as one transaction,
// so it holds nothing between calls. The source streams each query, and moves its position only
// past rows of which no equal one is still to come.
package sqldb

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files for db.timezone.

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

// Plugins returns the sink and the source.
func Plugins() []connect.Plugin { return []connect.Plugin{sinkConnector(), sourceConnector()} }

func connectionSettings() []connect.Setting {
	return []connect.Setting{
		// A password, since a URL may hold one. Validate parses it, because the worker hides why a password fails a Check.
		{Name: "connection.url", Kind: connect.KindPassword, Required: true, Doc: "A jdbc:postgresql://, jdbc:mysql:// or jdbc:mariadb:// URL."},
		{Name: "connection.user", Doc: "The database's user."},
		{Name: "connection.password", Kind: connect.KindPassword, Doc: "That user's password."},
		{Name: "db.timezone", Default: "UTC", Doc: "The time zone of timestamp columns that have none.",
			Check: func(zone string) error { _, err := time.LoadLocation(zone); return err }},
		{Name: "dialect.name", Choices: []string{"PostgreSqlDatabaseDialect", "MySqlDatabaseDialect"}, Doc: "If set, it must agree with the URL."},
		{Name: "quote.sql.identifiers", Default: "always", Choices: []string{"always"}, Doc: "Names are always quoted."},
	}
}

// refuseUnsupported finds settings of the Java connectors that these do not support, unless they have the default given here.
func refuseUnsupported(cfg connect.Config, defaults map[string]string) error {
	var faults []error
	for name, usual := range defaults {
		if value := strings.TrimSpace(cfg[name]); value != "" && !strings.EqualFold(value, usual) {
			faults = append(faults, vet.Fault(name, "is not supported; remove it"))
		}
	}
	return errors.Join(faults...)
}
