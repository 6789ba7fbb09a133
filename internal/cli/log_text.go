package cli

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klamm-io/klamm/internal/record"
)

// dumpRowFormat has fixed widths, since a table would hold every row to find them.
const dumpRowFormat = "%-10v  %-15v  %-5v  %-7v  %-6v  %-5v  %-18v  %-24v  %-24v  %-3v  %v\n"

// dumpText prints for people. out keeps its first error, so checking the last
// write of a line is enough.
type dumpText struct {
	out   *bufio.Writer
	path  string
	topic string // Empty unless it is an internal one.
}

func (p *dumpText) file(path string, sizeBytes int64) error {
	if p.path != "" {
		_ = p.out.WriteByte('\n')
	}
	p.path, p.topic = path, segmentTopic(path)
	_, err := fmt.Fprintf(p.out, "%s (%d bytes)\n", escape(path), sizeBytes)
	if sizeBytes > 0 {
		_, err = fmt.Fprintf(p.out, dumpRowFormat,
			"POSITION", "OFFSETS", "COUNT", "SIZE", "CODEC", "EPOCH", "PRODUCER/EPOCH/SEQ", "BASE-TIME", "MAX-TIME", "CRC", "FLAGS")
	}
	return err
}

func (p *dumpText) batch(b segmentBatch) error {
	h, producer, crc := b.header, "-", "ok"
	if h.ProducerID() >= 0 {
		producer = fmt.Sprintf("%d/%d/%d", h.ProducerID(), h.ProducerEpoch(), h.BaseSequence())
	}
	if !b.crcOK {
		crc = "BAD"
	}
	_, err := fmt.Fprintf(p.out, dumpRowFormat, b.position, fmt.Sprintf("%d-%d", h.BaseOffset(), h.LastOffset()), h.Count(), h.Size(),
		h.Codec(), h.LeaderEpoch(), producer, dumpTime(h.BaseTimestamp()), dumpTime(h.MaxTimestamp()), crc, dumpFlags(h))
	return err
}

func (p *dumpText) record(r record.Record, control bool) error {
	_, _ = fmt.Fprintf(p.out, "  offset=%d time=%s", r.Offset, dumpTime(r.Timestamp))
	if marker := parseControlMarker(r); control && marker != nil {
		_, _ = p.out.WriteString(" control=" + marker.Type)
		if marker.CoordinatorEpoch != nil {
			_, _ = fmt.Fprintf(p.out, " coordinator-epoch=%d", *marker.CoordinatorEpoch)
			return p.out.WriteByte('\n')
		}
	}
	if !control {
		if parsed := decodeInternalRecord(p.topic, r); parsed != nil {
			_, err := fmt.Fprintln(p.out, "", parsed)
			return err
		}
	}
	p.field(" key=", r.Key)
	p.field(" value=", r.Value)
	for _, h := range r.Headers {
		p.field(" header=", []byte(h.Key))
		p.field(":", h.Value)
	}
	return p.out.WriteByte('\n')
}

// field prints content as a Go string, which keeps null, empty and "null" apart.
// It works in pieces because escaping can make content four times as long.
func (p *dumpText) field(label string, content []byte) {
	_, _ = p.out.WriteString(label)
	if content == nil {
		_, _ = p.out.WriteString("null")
		return
	}
	_ = p.out.WriteByte('"')
	for len(content) > 0 {
		n := min(len(content), 4096)
		for extra := 1; extra < utf8.UTFMax && n < len(content) && !utf8.RuneStart(content[n]); extra++ {
			n++
		}
		quoted := strconv.Quote(string(content[:n]))
		_, _ = p.out.WriteString(quoted[1 : len(quoted)-1])
		content = content[n:]
	}
	_ = p.out.WriteByte('"')
}

func (p *dumpText) damage(position int64, problem string) error {
	_, err := fmt.Fprintf(p.out, "DAMAGE %s\n", escape(describeDamage(p.path, position, problem)))
	return err
}

func (p *dumpText) remark(position int64, text string) error {
	_, err := fmt.Fprintf(p.out, "REMARK %s\n", escape(describeDamage(p.path, position, text)))
	return err
}

func dumpTime(ms int64) string {
	if ms == record.NoTimestamp {
		return "-"
	}
	t := time.UnixMilli(ms).UTC()
	if ms < 0 || t.Year() > 9999 {
		// Most likely a client's mistake with units, which the number shows best.
		return strconv.FormatInt(ms, 10)
	}
	return t.Format("2006-01-02T15:04:05.000Z")
}

func dumpFlags(h record.Batch) string {
	var flags []string
	if h.Transactional() {
		flags = append(flags, "transactional")
	}
	if h.Control() {
		flags = append(flags, "control")
	}
	if h.LogAppendTime() {
		flags = append(flags, "append-time")
	}
	if horizon := h.DeleteHorizon(); horizon != record.NoHorizon {
		flags = append(flags, "delete-horizon="+dumpTime(horizon))
	}
	if len(flags) == 0 {
		return "-"
	}
	return strings.Join(flags, ",")
}
