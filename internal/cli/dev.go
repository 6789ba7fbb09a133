package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/s3"
	"github.com/klamm-io/klamm/internal/version"
)

type devFlags struct {
	nodes          int
	port, httpPort int
	dir            string
	pairs          []string
	json           bool
}

func newDevCommand() *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local cluster of several nodes",
		Long: `Run a cluster in one process, on loopback, until SIGTERM, SIGHUP or Ctrl-C. Each
node is a broker and a controller. Started again, it has its data.

Topics get three replicas, or one on each node if there are fewer. From three
nodes up, min.insync.replicas is 2. Consumer groups form without delay. KAFKA_
variables are not read.`,
		Example: `  klamm dev
  klamm dev --nodes 5 --port 19092 --data-dir /tmp/five
  klamm dev --override num.partitions=6`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := f.settings(cmd)
			if err != nil {
				return err
			}
			ctx, stop := untilHangup(cmd.Context())
			defer stop()
			return f.run(ctx, settings, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().IntVar(&f.nodes, "nodes", 0, "number of nodes, from 1 to 9 (default: as many as the directory holds, or 3)")
	cmd.Flags().IntVar(&f.port, "port", 9092, "first node's port for clients; the others follow it, and the controllers' are 100 higher")
	cmd.Flags().IntVar(&f.httpPort, "http-port", 0, "first node's port for the console, /metrics, /healthz and /readyz, or 0 for none (default: 12 below --port)")
	cmd.Flags().StringVar(&f.dir, "data-dir", "klamm-dev", "`directory` for the data of all nodes")
	cmd.Flags().StringArrayVar(&f.pairs, "override", nil, "set a `key=value` of server.properties on every node; repeat for more")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the addresses as one line of JSON")
	return cmd
}

// quietable is a log level that follows a node's own until the cluster stops.
// From then on each node is about to lose its peers, which is no news.
type quietable struct {
	slog.LevelVar
	stopping *atomic.Bool
}

func (q *quietable) Level() slog.Level {
	if q.stopping.Load() {
		return math.MaxInt
	}
	return q.LevelVar.Level()
}

func (f *devFlags) run(ctx context.Context, settings []*config.Static, out, logTo io.Writer) error {
	var stopping atomic.Bool
	shared := &lockedWriter{w: logTo}
	manageMemory(ctx, newNodeLogger(shared, settings[0], slog.LevelWarn), settings[0].Resolve(config.Dynamic{}).Broker())
	nodes := make([]*node.Node, len(settings))
	starting, startCtx := errgroup.WithContext(ctx)
	for i, s := range settings {
		starting.Go(func() (err error) {
			level := &quietable{stopping: &stopping}
			logger := newNodeLogger(shared, s, level).With("node", i+1)
			if nodes[i], err = node.Start(startCtx, node.Config{Settings: s, Logger: logger, LogLevel: &level.LevelVar, OpenBucket: s3.Open}); err != nil {
				stopping.Store(true)
				return fmt.Errorf("node %d: %w", i+1, err)
			}
			return nil
		})
	}
	err := starting.Wait()
	nodes = slices.DeleteFunc(nodes, func(n *node.Node) bool { return n == nil })
	if err == nil {
		err = f.announce(ctx, nodes, out)
	}
	if err == nil {
		err = awaitFailure(ctx, nodes)
	}
	stopping.Store(true)
	closeErr := closeNodes(ctx, nodes...)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop what is using it, or choose other ports with --port", err)
	case errors.Is(err, context.Canceled):
		return closeErr
	}
	return cmp.Or(err, closeErr)
}

// awaitFailure returns why the first node failed, or nil once ctx ends.
func awaitFailure(ctx context.Context, nodes []*node.Node) error {
	watching, ctx := errgroup.WithContext(ctx)
	for i, n := range nodes {
		watching.Go(func() error {
			select {
			case <-n.Done():
				return fmt.Errorf("node %d has stopped: %w", i+1, n.Err())
			case <-ctx.Done():
				return nil
			}
		})
	}
	return watching.Wait()
}

type devAnnouncement struct {
	Brokers string         `json:"brokers"`
	Nodes   []announcement `json:"nodes"`
}

// announce waits until every node knows all the others, so that the first topic can have all its replicas.
func (f *devFlags) announce(ctx context.Context, nodes []*node.Node, out io.Writer) error {
	var all devAnnouncement
	var brokers []string
	addresses := newTable("NODE", "CLIENTS", "CONTROLLER", "HTTP", "DATA")
	for _, n := range nodes {
		if _, err := n.Await(ctx, func(image *metadata.Image) bool {
			return !slices.ContainsFunc(nodes, func(n *node.Node) bool { return !image.Broker(n.Settings().Broker().NodeID).Active() })
		}); err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		a := newAnnouncement(n)
		all.Nodes, brokers = append(all.Nodes, a), append(brokers, a.Listeners[0].Advertised)
		addresses.row(strconv.Itoa(int(a.NodeID)), a.Listeners[0].Advertised, a.Listeners[1].Advertised, a.HTTP, a.DataDir)
	}
	all.Brokers = strings.Join(brokers, ",")
	// Nothing depends on the announcement: a cluster whose output is closed still serves.
	if f.json {
		_ = writeJSONLine(out, all)
		return nil
	}
	notef(out, "Klamm %s is ready: cluster %s of %s\n", version.String(), escape(nodes[0].ClusterID()), counted(len(nodes), "node"))
	addresses.dropIfEmpty("HTTP")
	_ = addresses.write(out)
	if first := all.Nodes[0]; first.HTTP != "" {
		notef(out, "\nThe console is at %s.", first.consoleURL())
	}
	notef(out, "\nClients connect to %s. Ctrl-C stops the cluster and keeps its data.", all.Brokers)
	return nil
}
