package record

import (
	"encoding/binary"
	"math/bits"
)

const (
	xxhPrime1 = 0x9e3779b1
	xxhPrime2 = 0x85ebca77
	xxhPrime3 = 0xc2b2ae3d
	xxhPrime4 = 0x27d4eb2f
	xxhPrime5 = 0x165667b1

	xxhStripeBytes = 16
)

// xxh32 is the checksum of LZ4 frames: XXH32 with the seed 0. The LZ4 library does
// not export its own.
func xxh32(p []byte) uint32 {
	sum := uint32(xxhPrime5)
	if len(p) >= xxhStripeBytes {
		lanes := [4]uint32{(xxhPrime1 + xxhPrime2) % (1 << 32), xxhPrime2, 0, 1<<32 - xxhPrime1}
		xxhStripes(&lanes, p)
		sum = bits.RotateLeft32(lanes[0], 1) + bits.RotateLeft32(lanes[1], 7) +
			bits.RotateLeft32(lanes[2], 12) + bits.RotateLeft32(lanes[3], 18)
	}
	sum += uint32(len(p))
	for p = p[len(p)-len(p)%xxhStripeBytes:]; len(p) >= 4; p = p[4:] {
		sum = bits.RotateLeft32(sum+binary.LittleEndian.Uint32(p)*xxhPrime3, 17) * xxhPrime4
	}
	for _, c := range p {
		sum = bits.RotateLeft32(sum+uint32(c)*xxhPrime5, 11) * xxhPrime1
	}
	sum = (sum ^ sum>>15) * xxhPrime2
	sum = (sum ^ sum>>13) * xxhPrime3
	return sum ^ sum>>16
}

// xxhStripes mixes the whole stripes of p into lanes.
func xxhStripes(lanes *[4]uint32, p []byte) {
	mix := func(lane uint32, word []byte) uint32 {
		return bits.RotateLeft32(lane+binary.LittleEndian.Uint32(word)*xxhPrime2, 13) * xxhPrime1
	}
	a, b, c, d := lanes[0], lanes[1], lanes[2], lanes[3]
	for at := 0; at <= len(p)-xxhStripeBytes; at += xxhStripeBytes {
		stripe := (*[xxhStripeBytes]byte)(p[at : at+xxhStripeBytes])
		a, b, c, d = mix(a, stripe[:]), mix(b, stripe[4:]), mix(c, stripe[8:]), mix(d, stripe[12:])
	}
	*lanes = [4]uint32{a, b, c, d}
}
