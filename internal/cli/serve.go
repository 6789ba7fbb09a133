package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/s3"
	"github.com/klamm-io/klamm/internal/version"
)

// bareHTTP gives a node without a file its HTTP side. As the first variable, it yields to every other source.
const bareHTTP = "KAFKA_KLAMM_HTTP_LISTENER=127.0.0.1:9080"

const (
	roleBroker     = "broker"
	roleController = "controller"
)

func newServeCommand() *cobra.Command {
	var pairs []string
	cmd := &cobra.Command{
		Use:   "serve [FILE]",
		Short: "Run a node",
		Long: `Run a node until SIGTERM, SIGHUP or Ctrl-C, which stop it cleanly. FILE is a
Kafka server.properties file. KAFKA_ variables override it, and flags override
both. --listen and --advertise change only the listener for clients.
There is no format step: a new cluster forms when all of its controllers have
started with empty data directories.

A stopping broker first hands its leaderships over. A second signal skips that.`,
		Example: `  klamm serve
  klamm serve --listen :9092 --advertise kafka.example.com:9092 --data-dir /var/lib/klamm
  klamm serve server.properties --override num.partitions=6`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("name at most one properties file; %q is a second", args[1])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			sources, err := serveSources(cmd, args, pairs)
			if err != nil {
				return err
			}
			settings, err := loadNodeSettings(sources)
			if err != nil {
				return err
			}
			ctx, stop := untilHangup(cmd.Context())
			defer stop()
			return serve(ctx, settings, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().String("listen", "", "`host:port` on which to accept clients (default 127.0.0.1:9092)")
	cmd.Flags().String("advertise", "", "`host:port` by which clients reach the node, if not the one it listens on")
	cmd.Flags().String("http", "", "`host:port` for the console, /metrics, /healthz and /readyz, or \"\" for none (default 127.0.0.1:9080 without FILE)")
	cmd.Flags().String("data-dir", "", "`directory` for the node's data (default ./klamm-data)")
	cmd.Flags().StringArrayVar(&pairs, "override", nil, "set a `key=value` of server.properties; repeat for more")
	return cmd
}

// untilHangup ends ctx on SIGHUP. Asking for a signal that is ignored would undo nohup.
func untilHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

func serveSources(cmd *cobra.Command, args, pairs []string) (sources config.Sources, err error) {
	switch sources.Env = os.Environ(); {
	case len(args) == 0:
		sources.Env = append([]string{bareHTTP}, sources.Env...)
	case args[0] == "":
		return sources, usagef("the file name is empty")
	default:
		if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
			return sources, usagef("%[1]s is a directory, not a properties file; to keep data there, use --data-dir %[1]s", args[0])
		}
		sources.File = args[0]
	}
	if sources.Overrides, err = parseOverrides(pairs); err != nil {
		return sources, err
	}
	if flag := cmd.Flags().Lookup("data-dir"); flag.Changed {
		sources.Overrides = append(sources.Overrides, config.Override{Key: "log.dirs", Value: flag.Value.String(), Origin: "--data-dir"})
	}
	if flag := cmd.Flags().Lookup("http"); flag.Changed {
		address := flag.Value.String()
		if err := checkHostPort("http", address); err != nil && address != "" {
			return sources, err
		}
		sources.Overrides = append(sources.Overrides, config.Override{Key: httpKey, Value: address, Origin: "--http"})
	}
	var listen, advertise listenerFlag
	if flag := cmd.Flags().Lookup("listen"); flag.Changed {
		if listen, err = parseListenerFlag(flag.Name, flag.Value.String()); err != nil {
			return sources, err
		}
	}
	if flag := cmd.Flags().Lookup("advertise"); flag.Changed {
		if advertise, err = parseListenerFlag(flag.Name, flag.Value.String()); err != nil {
			return sources, err
		}
	}
	overrides, err := listenerOverrides(sources, listen, advertise)
	sources.Overrides = append(sources.Overrides, overrides...)
	return sources, err
}

func newNodeLogger(w io.Writer, settings *config.Static, level slog.Leveler) *slog.Logger {
	if settings.Resolve(config.Dynamic{}).Broker().LogJSON {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

func serve(ctx context.Context, settings *config.Static, out, logTo io.Writer) error {
	level, broker := new(slog.LevelVar), settings.Resolve(config.Dynamic{}).Broker()
	logger := newNodeLogger(logTo, settings, level)
	manageMemory(ctx, logger, broker)
	n, err := node.Start(ctx, node.Config{Settings: settings, Logger: logger, LogLevel: level, OpenBucket: s3.Open})
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop what is using it, or choose another with --listen or --http", err)
	case errors.Is(err, context.Canceled):
		logger.Info("stopped before the node was ready")
		return nil
	case err != nil:
		return err
	}
	a := newAnnouncement(n)
	warnOfUnreachable(logger, a.Listeners)
	// Nothing depends on the announcement: a node whose output is closed still serves.
	if broker.LogJSON {
		_ = json.NewEncoder(out).Encode(a)
	} else {
		_, _ = io.WriteString(out, a.String())
	}
	select {
	case <-n.Done():
		cause := n.Err()
		_ = n.Close() // What ended the node is the error that matters.
		return fmt.Errorf("node %d has stopped: %w", a.NodeID, cause)
	case <-ctx.Done():
	}
	logger.Info("stopping")
	if err := closeNodes(ctx, n); err != nil {
		return err
	}
	logger.Info("stopped; every log is synced")
	return nil
}

// announcement is what a node says about itself once it serves.
type announcement struct {
	Version    string            `json:"version"`
	NodeID     int32             `json:"node_id"`
	ClusterID  string            `json:"cluster_id"`
	Roles      []string          `json:"roles"`
	Listeners  []announcedSocket `json:"listeners"`
	HTTP       string            `json:"http"`
	HTTPS      bool              `json:"https"`
	DataDir    string            `json:"data_dir"`
	Durability config.Durability `json:"durability"`
	// alone is set if the settings name no other node.
	alone bool
}

type announcedSocket struct {
	Listener   string `json:"name"`
	Bound      string `json:"bound"`
	Advertised string `json:"advertised"`
	Controller bool   `json:"controller"`
}

func newAnnouncement(n *node.Node) announcement {
	broker := n.Settings().Broker()
	a := announcement{
		Version: version.String(), NodeID: broker.NodeID, ClusterID: n.ClusterID(),
		HTTP: n.HTTPAddress(), HTTPS: n.HTTPHasTLS(), DataDir: strings.Join(broker.LogDirs, ","), Durability: n.Settings().Topic(nil).Durability,
	}
	if broker.IsBroker {
		a.Roles = append(a.Roles, roleBroker)
	}
	if broker.IsController {
		a.Roles = append(a.Roles, roleController)
	}
	a.alone = isAlone(broker)
	for _, address := range n.Addresses() {
		a.Listeners = append(a.Listeners, announcedSocket(address))
	}
	return a
}

func (a announcement) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Klamm %s is ready: node %d of cluster %s\n", a.Version, a.NodeID, escape(a.ClusterID))
	line := func(label, value string) { fmt.Fprintf(&text, "  %-11s %s\n", label, escape(value)) }
	if !a.alone {
		line("roles", strings.Join(a.Roles, ", "))
	}
	for _, l := range a.Listeners {
		label, where := "clients", l.Bound+" ("+l.Listener
		if l.Controller {
			label = "controller"
		}
		if l.Advertised != l.Bound {
			where += ", advertised as " + l.Advertised
		}
		line(label, where+")")
	}
	if a.HTTP != "" {
		line("console", a.consoleURL()+" (also /metrics, /healthz, /readyz)")
	}
	line("data", a.DataDir)
	switch {
	case !slices.Contains(a.Roles, roleBroker):
	case a.Durability == config.DurabilityReplicated:
		line("durability", "replicated (writes are acknowledged before they are synced: a power cut can lose them)")
	case a.Durability == config.DurabilityAuto && !a.alone:
		line("durability", "auto (acks=all writes reach every in-sync replica, and are synced first if there is only one)")
	default:
		line("durability", string(a.Durability)+" (acks=all writes are synced to disk before they are acknowledged)")
	}
	return text.String()
}

// consoleURL is one that a browser on this machine can open, which a wildcard address is not.
func (a announcement) consoleURL() string {
	scheme, address := "http://", a.HTTP
	if a.HTTPS {
		scheme = "https://"
	}
	if at, err := netip.ParseAddrPort(address); err == nil && at.Addr().IsUnspecified() {
		address = fmt.Sprintf("localhost:%d", at.Port())
	}
	return scheme + address
}
