package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	devDefaultNodes = 3
	devMaxNodes     = 9
	devMaxReplicas  = 3
	// The other ports keep their distance from --port, so that one flag moves
	// them all. By default, HTTP starts where serve has it.
	devControllerOffset = 100
	devHTTPOffset       = -12
	devNodePrefix       = "node-"
)

// devOwnKeys make the nodes one cluster.
var devOwnKeys = []string{
	"node.id", "broker.id", "process.roles", "log.dir", "log.dirs", listenersKey, advertisedKey, httpKey,
	"controller.listener.names", "controller.quorum.voters", "controller.quorum.bootstrap.servers",
}

// settings checks the flags against the data directory, and returns the settings of each node.
func (f *devFlags) settings(cmd *cobra.Command) ([]*config.Static, error) {
	overrides, err := f.check(cmd)
	if err != nil {
		return nil, err
	}
	existing, err := countDevNodes(f.dir)
	if err != nil {
		return nil, err
	}
	if f.nodes = cmp.Or(f.nodes, existing, devDefaultNodes); existing != 0 && existing != f.nodes {
		return nil, fmt.Errorf("%s holds a cluster of %s, which cannot become one of %d; leave out --nodes, choose another --data-dir, or delete the directory to start afresh",
			f.dir, counted(existing, "node"), f.nodes)
	}
	settings := make([]*config.Static, f.nodes)
	for i := range settings {
		if settings[i], err = config.Load(config.Sources{Overrides: append(f.nodeSettings(i), overrides...)}); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

func (f *devFlags) check(cmd *cobra.Command) ([]config.Override, error) {
	const lowestPort, highestPort = 1 - devHTTPOffset, math.MaxUint16 - devMaxNodes
	err := between("port", f.port, lowestPort, highestPort-devControllerOffset)
	if cmd.Flags().Changed("nodes") {
		err = cmp.Or(err, between("nodes", f.nodes, 1, devMaxNodes))
	}
	if !cmd.Flags().Changed("http-port") {
		f.httpPort = f.port + devHTTPOffset
	}
	if err = cmp.Or(err, between("http-port", f.httpPort, 0, highestPort)); err != nil {
		return nil, err
	}
	if f.dir == "" {
		return nil, usagef("--data-dir is empty")
	}
	overrides, err := parseOverrides(f.pairs)
	for _, o := range overrides {
		if slices.Contains(devOwnKeys, o.Key) {
			return nil, usagef("--override cannot set %s, which dev gives each node; see --port and --data-dir, or run the nodes with 'klamm serve'", o.Key)
		}
	}
	return overrides, err
}

func (f *devFlags) nodeSettings(i int) (settings []config.Override) {
	set := func(key, value string) {
		settings = append(settings, config.Override{Key: key, Value: value, Origin: "dev"})
	}
	address := func(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
	voters := make([]string, f.nodes)
	for j := range voters {
		voters[j] = fmt.Sprintf("%d@%s", j+1, address(f.port+devControllerOffset+j))
	}
	set("node.id", strconv.Itoa(i+1))
	set("log.dirs", filepath.Join(f.dir, devNodePrefix+strconv.Itoa(i+1)))
	set(listenersKey, plaintext+"://"+address(f.port+i)+",CONTROLLER://"+address(f.port+devControllerOffset+i))
	set("controller.listener.names", "CONTROLLER")
	set("controller.quorum.voters", strings.Join(voters, ","))
	if f.httpPort != 0 {
		set(httpKey, address(f.httpPort+i))
	}
	set("default.replication.factor", strconv.Itoa(min(f.nodes, devMaxReplicas)))
	if f.nodes >= devMaxReplicas {
		set(metadata.MinInSyncReplicasKey, "2")
	}
	set("controlled.shutdown.enable", "false") // All stop together, so nobody could take over.
	// Groups form at once. A member learns of a rebalance at its next heartbeat.
	set("group.initial.rebalance.delay.ms", "0")
	for _, prefix := range []string{"group.consumer.", "group.share."} {
		set(prefix+"assignment.interval.ms", "0")
		set(prefix+"heartbeat.interval.ms", "500")
		set(prefix+"min.heartbeat.interval.ms", "500")
	}
	set("klamm.log.level", "warn")
	return settings
}

// countDevNodes returns the size of the cluster in dir, or 0 if none has formed.
// Any member's log knows it, so deleting a node's directory to watch it recover works.
func countDevNodes(dir string) (int, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	count := 0
	for _, entry := range entries {
		if entry.Name() == metadata.LogName {
			return 0, fmt.Errorf("%[1]s is the data directory of a single node; run it with 'klamm serve --data-dir %[1]s', or choose another --data-dir", dir)
		}
		if !strings.HasPrefix(entry.Name(), devNodePrefix) {
			continue
		}
		// A log that cannot be read is for its node to report.
		if log, err := readMetadataLog(filepath.Join(dir, entry.Name()), ""); err == nil {
			for _, m := range log.Members {
				count = max(count, int(m.NodeID))
			}
		}
	}
	return min(count, devMaxNodes), nil
}
