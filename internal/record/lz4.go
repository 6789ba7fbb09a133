package record

import (
	"encoding/binary"
	"sync"

	"github.com/pierrec/lz4/v4"
)

// lz4DefaultLevel selects the fast compressor in Kafka. Each of its other
// levels, 1 to 17, selects the high-compression one.
const lz4DefaultLevel = 9

type lz4Format struct{}

var lz4Writers = sync.Pool{New: func() any { return lz4.NewWriter(nil) }}

func (lz4Format) measure(src []byte, limit, _ int) (int, error) {
	return walkLZ4Frame(src, limit, func(block []byte, stored bool, _, maxBlockBytes int) int {
		if stored {
			return len(block)
		}
		return scanLZ4Block(block, maxBlockBytes)
	})
}

// decode does without the library's frame reader, which copies each block in and
// out of two buffers of the declared block size: 4 MiB each from franz-go.
func (lz4Format) decode(dst, src []byte) (int, error) {
	n, err := walkLZ4Frame(src, len(dst), func(block []byte, stored bool, position, maxBlockBytes int) int {
		room := dst[position:min(position+maxBlockBytes, len(dst))]
		if stored {
			copy(room, block)
			return len(block)
		}
		return decodeLZ4Block(room, block, maxBlockBytes)
	})
	if err != nil {
		return 0, err
	}
	if src[4]&lz4ContentChecksum != 0 && xxh32(dst[:n]) != binary.LittleEndian.Uint32(src[len(src)-4:]) {
		return 0, errLZ4Checksum
	}
	return n, nil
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
