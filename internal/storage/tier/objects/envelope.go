package objects

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klamm-io/klamm/internal/disk/crypt"
)

// An encrypted object is a header and then its contents in chunks, each sealed by
// AES-256-GCM with its number, from 1, as the nonce:
//
//	  0 magic     8 bytes
//	  8 key name  64 bytes  padded with zeros
//	 72 data key  60 bytes  wrapped
//	132 size      uint64    of the contents
//	140 tag       16 bytes  nonce 0, over the above and the object's name
//	156 checksum  uint32    CRC-32C of the above, to tell damage from a wrong key
const (
	magic       = "KLAMMOB1"
	keyNameAt   = 8
	wrappedAt   = 72
	sizeAt      = 132
	tagAt       = 140
	checksumAt  = 156
	headerBytes = 160

	chunkBytes       = 64 << 10
	tagBytes         = 16
	sealedChunkBytes = chunkBytes + tagBytes
)

// ErrDamaged means that an encrypted object, or this reading of it, is not what was put.
var ErrDamaged = errors.New("it is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func damaged(name, how string) error { return fmt.Errorf("object %s: %w: %s", name, ErrDamaged, how) }

type header [headerBytes]byte

func (h *header) checksum() uint32 { return crc32.Checksum(h[:checksumAt], castagnoli) }

func (h *header) isSound() bool {
	return string(h[:keyNameAt]) == magic && binary.BigEndian.Uint32(h[checksumAt:]) == h.checksum()
}

func (h *header) keyName() string { return string(bytes.TrimRight(h[keyNameAt:wrappedAt], "\x00")) }

func (h *header) signed(name string) []byte { return append(bytes.Clone(h[:tagAt]), name...) }

// envelope is what opens one object.
type envelope struct {
	aead cipher.AEAD
	size int64
}

func newAEAD(key [32]byte) cipher.AEAD {
	block, _ := aes.NewCipher(key[:]) // These fail only for other lengths.
	aead, _ := cipher.NewGCM(block)
	return aead
}

func nonce(number int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), uint64(number))
}

func (h *header) open(ring *crypt.Ring, name string) (*envelope, error) {
	key, err := ring.Unwrap(h.keyName(), h[wrappedAt:sizeAt])
	if err != nil {
		return nil, fmt.Errorf("object %s: %w; every broker needs the keys of all that upload", name, err)
	}
	e := &envelope{aead: newAEAD(key), size: int64(binary.BigEndian.Uint64(h[sizeAt:]))}
	if _, err := e.aead.Open(nil, nonce(0), h[tagAt:checksumAt], h.signed(name)); err != nil {
		return nil, damaged(name, "its header was changed, or made for another name")
	}
	return e, nil
}

func (e *envelope) chunks() int64 { return (e.size + chunkBytes - 1) / chunkBytes }

func (e *envelope) storedSize() int64 { return headerBytes + e.size + e.chunks()*tagBytes }

// span returns where the chunks that hold a range of the contents are stored.
func (e *envelope) span(offset int64, length int) (from, to int64) {
	first, last := offset/chunkBytes, (offset+int64(length)-1)/chunkBytes
	return headerBytes + first*sealedChunkBytes, min(headerBytes+(last+1)*sealedChunkBytes, e.storedSize())
}

// unseal fills dst from the bytes of its span, which it overwrites.
func (e *envelope) unseal(dst, stored []byte, offset int64) error {
	for len(dst) > 0 {
		sealed, skip := stored[:min(len(stored), sealedChunkBytes)], offset%chunkBytes
		isWhole, into := skip == 0 && len(dst) >= len(sealed)-tagBytes, sealed
		if isWhole {
			into = dst
		}
		plain, err := e.aead.Open(into[:0], nonce(offset/chunkBytes+1), sealed, nil)
		if err != nil {
			return err
		}
		n := len(plain)
		if !isWhole {
			n = copy(dst, plain[skip:])
		}
		dst, stored, offset = dst[n:], stored[len(sealed):], offset+int64(n)
	}
	return nil
}

// sealer reads as the encrypted form of a body.
type sealer struct {
	envelope
	header header
	body   io.ReaderAt
	// turn guards what follows. It is no mutex, since it is held while the body is read.
	turn chan struct{}
	// sealed is the chunk of that index, or empty.
	sealed []byte
	index  int64
	// tags has each chunk's first tag, so that no nonce ever lets out two different chunks.
	tags [][tagBytes]byte
}

func newSealer(ring *crypt.Ring, name string, body io.ReaderAt, size int64) *sealer {
	var key [32]byte
	_, _ = rand.Read(key[:]) // It never fails.
	s := &sealer{envelope: envelope{newAEAD(key), size}, body: body, turn: make(chan struct{}, 1)}
	s.sealed, s.tags = make([]byte, 0, min(size, chunkBytes)+tagBytes), make([][tagBytes]byte, s.chunks())

	h := &s.header
	keyName, wrapped := ring.Wrap(key)
	copy(h[:], magic)
	copy(h[keyNameAt:], keyName)
	copy(h[wrappedAt:], wrapped)
	binary.BigEndian.PutUint64(h[sizeAt:], uint64(size))
	copy(h[tagAt:], s.aead.Seal(nil, nonce(0), nil, h.signed(name)))
	binary.BigEndian.PutUint32(h[checksumAt:], h.checksum())
	return s
}

// ReadAt implements io.ReaderAt.
func (s *sealer) ReadAt(p []byte, at int64) (n int, err error) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if at < headerBytes {
		n = copy(p, s.header[at:])
	}
	for n < len(p) {
		pos := at + int64(n)
		if pos >= s.storedSize() {
			return n, io.EOF
		}
		if err := s.seal((pos - headerBytes) / sealedChunkBytes); err != nil {
			return n, err
		}
		n += copy(p[n:], s.sealed[(pos-headerBytes)%sealedChunkBytes:])
	}
	return n, nil
}

func (s *sealer) seal(index int64) error {
	if len(s.sealed) > 0 && s.index == index {
		return nil
	}
	s.sealed = s.sealed[:0]
	plain := s.sealed[:min(s.size-index*chunkBytes, chunkBytes)]
	if err := readFull(s.body, plain, index*chunkBytes); err != nil {
		return err
	}
	sealed := s.aead.Seal(plain[:0], nonce(index+1), plain, nil)
	tag := [tagBytes]byte(sealed[len(plain):])
	if first := s.tags[index]; first != [tagBytes]byte{} && first != tag {
		return errors.New("the contents changed during their upload")
	}
	s.sealed, s.index, s.tags[index] = sealed, index, tag
	return nil
}
