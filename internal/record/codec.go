package record

import (
	"errors"
	"io"
	"strconv"
)

// Codec is a batch's compression, numbered as in its attributes.
type Codec int8

// The codecs that Kafka defines.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var codecNames = [...]string{None: "none", Gzip: "gzip", Snappy: "snappy", LZ4: "lz4", Zstd: "zstd"}

// ParseCodec reads a codec's name. A producer's "none" and a topic's
// "uncompressed" both mean None.
func ParseCodec(name string) (Codec, bool) {
	if name == "uncompressed" {
		return None, true
	}
	for codec, known := range codecNames {
		if name == known {
			return Codec(codec), true
		}
	}
	return None, false
}

func (c Codec) String() string {
	if !c.known() {
		return "codec(" + strconv.Itoa(int(c)) + ")"
	}
	return codecNames[c]
}

func (c Codec) known() bool { return c >= None && c <= Zstd }

// errOverflow says that a format's output would pass the room it was given.
var errOverflow = errors.New("output is over its limit")

// A format implements one codec other than None.
type format interface {
	// measure returns the size of src once decoded, without holding the result.
	// It returns errOverflow if that size is over limit, or if finding out would
	// take more than about memoryBytes.
	measure(src []byte, limit, memoryBytes int) (int, error)
	// decode fills dst from its start and returns the number of bytes written, or
	// errOverflow. It may scribble on the decodeSlack bytes that follow dst.
	decode(dst, src []byte) (int, error)
	// encode compresses src at one of Kafka's levels; 0 is the codec's default.
	encode(dst *boundedBuffer, src []byte, level int) error
}

var formats = [...]format{Gzip: gzipFormat{}, Snappy: snappyFormat{}, LZ4: lz4Format{}, Zstd: zstdFormat{}}

// boundedBuffer stops an encoder as soon as its output is too large to use.
type boundedBuffer struct {
	bytes []byte
	limit int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(p) > b.limit-len(b.bytes) {
		return 0, errOverflow
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// readWhole reads r to its end into dst. Unlike io.ReadFull it tells a stream
// that was cut short from one that is merely shorter than dst.
func readWhole(dst []byte, r io.Reader) (int, error) {
	room := dst[:len(dst)+1]
	for total := 0; ; {
		n, err := r.Read(room[total:])
		total += n
		switch {
		case total > len(dst):
			return 0, errOverflow
		case errors.Is(err, io.EOF):
			return total, nil
		case err != nil:
			return 0, err
		}
	}
}

// measureStream reads r to its end and keeps only the count.
func measureStream(r io.Reader, limit int) (int, error) {
	n, err := io.Copy(io.Discard, io.LimitReader(r, int64(limit)+1))
	if n > int64(limit) {
		return 0, errOverflow
	}
	return int(n), err
}

// writeWhole sends src through an encoder and ends its stream.
func writeWhole(w io.WriteCloser, src []byte) error {
	if _, err := w.Write(src); err != nil {
		return err
	}
	return w.Close()
}
