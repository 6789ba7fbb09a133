package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

const outputBufferBytes = 64 << 10

// errEnough ends a read that has printed as many records as were asked for.
var errEnough = errors.New("printed enough records")

// printerFlags say how many records to print, and how. Each command declares --json itself.
type printerFlags struct {
	count        int64
	json         bool
	meta         bool
	headers      bool
	keySeparator string
}

func (f *printerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Int64VarP(&f.count, "count", "n", 0, "stop after this many records in all")
	flags.BoolVar(&f.meta, "meta", false, "begin each line with topic, partition, offset and time")
	flags.BoolVar(&f.headers, "headers", false, "print headers before the key and value")
	flags.StringVar(&f.keySeparator, "key-separator", "", "print the key and this `text` before each value; \\t is a tab")
}

func (f *printerFlags) newPrinter(cmd *cobra.Command) (*recordPrinter, error) {
	separator, err := parseKeySeparator(cmd, f.keySeparator)
	err = cmp.Or(err, positive(cmd, "count", f.count), exclusive(cmd, "json", "meta", "headers", "key-separator"))
	if err != nil {
		return nil, err
	}
	sink := &countingWriter{w: cmd.OutOrStdout()}
	return &recordPrinter{
		sink:         sink,
		out:          bufio.NewWriterSize(sink, outputBufferBytes),
		limit:        f.count,
		json:         f.json,
		meta:         f.meta,
		headers:      f.headers,
		keySeparator: separator,
		terminal:     isTerminal(cmd.OutOrStdout()),
	}, nil
}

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
