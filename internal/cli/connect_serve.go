package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/connect/worker"
	"github.com/klamm-io/klamm/internal/version"
)

func newConnectServeCommand() *cobra.Command {
	var pairs []string
	var level string
	cmd := &cobra.Command{
		Use:   "serve WORKER_FILE [CONNECTOR_FILE...]",
		Short: "Run a worker",
		Long: `Run a worker until SIGTERM, SIGHUP or Ctrl-C, which stop its tasks and commit
their offsets. WORKER_FILE is that of a Kafka Connect worker. With a
group.id the worker is distributed, and otherwise standalone.

Each CONNECTOR_FILE holds properties or JSON. The worker creates that
connector, or gives it the file's settings if the group has it already.`,
		Example: `  klamm connect serve standalone.properties orders-sink.json
  klamm connect serve distributed.properties --override listeners=http://127.0.0.1:8084`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the worker's properties file")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			var least slog.Level
			if least.UnmarshalText([]byte(level)) != nil {
				return usagef("--log-level must be debug, info, warn or error")
			}
			overrides, err := parseKeyValues("override", pairs)
			if err != nil {
				return err
			}
			c, err := worker.ReadConfig(args[0], args[1:]...)
			if err != nil {
				return err
			}
			for _, pair := range overrides {
				c.Properties[pair.key] = pair.value
			}
			c.Plugins, c.Logger = builtinPlugins(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: least}))
			return serveConnect(cmd, c)
		},
	}
	cmd.Flags().StringArrayVar(&pairs, "override", nil, "set a `key=value` of the worker; repeat for more")
	cmd.Flags().StringVar(&level, "log-level", "info", "least `level` to log: debug, info, warn or error")
	return cmd
}

func serveConnect(cmd *cobra.Command, c worker.Config) error {
	ctx, stop := untilHangup(cmd.Context())
	defer stop()
	w, err := worker.Start(ctx, c)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop what is using it, or choose another with --override listeners=http://127.0.0.1:PORT", err)
	case err != nil && ctx.Err() != nil:
		c.Logger.Info("stopped before the worker was ready")
		return nil
	case err != nil:
		return err
	}
	// Nothing depends on the summary: a worker whose output is closed still serves.
	_ = workerSummary(c, w.URL()).write(cmd.OutOrStdout())
	err = w.Wait(ctx)
	c.Logger.Info("stopping")
	if w.Close(); err != nil {
		return fmt.Errorf("the worker has stopped: %w", err)
	}
	c.Logger.Info("stopped")
	return nil
}

func workerSummary(c worker.Config, url string) *table {
	t := &table{title: "Klamm Connect " + version.String() + " is ready"}
	t.row("  REST API", url)
	t.row("  brokers", cmp.Or(c.Properties["bootstrap.servers"], "localhost:9092"))
	if group := c.Properties["group.id"]; group != "" {
		t.row("  mode", "distributed, in group "+group)
	} else {
		t.row("  mode", "standalone, with offsets in "+c.Properties["offset.storage.file.filename"])
	}
	var names []string
	for _, connector := range c.Connectors {
		names = append(names, connector["name"])
	}
	if len(names) > 0 {
		t.row("  connectors", strings.Join(names, ", "))
	}
	return t
}
