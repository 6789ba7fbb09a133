package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/quorum"
)

// metadataFlags say which metadata log to read.
type metadataFlags struct {
	dir, file, controller string
	timeout               time.Duration
	until                 uint64
	json                  bool
	security              securityFlags
	keys                  keysFlag
}

func newMetadataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "metadata",
		Short: "Browse and dump the metadata log",
		Long: `Read the metadata log from a controller's data directory, from one copy of the
log, or from a running controller. Nothing is changed, and the node may be running.
The values of sensitive settings are hidden.`,
		Example: `  klamm metadata ls /topics
  klamm metadata cat /topics/orders/partitions/0 --data-dir /var/lib/klamm
  klamm metadata dump --controller kafka-1:9093
  klamm metadata shell`,
	}
	f := &metadataFlags{}
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.dir, "data-dir", "klamm-data", "a controller's data `directory`")
	flags.StringVar(&f.file, "file", "", "one `file` from a data directory's "+metadata.LogName)
	flags.StringVar(&f.controller, "controller", "", "`host:port` of a running controller's listener")
	flags.DurationVar(&f.timeout, "timeout", defaultTimeout, "give up when the download from --controller takes this long")
	flags.Uint64Var(&f.until, "until", 0, "read up to the entry with this `index` (default: the last)")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	f.keys.register(flags)
	f.security.register(cmd)
	cmd.AddCommand(
		newMetadataDumpCommand(f),
		f.browseCommand((*browser).list, &cobra.Command{
			Use: "ls [TREE_PATH...]", SuggestFor: []string{"list"}, Short: "List a directory of the metadata tree",
			Example: "  klamm metadata ls\n  klamm metadata ls /topics/orders/partitions",
		}),
		f.browseCommand((*browser).show, &cobra.Command{
			Use: "cat TREE_PATH...", SuggestFor: []string{"show", "get"}, Short: "Print files of the metadata tree, or all the files in a directory",
			Example: "  klamm metadata cat /brokers/1\n  klamm metadata cat '/topics/*/configs' --json",
		}),
		newMetadataShellCommand(f),
	)
	return cmd
}

func (f *metadataFlags) browseCommand(action func(*browser, []string) error, cmd *cobra.Command) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b, err := f.browse(cmd)
		if err != nil {
			return err
		}
		return action(b, args)
	}
	return cmd
}

func (f *metadataFlags) browse(cmd *cobra.Command) (*browser, error) {
	log, err := f.read(cmd)
	if err != nil {
		return nil, err
	}
	image, err := snapshotImage(log)
	if err != nil {
		return nil, err
	}
	// A copy on disk learns of a commit only with the next entry, so stopping at
	// the last that it knows of would nearly always hide the latest change.
	last := cmp.Or(f.until, lastIndex(log))
	for _, e := range log.Entries {
		if e.Index > last {
			break
		}
		if image, err = applyEntry(image, e); err != nil {
			return nil, fmt.Errorf("%w; --until %d stops before it", err, e.Index-1)
		}
	}
	if f.until == 0 && last > log.Commit && len(log.Members) > 1 {
		notef(cmd.ErrOrStderr(), "This copy does not know whether the entries after %[1]d were committed; --until %[1]d leaves them out.", log.Commit)
	}
	return &browser{root: metadataTree(image, log), dir: "/", out: cmd.OutOrStdout(), json: f.json}, nil
}

func (f *metadataFlags) read(cmd *cobra.Command) (log quorum.Log, err error) {
	given := cmd.Flags().Changed
	if err := cmp.Or(exclusive(cmd, "controller", "data-dir", "file", "keys"), exclusive(cmd, "file", "data-dir")); err != nil {
		return log, err
	}
	switch {
	case given("controller"):
		log, err = f.download(cmd.Context())
	case given("file"):
		log, err = readMetadataLog(f.file, f.keys)
	default:
		if log, err = readMetadataLog(f.dir, f.keys); err != nil && !given("data-dir") {
			err = fmt.Errorf("%w; name the log with --data-dir, --file or --controller", err)
		}
	}
	if last := lastIndex(log); err == nil && given("until") && (f.until < max(log.SnapshotIndex, 1) || f.until > last) {
		err = fmt.Errorf("--until %d is outside this log, which reaches from its snapshot at %d to %d", f.until, log.SnapshotIndex, last)
	}
	return log, err
}

func (f *metadataFlags) download(ctx context.Context) (quorum.Log, error) {
	if err := checkHostPort("controller", f.controller); err != nil {
		return quorum.Log{}, err
	}
	if f.timeout <= 0 {
		return quorum.Log{}, usagef("--timeout must be more than zero, not %s", f.timeout)
	}
	access, err := f.security.resolve(true)
	if err != nil {
		return quorum.Log{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	if err := access.tryLogin(ctx, f.controller); err != nil {
		return quorum.Log{}, err
	}
	conn, err := node.QuorumConn(f.controller, access.client)
	if err != nil {
		return quorum.Log{}, err
	}
	defer conn.Close()
	log, err := quorum.Download(ctx, conn)
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return log, fmt.Errorf("cannot read the metadata log from %s: %w", f.controller, admin.RefusalError{Code: kerr.ClusterAuthorizationFailed, Message: "that needs CLUSTER_ACTION on the cluster"})
	}
	if err != nil {
		if mismatch := access.mismatch(ctx, f.controller, err); mismatch != nil {
			return log, mismatch
		}
		return log, fmt.Errorf("cannot read the metadata log from %s: %w; --controller takes a controller's listener, which 'klamm cluster status' shows under QUORUM",
			f.controller, admin.NetworkCause(err))
	}
	return log, nil
}

// readMetadataLog takes a data directory, the log's directory in it, or one file in that.
func readMetadataLog(path string, keys keysFlag) (quorum.Log, error) {
	info, err := os.Stat(path)
	if err != nil {
		return quorum.Log{}, fmt.Errorf("cannot read %q: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return keys.readLog(path)
	}
	for _, dir := range []string{filepath.Join(path, metadata.LogName), path} {
		if exists, err := quorum.Exists(disk.OS{}, dir); err != nil || exists {
			return keys.readLog(dir)
		}
	}
	if first := filepath.Join(path, devNodePrefix+"1"); pathExists(first) {
		return quorum.Log{}, fmt.Errorf("%s holds a cluster of 'klamm dev'; name one node's directory, such as %s", path, first)
	}
	if pathExists(filepath.Join(path, metadata.LogName+"-0")) {
		return quorum.Log{}, fmt.Errorf("%s holds Apache Kafka's metadata log, whose format differs; kafka-metadata-shell.sh reads that", path)
	}
	return quorum.Log{}, fmt.Errorf("%s holds no metadata log; only controllers keep one", path)
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func lastIndex(log quorum.Log) uint64 { return log.SnapshotIndex + uint64(len(log.Entries)) }

func snapshotImage(log quorum.Log) (*metadata.Image, error) {
	if len(log.Snapshot) == 0 {
		return metadata.Empty(), nil
	}
	return metadata.DecodeSnapshot(log.Snapshot)
}

// applyEntry returns image itself if the entry changes nothing.
func applyEntry(image *metadata.Image, e quorum.Entry) (*metadata.Image, error) {
	if len(e.Data) == 0 {
		return image, nil
	}
	change, err := image.ApplyBatch(e.Index, e.Data)
	return change.Image, err
}
