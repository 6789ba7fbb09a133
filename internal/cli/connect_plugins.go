package cli

import (
	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/file"
	"github.com/klamm-io/klamm/internal/connectors/httpsink"
	"github.com/klamm-io/klamm/internal/connectors/mirror"
	"github.com/klamm-io/klamm/internal/connectors/postgres"
	"github.com/klamm-io/klamm/internal/connectors/s3"
	"github.com/klamm-io/klamm/internal/connectors/sqldb"
)

// builtinPlugins are the connectors that this binary has. Only here are they linked in.
// Each adds: plugins = append(plugins, NAME.Plugins()...)
func builtinPlugins() (plugins []connect.Plugin) {
	// Files.
	plugins = append(plugins, file.Plugins()...)

	// PostgreSQL change capture.
	plugins = append(plugins, postgres.Plugins()...)

	// SQL.
	plugins = append(plugins, sqldb.Plugins()...)

	// S3.
	plugins = append(plugins, s3.Plugins()...)

	// HTTP.
	plugins = append(plugins, httpsink.Plugins()...)

	// Mirror.
	plugins = append(plugins, mirror.Plugins()...)

	return plugins
}
