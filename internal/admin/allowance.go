package admin

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These are about what a decoded record and a decoded header take beside their bytes.
const (
	recordOverheadBytes = 160
	headerOverheadBytes = 40
)

// A refused batch holds no memory, but has taken time. It costs one such share of the limit, so that few are tried.
const refusedShare = 32

// ErrSpent is a fetch's error for the batches that its Allowance left undecoded.
var ErrSpent = errors.New("more was fetched than may be decoded")

// Allowance bounds the memory of decoded records. The size of a reply does not: a batch can expand
// many thousandfold, and an empty record or header takes twenty times its bytes once decoded.
// It can be overdrawn by one batch for each caller of Decode at a time.
type Allowance struct {
	leftBytes     atomic.Int64
	decompressor  kgo.Decompressor
	maxBatchBytes int
}

// NewAllowance takes the limit for one compressed batch from the client's kgo.MaxDecompressBatchBytes.
func NewAllowance(client *kgo.Client, bytes int64) *Allowance {
	a := &Allowance{}
	// Every client has both.
	a.decompressor, _ = client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	a.maxBatchBytes, _ = client.OptValue(kgo.MaxDecompressBatchBytes).(int)
	a.leftBytes.Store(bytes)
	return a
}

// Spent reports whether nothing is left.
func (a *Allowance) Spent() bool { return a.leftBytes.Load() <= 0 }

// Refund gives back the size of records that were dropped.
func (a *Allowance) Refund(bytes int) { a.leftBytes.Add(int64(bytes)) }

// Decode is kgo.ProcessFetchPartition within the allowance.
func (a *Allowance) Decode(options kgo.ProcessFetchPartitionOpts, p *kmsg.FetchResponseTopicPartition) (_ kgo.FetchPartition, next int64) {
	e := &expansion{Allowance: a}
	fetched, next := kgo.ProcessFetchPartition(options, p, e, nil)
	decodedBytes := 0
	for _, r := range fetched.Records {
		decodedBytes += DecodedSize(r)
	}
	// Batches without compression have not been charged yet.
	a.leftBytes.Add(-int64(max(max(decodedBytes, len(p.RecordBatches))-e.chargedBytes, 0)))
	if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); ok {
		fetched.Err = RefusalError{Code: kerr.MessageTooLarge, Message: fmt.Sprintf(
			"the batch of offsets %d to %d takes more than %d MB once decoded", large.Offset, large.NextOffset-1, a.maxBatchBytes/1e6)}
	}
	if next > options.Offset && e.stopped {
		fetched.Err = nil // The next fetch begins with that batch.
	}
	return fetched, next
}

// expansion is the kgo.Decompressor of one Decode.
type expansion struct {
	*Allowance
	chargedBytes int
	// stopped is set once a batch was too large for a limit.
	stopped bool
}

func (e *expansion) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if e.stopped = e.Spent(); e.stopped {
		return nil, ErrSpent
	}
	out, err := e.decompressor.Decompress(src, codec)
	size := len(out) + overheadOf(out)
	if e.stopped = size > e.maxBatchBytes || errors.Is(err, kgo.ErrMaxDecompress); e.stopped {
		e.leftBytes.Add(-int64(e.maxBatchBytes / refusedShare))
		return nil, kgo.ErrMaxDecompress
	}
	e.chargedBytes += size
	e.leftBytes.Add(-int64(size))
	return out, err
}

// overheadOf counts the records and headers of a batch without decoding them. It stops where they are damaged.
func overheadOf(records []byte) (bytes int) {
	for in := (kbin.Reader{Src: records}); len(in.Src) > 0 && in.Ok(); {
		r := kbin.Reader{Src: in.VarintBytes()}
		r.Int8()        // The attributes.
		r.Varlong()     // The time.
		r.Varint()      // The offset.
		r.VarintBytes() // The key.
		r.VarintBytes() // The value.
		bytes += recordOverheadBytes + headerOverheadBytes*max(int(r.VarintArrayLen()), 0)
	}
	return bytes
}

// DecodedSize is about how much memory a record takes.
func DecodedSize(r *kgo.Record) int {
	size := recordOverheadBytes + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverheadBytes + len(h.Key) + len(h.Value)
	}
	return size
}
