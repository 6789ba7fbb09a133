package cli

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// segmentFile is a file to dump, with what its directory says of it.
type segmentFile struct {
	path string
	// follows and followed are set if it has such neighbours in a directory that was named.
	follows, followed bool
	// gapless is set if Klamm wrote that directory. Its compaction, unlike
	// Kafka's, covers what it removes with empty batches.
	gapless bool
}

// baseOffset returns the offset in the file's name. A renamed copy has none.
func (f segmentFile) baseOffset() (base int64, ok bool) {
	const offsetDigits = 20
	digits := strings.TrimSuffix(filepath.Base(f.path), ".log")
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), err == nil && len(digits) == offsetDigits
}

// logOrder is what the next batch must agree with. No CRC covers offsets, leader
// epochs or the set of files, so only their order shows damage to them.
type logOrder struct {
	// next is the offset that is due. Damage makes it unknown, so that the
	// offsets lost in it are not reported again as a gap.
	next  int64
	known bool
	epoch int32
}

// checkFileOrder compares a segment's name with the end of the one before.
func (d *logDump) checkFileOrder(sizeBytes int64) (err error) {
	if !d.file.follows {
		d.order = logOrder{}
	}
	base, named := d.file.baseOffset()
	switch {
	case !named || !d.order.known:
	case base > d.order.next:
		err = d.reportGap(0, fmt.Sprintf("no segment holds offsets %d-%d, before this one", d.order.next, base-1))
	case base < d.order.next:
		err = d.report(0, fmt.Sprintf("the segment is named for offset %d, but the one before ends at %d", base, d.order.next-1))
	}
	d.order.next, d.order.known = base, named
	if err == nil && named && sizeBytes == 0 && d.file.followed {
		d.order.known = false
		return d.reportGap(0, "the segment is empty, but is not the last")
	}
	return err
}

// checkBatchOrder takes a batch whose CRC matches. Offsets that fall within a
// segment are left to segmentReader.
func (d *logDump) checkBatchOrder(b segmentBatch) (err error) {
	base, first := b.header.BaseOffset(), b.position == 0
	switch {
	case !d.order.known:
	case first && base < d.order.next:
		err = d.report(0, fmt.Sprintf("the first batch starts at offset %d, below the %d in the file's name", base, d.order.next))
	// In a compacted segment, nearly every batch could earn a remark.
	case base > d.order.next && (first || d.file.gapless):
		err = d.reportGap(b.position, fmt.Sprintf("offsets %d-%d are missing before this batch", d.order.next, base-1))
	}
	// A negative epoch stands for none.
	if epoch := b.header.LeaderEpoch(); err == nil && epoch >= 0 {
		if epoch < d.order.epoch {
			err = d.report(b.position, fmt.Sprintf("the leader epoch falls from %d to %d", d.order.epoch, epoch))
		}
		d.order.epoch = epoch
	}
	d.order.next, d.order.known = b.header.NextOffset(), true
	return err
}

func (d *logDump) reportGap(position int64, problem string) error {
	if d.file.gapless {
		return d.report(position, problem)
	}
	return d.print.remark(position, problem+"; that is normal if Apache Kafka compacted the log")
}
