package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/importer"
	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/metadata"
)

type importFlags struct {
	importer.Config
	out    outputFlags
	keys   keysFlag
	dryRun bool
	// properties is the path of Kafka's server.properties.
	properties string
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use: "import KAFKA_LOG_DIR... --data-dir NEW", Short: "Turn a stopped Kafka node's directories into a Klamm node",
		Long: `Copy a stopped KRaft node of Apache Kafka to a new data directory: its topics, offsets,
settings, ACLs, users, quotas, groups and transactions. Name all of its log.dirs, and its
metadata.log.dir if it has one. They are only read.

Give Kafka's server.properties too, for its defaults of retention and compaction.
Without it, records do not expire by any default until you set one.

Everything is checked first, and nothing is copied if something cannot be carried.
After an interruption, run the same command again.`,
		Example: `  klamm import /var/lib/kafka --data-dir /var/lib/klamm --server-properties /etc/kafka/server.properties
  klamm import /disk1/kafka /disk2/kafka --data-dir /var/lib/klamm --skip-topic old-events`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || slices.Contains(args, "") {
				return errors.New("name the log directories of one stopped Kafka node")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.DataDir == "" {
				return usagef("name the new directory with --data-dir")
			}
			if err := f.open(args); err != nil {
				return err
			}
			return f.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f.out.register(cmd)
	cmd.Flags().StringVar(&f.DataDir, "data-dir", "", "the new `directory`, which must be empty or missing")
	cmd.Flags().StringVar(&f.properties, "server-properties", "", "take the defaults of retention and compaction from this `file` of Kafka's")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check everything, and write nothing")
	cmd.Flags().StringSliceVar(&f.SkipTopics, "skip-topic", nil, "leave these `topics` out; repeat for more")
	cmd.Flags().StringSliceVar(&f.SkipSettings, "skip-setting", nil, "leave these `keys` out, wherever they are set; repeat for more")
	cmd.Flags().StringVar((*string)(&f.keys), "keys", "", "encrypt the new directory with this key `file`")
	return cmd
}

func (f *importFlags) open(paths []string) (err error) {
	for i, path := range paths {
		switch _, err := os.Stat(path); {
		case err != nil:
			return err
		case config.IsInside(f.DataDir, path) || config.IsInside(filepath.Dir(f.DataDir), path):
			return fmt.Errorf("%s is inside %s; choose another place", f.DataDir, path)
		case slices.ContainsFunc(paths[:i], func(earlier string) bool { return filepath.Clean(earlier) == filepath.Clean(path) }):
			return usagef("%s is named twice", path)
		}
		f.Sources = append(f.Sources, importer.Source{
			Dir:   kafkalog.Dir{FS: os.DirFS(path), Path: path},
			InUse: func() (bool, error) { return disk.HasRecordLock(filepath.Join(path, ".lock")) },
		})
	}
	if f.properties != "" {
		if f.Retention, err = config.ReadRetention(f.properties); err != nil {
			return err
		}
	}
	f.FS, f.Random = disk.OS{}, rand.Reader
	f.Keys, err = f.keys.ring()
	return err
}

func (f *importFlags) run(ctx context.Context, out, notices io.Writer) error {
	bar, verb := newProgress(notices), "checked"
	f.Progress = func(done, total int64) {
		bar.show(float64(done)/float64(max(total, 1)), fmt.Sprintf("%s %s of %s", verb, admin.Bytes(done), admin.Bytes(total)))
	}
	plan, err := importer.Check(ctx, f.Config)
	bar.clear()
	if refused, ok := errors.AsType[*importer.RefusedError](err); ok {
		return explainRefusals(notices, refused.Refusals)
	} else if err != nil {
		return err
	}
	for _, note := range plan.Notes {
		notef(notices, "Note: %s", escape(note))
	}
	f.explainDefaults(notices, plan)
	if f.dryRun && f.out.json {
		return writeJSON(out, f.result(plan))
	} else if f.dryRun {
		notef(out, "Would import %s\nNothing was written.", f.result(plan))
		return nil
	}
	if verb = "copied"; plan.Resumes {
		notef(notices, "Going on with the import that was interrupted.")
	}
	err = plan.Copy(ctx)
	if bar.clear(); errors.Is(err, context.Canceled) {
		return errors.New("the import was interrupted; run the same command to go on")
	} else if err != nil {
		return err
	}
	if f.out.json {
		notef(notices, "%s", f.advice(plan))
		return writeJSON(out, f.result(plan))
	}
	notef(out, "Imported %s\n\n%s", f.result(plan), f.advice(plan))
	return nil
}

type importResult struct {
	DryRun     bool   `json:"dry_run"`
	NodeID     int32  `json:"node_id"`
	ClusterID  string `json:"cluster_id"`
	Topics     int    `json:"topics"`
	Partitions int    `json:"partitions"`
	Bytes      int64  `json:"bytes"`
	ACLs       int    `json:"acls"`
	Users      int    `json:"users"`
	Quotas     int    `json:"quotas"`
}

func (f *importFlags) result(plan *importer.Plan) importResult {
	image := plan.Image
	return importResult{
		f.dryRun, plan.NodeID, image.ClusterID, image.TopicCount(), image.PartitionCount(), plan.Bytes,
		image.ACLs.Len(), len(image.ScramUsers()), image.Quotas.Len(),
	}
}

func (f *importFlags) explainDefaults(notices io.Writer, plan *importer.Plan) {
	if len(plan.Defaults) == 0 {
		return
	}
	var pairs []string
	for _, key := range plan.Defaults {
		pairs = append(pairs, key+"="+plan.Image.NodeConfigs(metadata.AllNodes)[key])
	}
	notef(notices, "Note: the cluster gets the defaults %s, which beat any node's file", strings.Join(pairs, " and "))
	if f.Retention == nil {
		notef(notices, "Note: without --server-properties, Kafka's retention is unknown, so these keep records from expiring, and the disk fills until you run\n"+
			"  klamm cluster config --delete-config %s", strings.Join(plan.Defaults, ","))
	}
}

func explainRefusals(notices io.Writer, refusals []importer.Refusal) error {
	flags, skippable := map[string]bool{}, true
	for _, r := range refusals {
		switch notef(notices, "Cannot carry %s", escape(r.Reason)); {
		case r.Setting != "":
			flags["--skip-setting "+r.Setting] = true
		case r.Topic != "":
			flags["--skip-topic "+r.Topic] = true
		default:
			skippable = false
		}
	}
	if !skippable {
		return errors.New("nothing was copied; mend these in Kafka first")
	}
	return fmt.Errorf("nothing was copied; mend these in Kafka, or do without them by adding %s", strings.Join(slices.Sorted(maps.Keys(flags)), " "))
}

func (r importResult) String() string {
	return fmt.Sprintf("node %d of cluster %s: %s, %s, %s, %s, %s and %s.", r.NodeID, escape(r.ClusterID),
		counted(r.Topics, "topic"), counted(r.Partitions, "partition"), admin.Bytes(r.Bytes),
		counted(r.ACLs, "ACL"), counted(r.Users, "SCRAM user"), counted(r.Quotas, "quota"))
}

func (f *importFlags) advice(plan *importer.Plan) string {
	start := "klamm serve --data-dir " + escape(f.DataDir)
	if f.keys != "" {
		start += " --override klamm.encryption.keys.file=" + escape(string(f.keys))
	}
	if f.Retention != nil {
		for _, key := range slices.Sorted(maps.Keys(f.Retention.Static)) {
			start += " --override " + key + "=" + f.Retention.Static[key]
		}
	}
	text := "Start it, and do not start Kafka's node again:\n  " + start + "\n"
	if f.Retention == nil {
		text += `
If Kafka's server.properties raised offsets.retention.minutes, log.cleaner.min.compaction.lag.ms
or log.cleaner.delete.retention.ms, give the node the same from its first start.`
	} else {
		text += "\nOnly retention and compaction were taken from server.properties; give the node the rest."
	}
	if plan.Image.ACLs.Len() > 0 {
		text += "\nThe ACLs are not enforced until you set super.users and\n  authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	}
	if plan.Image.ScramCredentialCount() > 0 {
		text += "\nThe SCRAM users need a SASL listener, with their mechanism in sasl.enabled.mechanisms."
	}
	for range plan.Image.Tokens() {
		return text + "\nThe delegation tokens need Kafka's delegation.token.secret.key."
	}
	return text
}
