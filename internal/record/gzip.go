package record

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// gzipDefaultLevel is zlib's default, which Kafka's level -1 stands for.
const gzipDefaultLevel = 6

type gzipFormat struct{}

type gzipReader struct {
	gzip.Reader
	src bytes.Reader
}

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzipReader) }}
	gzipWriters [gzip.BestCompression + 1]sync.Pool
)

func withGzipReader(src []byte, read func(io.Reader) (int, error)) (int, error) {
	r, _ := gzipReaders.Get().(*gzipReader)
	defer gzipReaders.Put(r)
	r.src.Reset(src)
	defer r.src.Reset(nil)
	if err := r.Reset(&r.src); err != nil {
		return 0, err
	}
	return read(&r.Reader)
}

func (gzipFormat) measure(src []byte, limit, _ int) (int, error) {
	return withGzipReader(src, func(r io.Reader) (int, error) { return measureStream(r, limit) })
}

func (gzipFormat) decode(dst, src []byte) (int, error) {
	return withGzipReader(src, func(r io.Reader) (int, error) { return readWhole(dst, r) })
}

func (gzipFormat) encode(dst *boundedBuffer, src []byte, level int) error {
	if level < gzip.BestSpeed || level > gzip.BestCompression {
		level = gzipDefaultLevel
	}
	w, ok := gzipWriters[level].Get().(*gzip.Writer)
	if !ok {
		var err error
		if w, err = gzip.NewWriterLevel(nil, level); err != nil {
			return err
		}
	}
	defer gzipWriters[level].Put(w)
	w.Reset(dst)
	return writeWhole(w, src)
}
