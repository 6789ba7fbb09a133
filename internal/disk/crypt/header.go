package crypt

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/disk"
)

// A file begins with two copies of its header, each in a block of its own:
//
//	  0 magic     8 bytes
//	  8 file id   8 bytes   random
//	 16 key name  64 bytes  padded with zeros
//	 80 data key  60 bytes  wrapped
//	140 checksum  uint32    CRC-32C of the above
//	144 slots
//
// A slot is zeros or a generation:
//
//	 0 start     uint64
//	 8 nonce     8 bytes
//	16 checksum  uint32    CRC-32C of the file id and the above
//
// Each part has its own checksum and never moves, so writing the header again
// leaves every byte that synced data depends on as it was, however that write is torn.
const (
	// HeaderBytes is where a file's contents begin.
	HeaderBytes = 2 * copyBytes

	copyBytes   = 4096
	magic       = "KLAMMEN1"
	idAt        = 8
	nameAt      = 16
	wrappedAt   = nameAt + maxNameBytes
	checksumAt  = wrappedAt + wrappedBytes
	recordBytes = checksumAt + 4
	slotBytes   = 20
	slotCount   = (copyBytes - recordBytes) / slotBytes
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// keyRecord is the part of a header before the slots.
type keyRecord [recordBytes]byte

func newKeyRecord(ring *Ring, id []byte, key [keyBytes]byte) (r keyRecord) {
	name, wrapped := ring.Wrap(key)
	copy(r[:], magic)
	copy(r[idAt:nameAt], id)
	copy(r[nameAt:wrappedAt], name)
	copy(r[wrappedAt:], wrapped)
	binary.BigEndian.PutUint32(r[checksumAt:], crc32.Checksum(r[:checksumAt], castagnoli))
	return r
}

func (r *keyRecord) sound() bool {
	return string(r[:idAt]) == magic && binary.BigEndian.Uint32(r[checksumAt:]) == crc32.Checksum(r[:checksumAt], castagnoli)
}

func (r *keyRecord) id() []byte      { return r[idAt:nameAt] }
func (r *keyRecord) keyName() string { return string(bytes.TrimRight(r[nameAt:wrappedAt], "\x00")) }

func (r *keyRecord) unwrap(ring *Ring) ([keyBytes]byte, error) {
	return ring.Unwrap(r.keyName(), r[wrappedAt:checksumAt])
}

// slotChecksum keeps out the slots of an earlier file in the same place, which a power cut can bring back.
func (r *keyRecord) slotChecksum(slot []byte) uint32 {
	return crc32.Update(crc32.Checksum(r.id(), castagnoli), castagnoli, slot[:16])
}

type nonce [8]byte

// generation is the nonce of the bytes from start up to the next generation.
type generation struct {
	slot  int
	start int64
	nonce nonce
}

// header does not change, so that reads need no lock.
type header struct {
	record keyRecord
	block  cipher.Block
	// generations rise in both slot and start.
	generations []generation
}

func newHeader(ring *Ring) *header {
	key, id := randomKey(), randomKey()
	return &header{record: newKeyRecord(ring, id[:], key), block: newBlock(key)}
}

// before returns the generations that one beginning at start leaves in force.
func before(generations []generation, start int64) []generation {
	n, _ := slices.BinarySearchFunc(generations, start, func(g generation, start int64) int { return cmp.Compare(g.start, start) })
	return generations[:n]
}

// begin returns the header with a new last generation.
func (h *header) begin(start int64) (*header, error) {
	kept, g := before(h.generations, start), generation{start: start}
	if len(kept) > 0 {
		g.slot = kept[len(kept)-1].slot + 1
	}
	if g.slot == slotCount {
		return nil, disk.ErrWorn
	}
	_, _ = rand.Read(g.nonce[:]) // It never fails.
	return &header{record: h.record, block: h.block, generations: append(slices.Clip(kept), g)}, nil
}

// last returns the zero generation if there is none.
func (h *header) last() generation {
	if h == nil || len(h.generations) == 0 {
		return generation{}
	}
	return h.generations[len(h.generations)-1]
}

// apply encrypts or decrypts the bytes at a position. Those of no generation become zeros.
func (h *header) apply(dst, src []byte, pos int64) {
	end := len(src)
	if h != nil {
		for _, g := range slices.Backward(before(h.generations, pos+int64(end))) {
			from := int(max(g.start-pos, 0))
			h.stream(g.nonce, pos+int64(from)).XORKeyStream(dst[from:end], src[from:end])
			if end = from; end == 0 {
				break
			}
		}
	}
	clear(dst[:end])
}

func (h *header) stream(n nonce, pos int64) cipher.Stream {
	var counter [aes.BlockSize]byte
	copy(counter[:], n[:])
	binary.BigEndian.PutUint64(counter[len(n):], uint64(pos/aes.BlockSize))
	stream := cipher.NewCTR(h.block, counter[:])
	skipped := counter[:pos%aes.BlockSize]
	stream.XORKeyStream(skipped, skipped)
	return stream
}

// image is both copies of a header as they are on the disk.
type image [HeaderBytes]byte

var images = sync.Pool{New: func() any { return new(image) }}

func newImage() *image {
	im, _ := images.Get().(*image)
	clear(im[:])
	return im
}

func (im *image) copies() [2][]byte { return [2][]byte{im[:copyBytes], im[copyBytes:]} }

// records returns the key records that are sound.
func (im *image) records() (sound []*keyRecord) {
	for _, c := range im.copies() {
		if r := (*keyRecord)(c); r.sound() {
			sound = append(sound, r)
		}
	}
	return sound
}

// read does without a copy that cannot be read, if the other is sound.
func (im *image) read(file io.ReaderAt) error {
	if _, err := file.ReadAt(im[:], 0); err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	var failure error
	for i, c := range im.copies() {
		clear(c)
		if _, err := file.ReadAt(c, int64(i*copyBytes)); err != nil && !errors.Is(err, io.EOF) {
			failure = err
		}
	}
	if len(im.records()) > 0 {
		return nil
	}
	return failure
}

// decode returns nil if neither copy is sound.
func (im *image) decode(ring *Ring) (*header, error) {
	records := im.records()
	if len(records) == 0 {
		return nil, nil
	}
	key, err := records[0].unwrap(ring)
	if err != nil {
		return nil, err
	}
	h := &header{record: *records[0], block: newBlock(key)}
	for i := range slotCount {
		for _, c := range im.copies() {
			slot := c[recordBytes+i*slotBytes:][:slotBytes]
			g := generation{slot: i, start: int64(binary.BigEndian.Uint64(slot)), nonce: nonce(slot[8:])}
			if g.nonce != (nonce{}) && g.start >= 0 && binary.BigEndian.Uint32(slot[16:]) == h.record.slotChecksum(slot) {
				h.generations = append(before(h.generations, g.start), g)
				break
			}
		}
	}
	return h, nil
}

func readHeader(file io.ReaderAt, ring *Ring) (*header, error) {
	im := newImage()
	defer images.Put(im)
	if err := im.read(file); err != nil {
		return nil, err
	}
	return im.decode(ring)
}

// store writes both copies whole, which also mends one that has rotted.
func (h *header) store(file io.WriterAt) error {
	im := newImage()
	defer images.Put(im)
	copy(im[:], h.record[:])
	for _, g := range h.generations {
		slot := im[recordBytes+g.slot*slotBytes:]
		binary.BigEndian.PutUint64(slot, uint64(g.start))
		copy(slot[8:], g.nonce[:])
		binary.BigEndian.PutUint32(slot[16:], h.record.slotChecksum(slot))
	}
	copy(im[copyBytes:], im[:copyBytes])
	_, err := file.WriteAt(im[:], 0)
	return err
}
