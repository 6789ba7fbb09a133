package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

const (
	maxLineBytes = 64 << 20

	inputBlockBytes = 64 << 10
	// inputBlocksAhead lets a whole round be read while the last is in flight.
	inputBlocksAhead = 32
)

// inputBlock is the result of one read.
type inputBlock struct {
	data []byte
	err  error
}

// lineReader splits an input into lines. It reads on a goroutine of its own,
// because a read of a pipe can be neither cancelled nor tested for readiness.
type lineReader struct {
	blocks <-chan inputBlock
	block  inputBlock // What is left of the latest block.
	number int64      // Of the line that next last returned or failed on.

	// beforeWait is called when no input is ready.
	beforeWait func() error
}

// newLineReader reads ahead until ctx ends. A read in progress outlives it.
func newLineReader(ctx context.Context, input io.Reader, beforeWait func() error) *lineReader {
	blocks := make(chan inputBlock, inputBlocksAhead)
	go func() {
		buffer := make([]byte, inputBlockBytes)
		for ctx.Err() == nil {
			n, err := input.Read(buffer)
			select {
			case blocks <- inputBlock{bytes.Clone(buffer[:n]), err}:
			case <-ctx.Done():
			}
			if err != nil {
				return
			}
		}
	}()
	return &lineReader{blocks: blocks, beforeWait: beforeWait}
}

// next returns the next line, never nil, without its LF or CRLF. The caller may
// keep it. After the last line comes io.EOF. Once ctx ends, the complete lines
// that were read ahead still come, and then ctx's error.
func (r *lineReader) next(ctx context.Context) ([]byte, error) {
	r.number++
	var line []byte
	for {
		part, rest, complete := bytes.Cut(r.block.data, []byte{'\n'})
		r.block.data = rest
		if len(line)+len(part) > maxLineBytes {
			return nil, r.fail(fmt.Errorf("longer than the limit of %d MiB", maxLineBytes>>20))
		}
		if len(line) == 0 {
			line = part[:len(part):len(part)] // Most lines need no copy.
		} else {
			line = append(line, part...)
		}

		switch {
		case complete:
			return r.decode(bytes.TrimSuffix(line, []byte{'\r'}))
		case r.block.err == nil:
			if err := r.refill(ctx); err != nil {
				return nil, err
			}
		case !errors.Is(r.block.err, io.EOF):
			return nil, r.fail(r.block.err)
		case ctx.Err() != nil:
			// The signal also reached the writer of the pipe, perhaps in mid-line.
			return nil, ctx.Err()
		case len(line) > 0:
			return r.decode(line)
		default:
			return nil, io.EOF
		}
	}
}

func (r *lineReader) refill(ctx context.Context) error {
	if len(r.blocks) == 0 {
		if err := r.beforeWait(); err != nil {
			return err
		}
	}
	select {
	case r.block = <-r.blocks:
		return nil
	case <-ctx.Done():
		if len(r.blocks) == 0 {
			return ctx.Err()
		}
		r.block = <-r.blocks
		return nil
	}
}

// decode deals with the byte-order mark, which belongs to the file and not to
// its first record.
func (r *lineReader) decode(line []byte) ([]byte, error) {
	if r.number > 1 {
		return line, nil
	}
	if bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")) {
		return nil, r.fail(errors.New("the input is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'"))
	}
	return bytes.TrimPrefix(line, []byte("\ufeff")), nil
}

// fail blames the current line.
func (r *lineReader) fail(err error) error { return lineError{r.number, err} }

// lineError is the line at which produce stopped. All lines before it were.
type lineError struct {
	number int64
	cause  error
}

func (e lineError) Unwrap() error { return e.cause }

func (e lineError) Error() string {
	text := fmt.Sprintf("line %d: %v", e.number, e.cause)
	if e.number > 1 {
		text += "; the lines before it were written"
	}
	return text
}
