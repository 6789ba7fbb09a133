package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/record"
)

// dumpMaxBatchBytes bounds a batch whose records are printed, both as stored
// and decompressed. Larger batches are still listed and checked.
const dumpMaxBatchBytes = record.DefaultMaxDecompressedBytes

func newLogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "Inspect log files on disk", Example: "  klamm log dump klamm-data/orders-0"}
	cmd.AddCommand(newLogDumpCommand())
	return cmd
}

func newLogDumpCommand() *cobra.Command {
	var withRecords, asJSON bool
	var keys keysFlag
	cmd := &cobra.Command{
		Use:   "dump PATH...",
		Short: "Print and check the batches in segment files",
		Long: `Print the batches in .log segment files and check their CRCs.

Each PATH is a segment or a partition directory, written by Klamm or by Apache
Kafka. No broker is needed and nothing is changed. The segment that a running
broker is appending to may appear to have a torn tail.

Damage is reported with its file and byte position, and the dump goes on from
the next batch it can find. The exit code is 1 if there was any.

Offsets and leader epochs must not fall. A gap in the offsets is damage in a
directory that Klamm wrote, whose compaction leaves empty batches instead.
Elsewhere it is a remark, since Kafka's compaction leaves gaps.

--records decodes transaction markers, the offsets and the classic, consumer and
streams groups in __consumer_offsets, the transactions in __transaction_state, and
the state of queues in __share_group_state.

With --json, each line is an object whose "type" is "batch", "record", "damage"
or "remark". Bytes that are not UTF-8 come as {"base64":"..."}.`,
		Example: `  klamm log dump klamm-data/orders-0
  klamm log dump --records klamm-data/orders-0/00000000000000000000.log
  klamm log dump --json klamm-data/orders-* | jq 'select(.type == "damage")'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a .log file or a partition directory")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, err := findSegmentFiles(paths)
			if err != nil {
				return err
			}
			ring, err := keys.ring()
			if err != nil {
				return err
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			d := logDump{withRecords: withRecords, ring: ring, print: &dumpText{out: out}}
			if asJSON {
				d.print = newDumpJSON(out)
			}
			err = d.run(cmd.Context(), files)
			if flushErr := out.Flush(); err == nil {
				err = flushErr
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&withRecords, "records", false, "also print each record")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON lines")
	keys.register(cmd.Flags())
	return cmd
}

// findSegmentFiles replaces each directory by its segments, whose names sort by
// offset.
func findSegmentFiles(paths []string) ([]segmentFile, error) {
	var files []segmentFile
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			if isCompanion(path) || !info.Mode().IsRegular() {
				return nil, fmt.Errorf("%s is not a segment; name a .log file or a partition directory", path)
			}
			files = append(files, segmentFile{path: path})
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		before := len(files)
		gapless := slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isKlammCompanion(entry.Name()) })
		for _, entry := range entries {
			// Opening a pipe would hang, but a link may well lead to a segment.
			if filepath.Ext(entry.Name()) == ".log" && entry.Type()&^os.ModeSymlink == 0 {
				files = append(files, segmentFile{path: filepath.Join(path, entry.Name()), follows: len(files) > before, followed: true, gapless: gapless})
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s has no .log files; name a partition directory, such as %s", path, filepath.Join(path, "orders-0"))
		}
		files[len(files)-1].followed = false
	}
	return files, nil
}

// isCompanion reports whether path is one of the files that lie beside segments.
func isCompanion(path string) bool {
	return isKlammCompanion(path) ||
		slices.Contains([]string{".index", ".timeindex", ".txnindex", ".snapshot"}, filepath.Ext(path)) ||
		slices.Contains([]string{"partition.metadata", "leader-epoch-checkpoint"}, filepath.Base(path))
}

// isKlammCompanion is isCompanion for the files that Apache Kafka never writes.
func isKlammCompanion(path string) bool {
	return filepath.Ext(path) == ".idx" || slices.Contains([]string{"klamm.checkpoint", "klamm.compaction"}, filepath.Base(path))
}

// dumpPrinter is one output format.
type dumpPrinter interface {
	file(path string, sizeBytes int64) error
	batch(b segmentBatch) error
	record(r record.Record, control bool) error
	damage(position int64, problem string) error
	remark(position int64, text string) error
}

// logDump is one run of the command.
type logDump struct {
	print       dumpPrinter
	withRecords bool
	ring        *crypt.Ring // Nil without --keys.

	file        segmentFile
	order       logOrder
	damages     int
	firstDamage string
}

func (d *logDump) run(ctx context.Context, files []segmentFile) error {
	for _, f := range files {
		if err := d.dumpFile(ctx, f); err != nil {
			return err
		}
	}
	switch d.damages {
	case 0:
		return nil
	case 1:
		return errors.New(d.firstDamage)
	default:
		return fmt.Errorf("found damage in %d places; the first: %s", d.damages, d.firstDamage)
	}
}

func (d *logDump) dumpFile(ctx context.Context, f segmentFile) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	contents, err := contentsOf(file, d.ring)
	if err != nil {
		return err
	}
	d.file = f
	if err := d.print.file(f.path, contents.Size()); err != nil {
		return err
	}
	if err := d.checkFileOrder(contents.Size()); err != nil {
		return err
	}
	segment := &segmentReader{file: contents, name: f.path, sizeBytes: contents.Size()}
	return segment.walk(ctx, func(b segmentBatch) error {
		if err := d.print.batch(b); err != nil || !b.crcOK {
			return err
		}
		if err := d.checkBatchOrder(b); err != nil || !d.withRecords {
			return err
		}
		return d.dumpRecords(ctx, segment, b)
	}, d.report)
}

func (d *logDump) dumpRecords(ctx context.Context, segment *segmentReader, b segmentBatch) error {
	if b.header.Size() > dumpMaxBatchBytes {
		return d.report(b.position, fmt.Sprintf("cannot show the records of a batch over %d bytes", dumpMaxBatchBytes))
	}
	whole, err := segment.load(b)
	if err != nil {
		return err
	}
	for r, err := range whole.Records(dumpMaxBatchBytes) {
		if err != nil {
			return d.report(b.position, err.Error())
		}
		if err := errors.Join(ctx.Err(), d.print.record(r, whole.Control())); err != nil {
			return err
		}
	}
	return nil
}

func (d *logDump) report(position int64, problem string) error {
	d.order.known = false
	if d.damages++; d.damages == 1 {
		d.firstDamage = describeDamage(d.file.path, position, problem)
	}
	return d.print.damage(position, problem)
}

func describeDamage(path string, position int64, problem string) string {
	return fmt.Sprintf("%s at byte %d: %s", path, position, problem)
}
