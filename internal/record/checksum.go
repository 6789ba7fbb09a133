package record

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Verify checks that b is exactly one whole batch and that its CRC matches.
func (b Batch) Verify() error {
	if err := b.checkWhole(); err != nil {
		return err
	}
	if computed := b.checksum(); computed != b.CRC() {
		return kafkaerr.New(kerr.CorruptMessage, "the batch's CRC is %08x but its bytes give %08x", b.CRC(), computed)
	}
	return nil
}

// HeaderChecksum starts the CRC of a batch too large to hold. Pass the bytes
// after the header through [UpdateChecksum] and compare the result with CRC.
func (b Batch) HeaderChecksum() uint32 {
	return crc32.Checksum(b[attributesAt:HeaderSize], castagnoli)
}

// UpdateChecksum extends crc over p.
func UpdateChecksum(crc uint32, p []byte) uint32 { return crc32.Update(crc, castagnoli, p) }

func (b Batch) checkWhole() error {
	if len(b) < HeaderSize {
		return errShortHeader
	}
	if b.Size() != len(b) {
		return kafkaerr.New(kerr.CorruptMessage, "the batch declares %d bytes but has %d", b.Size(), len(b))
	}
	return nil
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:], castagnoli) }

// seal makes the length and the CRC agree with the bytes.
func (b Batch) seal() {
	b.putInt32(lengthAt, int32(len(b)-prefixSize))
	binary.BigEndian.PutUint32(b[crcAt:], b.checksum())
}
