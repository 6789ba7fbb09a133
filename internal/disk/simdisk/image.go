package simdisk

import (
	"maps"
	"slices"
)

const sectorBytes = 512

// sector is one version of a sector: its leading bytes, with zeros implied after
// them. Those bytes never change, so images and journals share them freely.
// Spare capacity belongs to the cached image, which appends into it; that makes
// all the versions of a sector that was filled by small appends cost one array.
type sector []byte

// with returns the version that has p at offset at.
func (s sector) with(p []byte, at int) sector {
	if at == len(s) && at+len(p) <= cap(s) {
		return append(s, p...)
	}
	next := make(sector, max(len(s), at+len(p)), sectorBytes)
	copy(next, s)
	copy(next[at:], p)
	return next
}

// flipped returns the version that has the bits of mask inverted at offset at.
func (s sector) flipped(at int, mask byte) sector {
	if at < len(s) {
		mask ^= s[at]
	}
	return slices.Clip(s).with([]byte{mask}, at)
}

// locate returns the sector that holds a byte of a file, and where in it.
func locate(offset int64) (index int64, at int) {
	return offset / sectorBytes, int(offset % sectorBytes)
}

// extent is the size of a file and the space reserved for it, both in bytes
// from its start.
type extent struct{ size, reserved int64 }

func (e extent) footprint() int64 { return max(e.size, e.reserved) }

// image is a whole file, as the cache or the disk has it.
type image struct {
	extent
	sectors map[int64]sector // A missing one is all zeros.
}

// read fills as much of p as the file has from offset on.
func (im *image) read(p []byte, offset int64) int {
	p = p[:max(0, min(int64(len(p)), im.size-offset))]
	clear(p)
	for done := 0; done < len(p); {
		index, at := locate(offset + int64(done))
		if s := im.sectors[index]; at < len(s) {
			copy(p[done:], s[at:])
		}
		done += sectorBytes - at
	}
	return len(p)
}

func (im *image) resize(e extent) {
	if e.size < im.size {
		im.dropFrom(e.size)
	}
	im.extent = e
}

// dropFrom zeroes everything from offset on.
func (im *image) dropFrom(offset int64) {
	last, keep := locate(offset)
	maps.DeleteFunc(im.sectors, func(index int64, _ sector) bool { return index > last })
	if s := im.sectors[last]; len(s) > keep {
		// Older versions still use the bytes past the cut.
		im.sectors[last] = slices.Clip(s[:keep])
	}
}
