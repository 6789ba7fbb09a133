package quorum

import (
	"encoding/binary"
	"hash/crc32"
)

// A frame is one record of the log file:
//
//	checksum  uint32  CRC-32C of all that follows
//	length    uint32  of the payload
//	kind      uint8
//	synced    uint64  how much of the file was durable when the frame was written
//	payload
//
// The synced field tells a torn tail from damage. A bad frame is damage if a
// later one says that its position had been synced.
type frame struct {
	kind    frameKind
	synced  int64
	payload []byte
}

type frameKind uint8

const (
	kindIdentity frameKind = iota + 1
	kindSnapshot
	kindEntry
	kindHardState
	kindRoster
	kindCut
)

const frameHeaderBytes = 17

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (f frame) size() int64 { return frameHeaderBytes + int64(len(f.payload)) }

func (f frame) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(f.payload)))
	dst = append(dst, byte(f.kind))
	dst = binary.BigEndian.AppendUint64(dst, uint64(f.synced))
	dst = append(dst, f.payload...)
	binary.BigEndian.PutUint32(dst[start:], crc32.Checksum(dst[start+4:], castagnoli))
	return dst
}

// frameAt returns the intact frame at a position of the file, if there is one.
func frameAt(file []byte, pos int64) (frame, bool) {
	rest := file[pos:]
	if len(rest) < frameHeaderBytes {
		return frame{}, false
	}
	size := frameHeaderBytes + int64(binary.BigEndian.Uint32(rest[4:]))
	synced := binary.BigEndian.Uint64(rest[9:])
	if size > int64(len(rest)) || synced > uint64(pos) || rest[8] == 0 ||
		binary.BigEndian.Uint32(rest) != crc32.Checksum(rest[4:size], castagnoli) {
		return frame{}, false
	}
	return frame{kind: frameKind(rest[8]), synced: int64(synced), payload: rest[frameHeaderBytes:size]}, true
}

// wasSynced reports whether some frame after pos was written once pos was durable.
func wasSynced(file []byte, pos int64) bool {
	for at := pos + 1; at < int64(len(file)); at++ {
		if f, ok := frameAt(file, at); ok && f.synced > pos {
			return true
		}
	}
	return false
}
