package record

import (
	"bytes"
	"sync"

	"github.com/pierrec/lz4/v4"
)

// lz4DefaultLevel selects the fast compressor in Kafka. Each of its other
// levels, 1 to 17, selects the high-compression one.
const lz4DefaultLevel = 9

type lz4Format struct{}

type lz4Reader struct {
	frame *lz4.Reader
	src   bytes.Reader
}

var (
	lz4Readers = sync.Pool{New: func() any { return &lz4Reader{frame: lz4.NewReader(nil)} }}
	lz4Writers = sync.Pool{New: func() any { return lz4.NewWriter(nil) }}
)

func (lz4Format) measure(src []byte, limit, _ int) (int, error) { return scanLZ4Frame(src, limit) }

func (lz4Format) decode(dst, src []byte) (int, error) {
	if _, err := scanLZ4Frame(src, len(dst)); err != nil {
		return 0, err
	}
	r, _ := lz4Readers.Get().(*lz4Reader)
	defer lz4Readers.Put(r)
	r.src.Reset(src)
	defer r.src.Reset(nil)
	r.frame.Reset(&r.src)
	return readWhole(dst, r.frame)
}

func (lz4Format) encode(dst *boundedBuffer, src []byte, level int) error {
	depth := lz4.Fast
	if level > 0 && level != lz4DefaultLevel {
		depth = lz4.Level1 << (min(level, 9) - 1)
	}
	w, _ := lz4Writers.Get().(*lz4.Writer)
	w.Reset(dst)
	// A consumer allocates the declared block size for each batch it opens.
	err := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.CompressionLevelOption(depth))
	if err != nil {
		return err
	}
	defer lz4Writers.Put(w)
	return writeWhole(w, src)
}
