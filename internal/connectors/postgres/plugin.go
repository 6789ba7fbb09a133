// Package postgres captures the changes of a PostgreSQL database through logical decoding,
// with the settings and the record format of Debezium's connector.
//
// A task reads a snapshot, and then the changes that were committed after it, in the order
// of their commits. From a stored position it gives exactly the changes that follow, or fails
// if the server no longer has them. The replication slot moves only to positions that the
// worker has stored. A snapshot that is cut short is taken again, after the changes since
// the first, so a row that was deleted in between is deleted downstream too.
package postgres

import (
	"context"
	"errors"
	"regexp"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

// Plugins returns the connector.
func Plugins() []connect.Plugin {
	return []connect.Plugin{connect.SourceConnector{
		Connector: connect.Connector{
			Info: connect.Info{Class: "io.debezium.connector.postgresql.PostgresConnector", Version: version.String(), Settings: settings},
			Validate: func(_ context.Context, _ connect.Env, cfg connect.Config) error {
				_, err := parseOptions(cfg)
				return err
			},
		},
		Open:        open,
		ExactlyOnce: func(connect.Config) bool { return true },
		CheckOffset: checkOffset,
	}}
}

var settings = []connect.Setting{
	{Name: "database.hostname", Required: true, Check: matching(`[\w.:%-]+`, "one host name or IP address"), Doc: "The server."},
	{Name: "database.port", Kind: connect.KindInt, Default: "5432", Check: vet.Between(1, 65535), Doc: "Its port."},
	{Name: "database.user", Required: true, Doc: "A role with REPLICATION that may read the tables."},
	{Name: "database.password", Kind: connect.KindPassword, Doc: "Its password."},
	{Name: "database.dbname", Required: true, Doc: "The database."},
	{Name: "database.sslmode", Default: "prefer", Choices: []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}, Doc: "Whether to use TLS, and what to verify."},
	{Name: "database.sslrootcert", Doc: "A PEM file of the authorities to trust."},
	{Name: "database.sslcert", Doc: "A PEM file of the client's certificate."},
	{Name: "database.sslkey", Doc: "A PEM file of the client's key."},
	{Name: "database.sslpassword", Kind: connect.KindPassword, Doc: "The password of that key."},
	{Name: "topic.prefix", Required: true, Check: matching(`[\w.-]+`, "letters, digits, dots, hyphens and underscores"), Doc: "A table's topic is PREFIX.SCHEMA.TABLE. The position is stored under it too."},
	{Name: "plugin.name", Default: "pgoutput", Choices: []string{"pgoutput"}, Doc: "The output plugin."},
	{Name: "slot.name", Default: "debezium", Check: matching(`[a-z_][a-z0-9_]{0,62}`, "up to 63 lower-case letters, digits and underscores, with no digit first"), Doc: "The replication slot, which no one else may use."},
	{Name: "publication.name", Default: "dbz_publication", Check: matching(`[^\x00]{1,63}`, "up to 63 characters"), Doc: "The publication."},
	{Name: "publication.autocreate.mode", Default: "all_tables", Choices: []string{"all_tables", "filtered", "no_tables", "disabled"}, Doc: "What a missing publication is created for."},
	{Name: "publish.via.partition.root", Kind: connect.KindBool, Default: "false", Doc: "Whether a new publication gives a partition's changes as its partitioned table's."},
	{Name: "schema.include.list", Kind: connect.KindList, Doc: "Regular expressions for the schemas to capture."},
	{Name: "schema.exclude.list", Kind: connect.KindList, Doc: "Regular expressions for the schemas to leave out."},
	{Name: "table.include.list", Kind: connect.KindList, Doc: "Regular expressions for the SCHEMA.TABLE to capture."},
	{Name: "table.exclude.list", Kind: connect.KindList, Doc: "Regular expressions for the SCHEMA.TABLE to leave out."},
	{Name: "column.include.list", Kind: connect.KindList, Doc: "Regular expressions for the SCHEMA.TABLE.COLUMN to put in values."},
	{Name: "column.exclude.list", Kind: connect.KindList, Doc: "Regular expressions for the SCHEMA.TABLE.COLUMN to leave out of values."},
	{Name: "snapshot.mode", Default: "initial", Choices: []string{"initial", "always", "no_data", "never"}, Doc: "When the tables' rows are read."},
	{Name: "skipped.operations", Kind: connect.KindList, Default: "t", Choices: []string{"c", "u", "d", "t", "none"}, Doc: "The operations that give no record."},
	{Name: "tombstones.on.delete", Kind: connect.KindBool, Default: "true", Doc: "Whether a null value follows a delete."},
	{Name: "decimal.handling.mode", Default: "precise", Choices: []string{"precise", "double", "string"}, Doc: "What numeric and money become."},
	{Name: "time.precision.mode", Default: "adaptive", Choices: []string{"adaptive", "adaptive_time_microseconds", "connect"}, Doc: "What date, time and timestamp become."},
	{Name: "interval.handling.mode", Default: "numeric", Choices: []string{"numeric", "string"}, Doc: "What interval becomes."},
	{Name: "unavailable.value.placeholder", Default: "__debezium_unavailable_value", Doc: "Stands for a large value that an update did not change. After hex: come its bytes."},
	{Name: "heartbeat.interval.ms", Kind: connect.KindInt, Default: "0", Check: vet.Between(0, 1<<31-1), Doc: "How often a heartbeat record is written, or 0."},
	{Name: "topic.heartbeat.prefix", Default: "__debezium-heartbeat", Check: matching(`[\w.-]+`, "letters, digits, dots, hyphens and underscores"), Doc: "Heartbeats go to this, a dot and topic.prefix."},
	{Name: "max.batch.size", Kind: connect.KindInt, Default: "2048", Check: vet.Between(1, 1<<16), Doc: "The records after which a poll ends."},
}

func matching(pattern, what string) func(string) error {
	whole := regexp.MustCompile("^" + pattern + "$")
	return func(value string) error {
		if !whole.MatchString(value) {
			return errors.New("must be " + what)
		}
		return nil
	}
}
