package source

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// windowBytes is read at once among small batches.
	windowBytes = 32 << 10
	// A batch under smallBytes costs less to read than a system call of its own would.
	// It is neither cached nor thinned.
	smallBytes = 4 << 10
)

// stretch walks the batches of one read, which lie side by side in a file.
type stretch struct {
	log *Log
	storage.Batches
	aborted []storage.Aborted

	// header is that of the current batch, which starts at pos in the span. It is nil before the first.
	header record.Batch
	pos    int
	// offset is one that the current batch must hold.
	offset int64

	window   []byte // The bytes of the span from windowAt on.
	windowAt int
	head     [record.HeaderSize]byte
	buffer   [windowBytes]byte
}

var stretches = sync.Pool{New: func() any { return new(stretch) }}

// read returns a stretch, perhaps an empty one, which the caller closes.
func (l *Log) read(req storage.ReadRequest, committed, waitForTier bool) (*stretch, error) {
	batches, aborted, err := l.tenure.Consume(req, committed, waitForTier)
	if err != nil {
		return nil, l.forClient(err)
	}
	s, _ := stretches.Get().(*stretch)
	s.log, s.Batches, s.aborted = l, batches, aborted
	s.header, s.pos, s.offset, s.window = nil, 0, req.Offset, nil
	return s, nil
}

func (s *stretch) close() {
	s.Span.Close()
	s.log, s.aborted = nil, nil
	stretches.Put(s)
}

// next moves to the next batch, if there is one.
func (s *stretch) next() (found bool, err error) {
	first, ahead := s.header == nil, 0
	if !first {
		s.pos, s.offset = s.pos+s.header.Size(), s.header.NextOffset()
		if s.header.Size() < smallBytes {
			ahead = min(windowBytes, 64*s.header.Size())
		}
	}
	if s.pos == s.Span.Len() {
		return false, nil
	}
	if s.pos+record.HeaderSize > s.Span.Len() {
		return false, s.damaged()
	}
	raw, err := s.bytes(record.HeaderSize, ahead)
	if err != nil {
		return false, err
	}
	// The log has checked these bytes, but perhaps long ago.
	h, err := record.ParseHeader(s.head[:copy(s.head[:], raw)])
	if err != nil || h.BaseOffset() > s.offset || !first && h.BaseOffset() < s.offset || h.LastOffset() < s.offset ||
		h.NextOffset() > s.Next || s.pos+h.Size() > s.Span.Len() {
		return false, s.damaged()
	}
	s.header = h
	return true, nil
}

// bytes returns the first n bytes of the current batch, valid until the next call. If it must read, it reads up to ahead.
func (s *stretch) bytes(n, ahead int) ([]byte, error) {
	if skip := s.pos - s.windowAt; skip >= 0 && skip+n <= len(s.window) {
		return s.window[skip : skip+n], nil
	}
	var into []byte
	if n > windowBytes {
		into = make([]byte, n)
	} else {
		into, s.window = s.buffer[:min(max(n, ahead), s.Span.Len()-s.pos)], nil
	}
	part := s.Span.Slice(s.pos, len(into))
	defer part.Close()
	if err := part.Fill(into); err != nil {
		if _, ended := s.log.Bounds(); ended != nil {
			return nil, ended
		}
		return nil, kafkaerr.New(kerr.KafkaStorageError, "partition %s cannot be read: %w", s.log.tenure.ID(), err)
	}
	if n <= windowBytes {
		s.window, s.windowAt = into, s.pos
	}
	return into[:n], nil
}

// verified returns the whole of the current batch, valid until the stretch is next used.
func (s *stretch) verified() (record.Batch, error) {
	raw, err := s.bytes(s.header.Size(), 0)
	if err != nil {
		return nil, err
	}
	if record.Batch(raw).Verify() != nil {
		return nil, s.damaged()
	}
	return raw, nil
}

// open returns the records of the current batch.
func (s *stretch) open() (*opened, error) {
	r := s.log.reader
	load := func() (*opened, error) {
		batch, err := s.verified()
		if err != nil {
			return nil, err
		}
		records, err := batch.Open(r.replicas.Settings().Broker().MaxDecompressedBytes)
		if err != nil {
			return nil, err
		}
		return &opened{Opened: records}, nil
	}
	if s.header.Size() < smallBytes {
		return load()
	}
	id := s.log.tenure.ID()
	return r.cache.get(batchKey{topic: id.TopicID, partition: id.Partition, epoch: s.log.Epoch(), base: s.header.BaseOffset(), crc: s.header.CRC()}, load)
}

// damaged also tells the log, which has a sound replica take over if there is one.
func (s *stretch) damaged() error {
	s.log.tenure.Recheck(s.offset)
	return kafkaerr.New(kerr.CorruptMessage, "the batch at offset %d of partition %s is damaged on disk", s.offset, s.log.tenure.ID())
}
