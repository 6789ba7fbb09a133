package record

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// zstdMaxWindowBytes is the most that the reference library, and so a Java
	// consumer, accepts unless told otherwise.
	zstdMaxWindowBytes = 128 << 20
	// zstdEncodeWindowBytes keeps pooled encoders small. Few batches are longer.
	zstdEncodeWindowBytes = 1 << 20
	zstdDefaultLevel      = 3
)

var errZstdWindow = errors.New("the frame's window is too large")

type zstdFormat struct{}

// zstdDecoder is shared, and made at start-up instead of on first use: it holds
// a channel, and one made inside a synctest bubble is fatal outside it. It
// decodes into the caller's buffer, so a declared window costs no memory.
var zstdDecoder = newZstdDecoder()

// zstdWriters hold no channel as long as they stream with a concurrency of 1.
// EncodeAll would give them one.
var zstdWriters [zstd.SpeedBestCompression + 1]sync.Pool

func newZstdDecoder() *zstd.Decoder {
	slots := cap(ordinaryLane.slots)
	for _, l := range largeLanes {
		slots += cap(l.slots)
	}
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(slots),
		zstd.WithDecoderMaxWindow(zstdMaxWindowBytes), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		panic(fmt.Sprintf("record: zstd decoder options: %v", err))
	}
	return d
}

func (zstdFormat) measure(src []byte, limit, memoryBytes int) (int, error) {
	var first zstd.Header
	if first.Decode(src) == nil && first.HasFCS && first.FrameContentSize > uint64(limit) {
		return 0, errOverflow
	}
	// A streaming decoder allocates the frame's whole window, so it is not pooled.
	d, err := zstd.NewReader(bytes.NewReader(src), zstd.WithDecoderConcurrency(1),
		zstd.WithDecoderMaxWindow(uint64(min(memoryBytes, zstdMaxWindowBytes))))
	if err != nil {
		return 0, err
	}
	defer d.Close()
	n, err := measureStream(d, limit)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		if memoryBytes < zstdMaxWindowBytes {
			return 0, errOverflow
		}
		return 0, errZstdWindow
	}
	return n, err
}

func (zstdFormat) decode(dst, src []byte) (int, error) {
	// With a block's worth of slack, running out of room always shows as output
	// longer than dst, and is never mistaken for damage.
	out, err := zstdDecoder.DecodeAll(src, dst[:0:len(dst)+decodeSlack])
	switch {
	case len(out) > len(dst) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return 0, errOverflow
	case errors.Is(err, zstd.ErrWindowSizeExceeded):
		return 0, errZstdWindow
	case err != nil:
		return 0, err
	case len(out) > 0 && &out[0] != &dst[0]:
		copy(dst, out) // The decoder does not promise to stay in its buffer.
	}
	return len(out), nil
}

func (zstdFormat) encode(dst *boundedBuffer, src []byte, level int) error {
	if level == 0 {
		level = zstdDefaultLevel
	}
	speed := zstd.EncoderLevelFromZstd(level)
	w, ok := zstdWriters[speed].Get().(*zstd.Encoder)
	if !ok {
		var err error
		w, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdEncodeWindowBytes), zstd.WithEncoderCRC(false))
		if err != nil {
			return err
		}
	}
	defer zstdWriters[speed].Put(w)
	// Without the size, librdkafka has to guess at its buffer and start again.
	w.ResetContentSize(dst, int64(len(src)))
	return writeWhole(w, src)
}
