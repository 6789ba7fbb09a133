package cli

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const outputBufferBytes = 64 << 10

// errEnough ends a read that has printed as many records as were asked for.
var errEnough = errors.New("printed enough records")

// recordPrinter prints one line a record.
type recordPrinter struct {
	out   *bufio.Writer
	limit int64 // Zero for no limit.
	count int64
	// sink is behind out. It has taken part of the printedBytes.
	sink         *countingWriter
	printedBytes int64

	json         bool
	meta         bool
	headers      bool
	keySeparator []byte // Nil to leave keys out.
	// terminal escapes records' bytes. A pipe or file gets them untouched.
	terminal bool
}

// print buffers the line for r. It returns errEnough after the last one wanted.
func (p *recordPrinter) print(r *kgo.Record) error {
	line := p.out.AvailableBuffer()
	if p.json {
		line = appendRecordJSON(line, r)
	} else {
		line = p.appendText(line, r)
	}
	p.printedBytes += int64(len(line)) + 1
	if _, err := p.out.Write(append(line, '\n')); err != nil {
		return err
	}
	if p.count++; p.count == p.limit {
		return errEnough
	}
	return nil
}

func (p *recordPrinter) appendText(line []byte, r *kgo.Record) []byte {
	if p.meta {
		line = p.appendData(line, []byte(r.Topic))
		line = fmt.Appendf(line, "\t%d\t%d\t", r.Partition, r.Offset)
		line = append(r.Timestamp.UTC().AppendFormat(line, timeLayout), '\t')
	}
	if p.headers {
		for i, header := range r.Headers {
			if i > 0 {
				line = append(line, ',')
			}
			line = append(p.appendData(line, []byte(header.Key)), '=')
			line = p.appendData(line, header.Value)
		}
		line = append(line, '\t')
	}
	if p.keySeparator != nil {
		line = append(p.appendData(line, r.Key), p.keySeparator...)
	}
	return p.appendData(line, r.Value)
}

func (p *recordPrinter) appendData(line, data []byte) []byte {
	if p.terminal {
		return append(line, escape(string(data))...)
	}
	return append(line, data...)
}
