package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/metadata/metapb"
	"github.com/klamm-io/klamm/internal/quorum"
)

// The states of an entry. A skipped one was overtaken by another decision, and changed nothing.
const (
	entrySnapshot    = "snapshot"
	entryCommitted   = "committed"
	entryUncommitted = "uncommitted"
	entrySkipped     = "skipped"
)

func newMetadataDumpCommand(f *metadataFlags) *cobra.Command {
	var onlySnapshot bool
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Print the records of the snapshot and the log",
		Long: `Print one line a record: those of the snapshot, and then those of the entries
after it. Each has its entry's index, term and state:

  snapshot     part of the snapshot, which stands for all entries up to its index
  committed    in effect
  skipped      overtaken by another decision, and without effect
  uncommitted  not known to this copy to be committed`,
		Example: `  klamm metadata dump --data-dir /var/lib/klamm
  klamm metadata dump --controller kafka-1:9093 --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := f.read(cmd)
			if err != nil {
				return err
			}
			log.Entries = slices.DeleteFunc(log.Entries, func(e quorum.Entry) bool { return onlySnapshot || f.until != 0 && e.Index > f.until })
			out := bufio.NewWriter(cmd.OutOrStdout())
			d := metadataDump{out: out, json: f.json, names: map[string]string{}}
			err = d.run(cmd.Context(), log)
			return cmp.Or(err, out.Flush())
		},
	}
	cmd.Flags().BoolVar(&onlySnapshot, "snapshot", false, "print only the snapshot")
	return cmd
}

type metadataDump struct {
	out  io.Writer
	json bool
	// names has the topics so far by id, which is all that most records give.
	names map[string]string
}

func (d *metadataDump) run(ctx context.Context, log quorum.Log) error {
	var snapshot metapb.Snapshot
	if err := proto.Unmarshal(log.Snapshot, &snapshot); err != nil {
		return fmt.Errorf("the snapshot is damaged: %w", err)
	}
	if err := d.records(quorum.Entry{Index: log.SnapshotIndex, Term: log.SnapshotTerm}, entrySnapshot, snapshot.GetRecords()); err != nil {
		return err
	}
	// Following versions alone lets a log be dumped whose records this release cannot apply.
	version := snapshot.GetVersion()
	for _, e := range log.Entries {
		var batch metapb.Batch
		if err := proto.Unmarshal(e.Data, &batch); err != nil {
			return fmt.Errorf("entry %d is damaged: %w", e.Index, err)
		}
		state := entryCommitted
		if e.Index > log.Commit {
			state = entryUncommitted
		}
		var err error
		switch {
		case e.Note != "":
			err = d.line(e, state, "members", fields{{"change", e.Note}})
		case len(e.Data) == 0:
			err = d.line(e, state, "new_term", fields{})
		case batch.GetBasedOn() != version:
			err = d.records(e, entrySkipped, batch.GetRecords())
		default:
			version, err = e.Index, d.records(e, state, batch.GetRecords())
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (d *metadataDump) records(e quorum.Entry, state string, records []*metadata.Record) error {
	for _, r := range records {
		kind, all := recordFields(r)
		if topic := r.GetTopic(); len(topic.GetId()) == len(metadata.ID{}) {
			d.names[metadata.ID(topic.GetId()).String()] = topic.GetName()
		}
		if len(all) > 0 && all[0].name == "topic_id" {
			all = slices.Insert(all, 0, field{"topic", d.names[fmt.Sprint(all[0].value)]})
		}
		if err := d.line(e, state, kind, all); err != nil {
			return err
		}
	}
	return nil
}

func (d *metadataDump) line(e quorum.Entry, state, kind string, record fields) error {
	if d.json {
		return writeJSONLine(d.out, fields{{"index", e.Index}, {"term", e.Term}, {"state", state}, {"type", kind}, {"record", record}})
	}
	if len(record) > 0 {
		kind += " " + record.String()
	}
	_, err := fmt.Fprintf(d.out, "index %d term %d %s: %s\n", e.Index, e.Term, state, kind)
	return err
}
